/*
 * Common interpreters whose scripts' frames tracer does not read. They are recognised only so that
 * a report can say so, where it would otherwise show the interpreter's C functions without a word.
 */
#include "runtime/runtime.h"
#include "elf/exported.h"

/* entries are the exported functions through which a program runs scripts. NULL ends them. */
static bool recognise_by(struct runtime_file *file, const char *const *entries)
{
	for (; *entries; entries++) {
		uint64_t elf_vaddr = object_exported(file->object, *entries, NULL);

		/* Every version exports the first. */
		if (!elf_vaddr && !file->unread_entries.count)
			return false;
		if (elf_vaddr)
			vec_push(&file->unread_entries, elf_vaddr);
	}
	return true;
}

static bool perl_recognise(struct runtime_file *file)
{
	return recognise_by(file, (const char *const[]){ "perl_run", "Perl_call_sv", NULL });
}

static bool lua_recognise(struct runtime_file *file)
{
	return recognise_by(file, (const char *const[]){ "lua_resume", "lua_pcall", "lua_pcallk",
							 "lua_call", "lua_callk", NULL });
}

static bool tcl_recognise(struct runtime_file *file)
{
	return recognise_by(file, (const char *const[]){ "Tcl_EvalEx", "Tcl_EvalObjEx",
							 "TclNRRunCallbacks", NULL });
}

static bool r_recognise(struct runtime_file *file)
{
	return recognise_by(file, (const char *const[]){ "Rf_eval", NULL });
}

const struct runtime runtime_perl = { .name = "Perl",
				      .file_glob = "?(lib)perl*",
				      .recognise = perl_recognise };
const struct runtime runtime_lua = { .name = "Lua",
				     .file_glob = "?(lib)lua*",
				     .recognise = lua_recognise };
const struct runtime runtime_tcl = { .name = "Tcl",
				     .file_glob = "?(lib)tcl*",
				     .recognise = tcl_recognise };
const struct runtime runtime_r = { .name = "R", .file_glob = "libR.so", .recognise = r_recognise };
