/* .NET, which can write a perf map. */
#include "runtime/jit.h"

/* A method's signature ends with its tier, as in A::B()[OptimizedTier1]. All tiers are one row. */
static bool read_label(const char *text, struct jit_label *label)
{
	const char *tier = strrchr(text, '[');

	if (!tier || tier == text || tier[-1] != ')' || !has_suffix(tier, "]") ||
	    !strstr(text, "::"))
		return false;
	label->function = xstrndup(text, tier - text);
	return true;
}

static const struct runtime_jit dotnet_jit = {
	.remedy = "start .NET with DOTNET_PerfMapEnabled=3",
	.unlisted_remedy = "for precompiled methods, start .NET with DOTNET_ReadyToRun=0",
	/* That asks for the map without the jitdump, which would hold a copy of all code. */
	.variable = { "DOTNET_PerfMapEnabled", "3", NULL },
	.read_label = read_label,
};

const struct runtime runtime_dotnet = {
	.name = ".NET",
	.file_glob = "libcoreclr.so",
	.jit = &dotnet_jit,
};
