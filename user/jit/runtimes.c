#include "jit/runtimes.h"

#include <fnmatch.h>

static const struct jit_runtime runtimes[] = {
	{ "@(node|nodejs|libnode.so*)",
	  .remedy = "start node with --perf-basic-prof --interpreted-frames-native-stack" },
	{ "deno", .remedy = "start deno with --v8-flags=--perf-basic-prof" },
	{ "libjvm.so", .remedy = "run `jcmd PID Compiler.perfmap` while tracing",
	  .frame_pointer_remedy = "start java with -XX:+PreserveFramePointer",
	  .unlisted_remedy = "run `jcmd PID Compiler.perfmap` again while tracing" },
	{ "libjulia-*", .remedy = "tracer can read only Julia 1.12 as it is, with the symbols of "
				  "libjulia-codegen; start julia with ENABLE_GDBLISTENER=1" },
	{ "libcoreclr.so", .remedy = "start .NET with DOTNET_PerfMapEnabled=3",
	  .unlisted_remedy = "for precompiled methods, start .NET with DOTNET_ReadyToRun=0" },
	{ "beam.smp", .remedy = "start erl with +JPperf map",
	  .frame_pointer_remedy = "start erl with +JPperf map",
	  .first_frames = { "erts_beamasm:normal_exit/0", "global::process_main" } },
	{ "@(ruby*|libruby*)", .remedy = "start Ruby 3.3 or later with --yjit-perf",
	  .frame_pointer_remedy = "start Ruby 3.3 or later with --yjit-perf" },
	{ "wasmtime", .remedy = "start wasmtime with --profile=perfmap" },
};

const struct jit_runtime *jit_runtime_of(const struct process *process)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		vec_each(&process->mappings, mapping)
			if (mapping->object &&
			    fnmatch(runtimes[i].file_glob, path_base(mapping->object->path),
				    FNM_EXTMATCH) == 0)
				return &runtimes[i];
	return NULL;
}

char *jit_remedy_for(const char *remedy, pid_t pid)
{
	const char *mark = strstr(remedy, "PID");

	return mark ? xasprintf("%.*s%d%s", (int)(mark - remedy), remedy, pid, mark + 3) :
		      xstrdup(remedy);
}
