#include "sym/unnamed.h"

#include "report/view.h"

/* Modules in a smaller share of the stacks get no note. */
#define NOTEWORTHY_SHARE 0.01
#define JIT_NOTES_MAX_COUNT 3
#define LISTED_FILES_MAX_COUNT 4
#define REMEDY "install the debug package, or give --debug-dir"

/* What is counted for one module. These are indexed by the string id of its name. */
struct module {
	uint32_t name, build_id;
	uint32_t last_row; /* plus one */
	bool is_jit;
	double weight, innermost_weight;
};

typedef VEC(struct module) module_vec;

static void count_row(const struct report *report, uint32_t row, module_vec *modules)
{
	struct stack stack = report_stack(report, report_row_id(report, row)->stack);
	bool is_innermost = true;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = report_frame(report, stack.frames[i]);

		if (frame->kind == FRAME_KERNEL || (frame->flags & FRAME_PLUMBING))
			continue;
		if (!frame->function) {
			vec_extend(modules, frame->module + 1);
			struct module *module = &modules->items[frame->module];

			module->name = frame->module;
			module->build_id = frame->build_id;
			module->is_jit = frame->kind == FRAME_JIT;
			module->innermost_weight += is_innermost ? report_weight(report, row) : 0;
			module->weight +=
				module->last_row == row + 1 ? 0 : report_weight(report, row);
			module->last_row = row + 1;
		}
		is_innermost = false;
	}
}

/*
 * Orders the notes. Unnamed JIT code matters anywhere in a stack. A file matters mostly where it is
 * the innermost frame, since libc is at the root of every stack.
 */
static double urgency(const struct module *module)
{
	return module->is_jit ? module->weight : module->innermost_weight;
}

static int compare_modules(const void *left, const void *right)
{
	const struct module *a = left, *b = right;

	return ORDER(urgency(b), urgency(a)) ?: ORDER(b->weight, a->weight);
}

static bool note_jit(struct report *report, const struct module *module, double total,
		     const struct unnamed_advice *advice)
{
	pid_t pid;
	AUTO_FREE char *remedy =
		advice ? advice->for_jit(advice->context, report_string(report, module->name),
					 &pid) :
			 NULL;

	if (remedy)
		report_add_note(report,
				"%.0f%% of stacks have JIT code of pid %d without names: %s",
				100 * module->weight / total, pid, remedy);
	return remedy;
}

static char *remedy_for_file(const char *build_id, const struct unnamed_advice *advice)
{
	const char *failure =
		advice && *build_id ? advice->for_file(advice->context, build_id) : NULL;

	if (!*build_id)
		return xstrdup(REMEDY);
	return failure ? xasprintf(REMEDY " (build id %s); %s", build_id, failure) :
			 xasprintf(REMEDY " (build id %s), or set DEBUGINFOD_URLS", build_id);
}

static bool runs_in(const struct module *module, double total)
{
	return module->innermost_weight >= NOTEWORTHY_SHARE * total;
}

static double percent_of(const struct module *module, double total)
{
	return 100 * (runs_in(module, total) ? module->innermost_weight : module->weight) / total;
}

/* "; the same goes for libz.so.1 (4%), libssl.so.3 (2%) and 3 more" */
static char *list_further_files(const struct report *report, const module_vec *files, double total)
{
	size_t listed = MIN(files->count, LISTED_FILES_MAX_COUNT);
	char *text = xstrdup("");

	for (size_t i = 1; i < listed + (listed < files->count); i++) {
		AUTO_FREE char *before = text;

		if (i == listed)
			text = xasprintf("%s and %zu more", before, files->count - listed);
		else
			text = xasprintf("%s%s %s (%.0f%%)", before,
					 i == 1 ? "; the same goes for" : ",",
					 path_base(report_string(report, files->items[i].name)),
					 percent_of(&files->items[i], total));
	}
	return text;
}

/* One note for all of them, the most urgent first. */
static void note_files(struct report *report, const module_vec *files, double total,
		       const struct unnamed_advice *advice)
{
	const struct module *first = files->items;
	AUTO_FREE char *others = list_further_files(report, files, total);
	AUTO_FREE char *remedy = remedy_for_file(report_string(report, first->build_id), advice);

	report_add_note(report, "%.0f%% of stacks %s functions of %s that have no symbols; %s%s",
			percent_of(first, total), runs_in(first, total) ? "are in" : "pass through",
			report_string(report, first->name), remedy, others);
}

static bool is_unread_interpreter(const struct report *report, const struct module *module)
{
	vec_each(&report->notes, note) {
		const char *rest = after_prefix(report_string(report, *note),
						report_string(report, module->name));

		if (rest && after_prefix(rest, " is ") && strstr(rest, UNREAD_FRAMES))
			return true;
	}
	return false;
}

void unnamed_add_notes(struct report *report, const struct unnamed_advice *advice)
{
	module_vec modules = { 0 }, files = { 0 };
	double total = 0;
	int notes = 0;

	for (uint32_t row = 0; row < report->rows.count; row++) {
		total += report_row_id(report, row)->flags & ROW_HAS_STACK ?
				 report_weight(report, row) :
				 0;
		count_row(report, row, &modules);
	}
	size_t kept = 0;

	vec_each(&modules, module)
		if (module->weight > 0 && module->weight >= NOTEWORTHY_SHARE * total)
			modules.items[kept++] = *module;
	modules.count = kept;
	vec_sort(&modules, compare_modules);
	vec_each(&modules, module) {
		if (module->is_jit && notes < JIT_NOTES_MAX_COUNT)
			notes += note_jit(report, module, total, advice);
		else if (!module->is_jit && *report_string(report, module->name) != '[' &&
			 !is_unread_interpreter(report, module))
			vec_push(&files, *module);
	}
	if (files.count)
		note_files(report, &files, total, advice);
	vec_free(&files);
	vec_free(&modules);
}

void unnamed_renew_notes(struct report *report)
{
	for (size_t i = report->notes.count; i--;)
		if (strstr(report_string(report, report->notes.items[i]),
			   " that have no symbols; "))
			vec_remove(&report->notes, i);
	unnamed_add_notes(report, NULL);
}
