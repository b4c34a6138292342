#include "jit/runtimes.h"

#include <fnmatch.h>

static const struct jit_runtime runtimes[] = {
	{ "@(node|nodejs|libnode.so*)", "start node with --perf-basic-prof" },
	{ "deno", "start deno with --v8-flags=--perf-basic-prof" },
	{ "libjvm.so", "start java with -XX:+PreserveFramePointer, and run jcmd PID "
		       "Compiler.perfmap while tracing" },
	{ "libcoreclr.so", "start .NET with DOTNET_PerfMapEnabled=1" },
	{ "beam.smp", "start erl with +JPperf true" },
	{ "@(ruby*|libruby*)", "start Ruby 3.3 or later with --yjit-perf" },
	{ "@(python3*|libpython3*)", "start Python 3.12 or later with -X perf" },
	{ "wasmtime", "start wasmtime with --profile=perfmap" },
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
