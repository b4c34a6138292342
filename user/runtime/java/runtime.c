/* HotSpot. */
#include "runtime/jit.h"

static const struct runtime_jit java_jit = {
	.remedy = "run `jcmd PID Compiler.perfmap` while tracing",
	.unlisted_remedy = "run `jcmd PID Compiler.perfmap` again while tracing",
	.frame_pointer_remedy = "start java with -XX:+PreserveFramePointer",
	/* Without the first option, a JVM before 17 would refuse to start over the last. */
	.variable = { "JAVA_TOOL_OPTIONS",
		      "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
		      "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
		      "DumpPerfMapAtExit" },
};

const struct runtime runtime_java = {
	.name = "Java",
	.language = "java",
	.frame_runtime = "jvm",
	.file_glob = "libjvm.so",
	.unseen_waits =
		"its monitors and locks look like condition variables from outside, so their "
		"owners and deadlocks were not checked; jstack lists those",
	.jit = &java_jit,
};
