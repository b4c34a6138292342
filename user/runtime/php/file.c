#include "runtime/php/file.h"

#include <fnmatch.h>

#include "elf/exported.h"
#include "runtime/stacks.h"
#include "unwind/site.h"

/* Every version has this header, but only newer ones export their version. */
#define VERSION_PREFIX "X-Powered-By: PHP/"
#define CONSTANTS_MAX_BYTES (256 * MIB)
#define SEARCH_WINDOW_BYTES (256 * KIB)
#define PROLOGUE_MAX_BYTES 4096

static const struct {
	const char *prefix; /* of its versions */
	struct php_layout layout;
} series[] = {
#include "runtime/php/layouts.inc"
};

static const struct {
	const char *function, *activity;
} chores[] = {
	{ "zend_gc_collect_cycles", GARBAGE_COLLECTION },
	{ "compile_file", "[compiling]" },
	{ "compile_string", "[compiling]" },
	{ "zend_optimize_script", "[compiling]" },
	{ "php_request_startup", "[starting a request]" },
	{ "php_request_shutdown", "[ending a request]" },
};

/*
 * The file's constants include a database of file types, so they are searched a window at a time.
 */
static void read_version(struct runtime_file *file)
{
	const struct section *constants = object_section(file->object, ".rodata");
	uint64_t size = constants ? MIN(constants->header.sh_size, CONSTANTS_MAX_BYTES) : 0;

	for (uint64_t at = 0; at < size; at += SEARCH_WINDOW_BYTES) {
		CLEANUP(blob_free) struct blob window = { 0 };

		if (object_read_vaddr(file->object, constants->header.sh_addr + at,
				      SEARCH_WINDOW_BYTES + sizeof(VERSION_PREFIX) +
					      sizeof(file->version),
				      &window))
			return;
		const char *found =
			memmem(window.bytes,
			       MIN(window.size, SEARCH_WINDOW_BYTES + strlen(VERSION_PREFIX)),
			       VERSION_PREFIX, strlen(VERSION_PREFIX));

		if (found) {
			snprintf(file->version, sizeof(file->version), "%s",
				 found + strlen(VERSION_PREFIX));
			return;
		}
	}
}

/* Structures can still change in a development version, an alpha or a beta. */
const struct php_layout *php_layout_of(const char *version)
{
	if (fnmatch("*.0@(-dev|alpha|beta)*", version, FNM_EXTMATCH) == 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(series); i++)
		if (after_prefix(version, series[i].prefix))
			return &series[i].layout;
	return NULL;
}

/* The first jump to a computed address is the hybrid virtual machine's first dispatch. */
static void find_loop_rule(struct object *object, uint64_t start, uint64_t size,
			   struct php_file *own)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct insn insn;

	if (object_read_vaddr(object, start, MIN(size, PROLOGUE_MAX_BYTES), &blob))
		return;
	struct code code = { blob.bytes, blob.size, start };

	for (uint64_t at = start; insn_decode(&code, at, &insn) == 0; at += insn.length) {
		if (insn.flow != FLOW_JUMP || insn.target_vaddr || insn.slot_vaddr)
			continue;
		struct site site;

		site_describe(object, at, &site);
		own->is_hybrid = site.source != RULE_NONE;
		own->loop_rule = site.rule;
		return;
	}
}

void php_file_study_code(const struct runtime_file *file)
{
	struct php_file *own = file->state;
	uint64_t size = 0;

	if (own->loop_parts.count)
		return;
	uint64_t loop = object_exported(file->object, "execute_ex", &size);

	runtime_find_function_parts(file, loop, &own->loop_parts);
	find_loop_rule(file->object, loop, size, own);
	for (size_t i = 0; i < ARRAY_SIZE(chores); i++)
		vec_push(&own->chores, { object_exported(file->object, chores[i].function, NULL),
					 chores[i].activity });
}

bool php_file_recognise(struct runtime_file *file)
{
	const struct object *object = file->object;

	if (!object_exported(object, "zend_execute_ex", NULL))
		return false;
	struct php_file *own = file->state = xcalloc(1, sizeof(*own));
	struct php_settings *php = &own->settings;

	read_version(file);
	php->globals = object_exported(object, "executor_globals", NULL);
	php->globals_id = object_exported(object, "executor_globals_id", NULL);
	php->globals_offset = object_exported(object, "executor_globals_offset", NULL);
	php->frameless_functions = object_exported(object, "zend_flf_functions", NULL);
	const struct php_layout *layout = php_layout_of(file->version);

	file->is_readable = layout && (php->globals || (php->globals_id && php->globals_offset));
	if (layout)
		php->layout = *layout;
	return true;
}

void php_file_release(void *state)
{
	struct php_file *own = state;

	vec_free(&own->loop_parts);
	vec_free(&own->chores);
	free(own);
}
