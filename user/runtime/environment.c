/* A command may be a script or a launcher, so there is no telling which runtime it will start. */
#include "runtime/environment.h"

#include "base/log.h"

static const struct variable {
	const char *name, *value;
	/* In a list of options, what shows that the user has chosen. NULL if it is no list. */
	const char *chosen;
} variables[] = {
	{ "NODE_OPTIONS", "--perf-basic-prof --interpreted-frames-native-stack", "perf-" },
	/* Before 17, the JVM would refuse to start over the last. */
	{ "JAVA_TOOL_OPTIONS",
	  "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
	  "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	  "DumpPerfMapAtExit" },
	{ "ERL_AFLAGS", "+JPperf map", "+JPperf" },
	/* The map without the jitdump, which would hold a copy of all code. */
	{ "DOTNET_PerfMapEnabled", "3", NULL },
	{ "ENABLE_GDBLISTENER", "1", NULL },
};

static bool is_left_alone(const struct variable *variable)
{
	const char *value = getenv(variable->name);

	return value && (!variable->chosen || strstr(value, variable->chosen));
}

void jit_env_set(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const struct variable *variable = &variables[i];
		const char *old = getenv(variable->name) ?: "";
		AUTO_FREE char *value = xasprintf("%s%s%s", variable->value, *old ? " " : "", old);

		if (!is_left_alone(variable))
			setenv(variable->name, value, true);
	}
}

void jit_env_announce(void)
{
	char names[128] = "";

	for (size_t i = 0, used = 0; i < ARRAY_SIZE(variables); i++) {
		if (is_left_alone(&variables[i]))
			continue;
		used += snprintf(names + used, sizeof(names) - used, "%s%s", used ? ", " : "",
				 variables[i].name);
		log_debug("%s gets %s", variables[i].name, variables[i].value);
	}
	if (*names)
		log_info("for JIT names, the command gets %s; --no-jit-env leaves them alone",
			 names);
}
