/* Every runtime. If several in one process make code, the first is the one that advice is for. */
#include "runtime/runtime.h"
#include "runtime/source_names.h"

/* clang-format off */
#define FOR_EACH_RUNTIME(USE) \
	USE(runtime_node) \
	USE(runtime_deno) \
	USE(runtime_java) \
	USE(runtime_julia) \
	USE(runtime_dotnet) \
	USE(runtime_erlang) \
	USE(runtime_ruby) \
	USE(runtime_python) \
	USE(runtime_php) \
	USE(runtime_go) \
	USE(runtime_wasmtime) \
	USE(runtime_perl) \
	USE(runtime_lua) \
	USE(runtime_tcl) \
	USE(runtime_r) \
	/* This ends the list. */
/* clang-format on */

#define DECLARE(name) extern const struct runtime name;
#define ADDRESS(name) &(name),

FOR_EACH_RUNTIME(DECLARE)

const struct runtime *const runtime_list[] = { FOR_EACH_RUNTIME(ADDRESS) NULL };

/* clang-format off */
const char *const runtime_source_extensions[] = {
	".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".inl", ".ipp", ".tcc", ".cu",
	".s", ".S", ".asm", ".f", ".f90", ".F", ".F90", ".rs", ".go", ".zig", ".d", ".nim", ".swift",
	".ml", ".hs", ".py", ".pyx", ".rb", ".rake", ".ru", ".erb", ".php", ".phtml", ".js", ".mjs",
	".cjs", ".jsx", ".ts", ".mts", ".tsx", ".java", ".kt", ".scala", ".clj", ".groovy", ".cs",
	".jl", ".erl", ".ex", ".exs", ".lua", ".pl", ".pm", NULL
};
/* clang-format on */
