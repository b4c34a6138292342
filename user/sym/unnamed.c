#include "sym/unnamed.h"

#include "report/view.h"

/* Modules in a smaller share of the stacks get no note. */
#define NOTEWORTHY_SHARE 0.01
#define NOTES_MAX_COUNT 3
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

static void note_file(struct report *report, const struct module *module, double total,
		      const struct unnamed_advice *advice)
{
	AUTO_FREE char *remedy = remedy_for_file(report_string(report, module->build_id), advice);
	bool runs = module->innermost_weight >= NOTEWORTHY_SHARE * total;

	report_add_note(report, "%.0f%% of stacks %s functions of %s that have no symbols; %s",
			100 * (runs ? module->innermost_weight : module->weight) / total,
			runs ? "are in" : "pass through", report_string(report, module->name),
			remedy);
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
	module_vec modules = { 0 };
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
	for (size_t i = 0; i < modules.count && notes < NOTES_MAX_COUNT; i++) {
		const struct module *module = &modules.items[i];

		if (module->is_jit) {
			notes += note_jit(report, module, total, advice);
		} else if (*report_string(report, module->name) != '[' &&
			   !is_unread_interpreter(report, module)) {
			note_file(report, module, total, advice);
			notes++;
		}
	}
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
