#include "sym/symbolizer.h"

#include "elf/symbols.h"
#include "report/merge.h"
#include "report/view.h"
#include "sym/demangle.h"

#define AWAITED_MAX_COUNT 1024
/* Modules with a smaller share of the innermost frames get no note. */
#define NOTEWORTHY_SHARE 0.05
#define UNNAMED_MAX_NOTES 3

/* Generated code whose names may yet come. Its frames carry the module name until then. */
struct awaited {
	struct jit_space *space;
	char *module;
};

struct symbolizer {
	struct kernel_namer kernel;
	VEC(struct awaited) awaited;
};

struct symbolizer *symbolizer_new(struct kernel_namer kernel)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));

	symbolizer->kernel = kernel;
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	vec_each(&symbolizer->awaited, awaited) {
		jit_space_unref(awaited->space);
		free(awaited->module);
	}
	vec_free(&symbolizer->awaited);
	free(symbolizer);
}

static void set_name(struct report *report, struct frame *frame, const char *symbol)
{
	AUTO_FREE char *demangled = demangle(symbol);

	frame->function = report_add_string(report, demangled ?: symbol);
	frame->symbol = demangled ? report_add_string(report, symbol) : 0;
}

static struct frame name_in_file(const struct place *place, struct report *report)
{
	const struct symbols *symbols = object_symbols(place->object);
	const struct symbol *symbol = symbols_find(symbols, place->address);
	struct frame frame = {
		.module = report_add_string(report, place->object->path),
		.build_id = report_add_string(report, place->object->build_id),
	};

	/* Assembly often gives no size, but the unwinder knows where this function starts. */
	if (!symbol && (symbol = symbols_find(symbols, place->function_vaddr)) && symbol->size)
		symbol = NULL;
	if (symbol) {
		set_name(report, &frame, symbol->name);
	} else {
		frame.elf_vaddr = place->function_vaddr;
		object_file_offset(place->object, frame.elf_vaddr, &frame.file_offset);
	}
	return frame;
}

static struct frame name_in_kernel(struct symbolizer *symbolizer, uint64_t address,
				   struct report *report)
{
	AUTO_FREE char *text = symbolizer->kernel.name(symbolizer->kernel.context, address);
	struct frame frame = { .kind = FRAME_KERNEL };
	char *module = text;
	const char *name = strsep(&module, " ");

	/* An address without a name is left out: it would give away where the kernel is loaded. */
	frame.module = report_add_string(report, module ?: "[kernel]");
	if (name)
		set_name(report, &frame, name);
	return frame;
}

static struct frame named_jit_frame(const char *name, struct report *report)
{
	struct frame frame = { .kind = FRAME_JIT, .module = report_add_string(report, "[jit]") };

	set_name(report, &frame, name);
	return frame;
}

static const char *await_names(struct symbolizer *symbolizer, struct jit_space *space)
{
	size_t namesakes = 0;

	vec_each(&symbolizer->awaited, awaited) {
		if (awaited->space == space)
			return awaited->module;
		namesakes += jit_space_pid(awaited->space) == jit_space_pid(space);
	}
	if (symbolizer->awaited.count == AWAITED_MAX_COUNT)
		return "[jit]";
	vec_push(&symbolizer->awaited,
		 { jit_space_ref(space),
		   namesakes ? xasprintf("[jit-%d.%zu]", jit_space_pid(space), namesakes) :
			       xasprintf("[jit-%d]", jit_space_pid(space)) });
	return vec_last(&symbolizer->awaited)->module;
}

static struct frame name_place(struct symbolizer *symbolizer, const struct place *place,
			       struct report *report)
{
	if (place->kind == PLACE_FILE)
		return name_in_file(place, report);
	if (place->kind == PLACE_KERNEL)
		return name_in_kernel(symbolizer, place->address, report);
	if (place->kind == PLACE_UNKNOWN)
		return (struct frame){ .module = report_add_string(report, place->name),
				       .file_offset = place->address };
	const char *name = place->name ?: jit_space_find(place->jit, place->address, UINT64_MAX);

	if (name)
		return named_jit_frame(name, report);
	return (struct frame){ .kind = FRAME_JIT,
			       .file_offset = place->address,
			       .module = report_add_string(report,
							   await_names(symbolizer, place->jit)) };
}

void symbolizer_name(struct symbolizer *symbolizer, const struct place *place,
		     struct report *report, u32_vec *frames)
{
	struct frame frame = name_place(symbolizer, place, report);

	vec_push(frames, report_add_frame(report, &frame));
}

static struct jit_space *awaited_space(const struct symbolizer *symbolizer, const char *module)
{
	vec_each(&symbolizer->awaited, awaited)
		if (streq(awaited->module, module))
			return awaited->space;
	return NULL;
}

struct renaming {
	const struct symbolizer *symbolizer;
	const struct report *from;
};

static void rename_frame(void *context, struct report *to, uint32_t id, u32_vec *frames)
{
	const struct renaming *renaming = context;
	const struct frame *old = report_frame(renaming->from, id);
	struct jit_space *space = old->kind != FRAME_JIT || old->function ?
					  NULL :
					  awaited_space(renaming->symbolizer,
							report_string(renaming->from, old->module));
	const char *name = space ? jit_space_find(space, old->file_offset, UINT64_MAX) : NULL;
	struct frame frame =
		name ? named_jit_frame(name, to) : report_import_frame(to, renaming->from, id);

	vec_push(frames, report_add_frame(to, &frame));
}

/* JIT code counts anywhere in a stack. Of native code only the innermost frame does, for every
 * stack starts in a stripped libc. */
static void count_unnamed(const struct report *report, uint32_t row, counter_vec *modules)
{
	struct stack stack = report_stack(report, report_row_id(report, row)->stack);
	bool is_innermost = true;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = report_frame(report, stack.frames[i]);

		if (frame->kind == FRAME_KERNEL)
			continue;
		if (!frame->function && (is_innermost || frame->kind == FRAME_JIT))
			counters_add(modules, frame->module, report->rows.items[row].count);
		if (!frame->function && frame->kind == FRAME_JIT)
			return;
		is_innermost = false;
	}
}

static void note_unnamed(const struct symbolizer *symbolizer, struct report *report)
{
	CLEANUP(health_free) struct health health = report_health(report);
	counter_vec modules = { 0 };

	for (uint32_t row = 0; row < report->rows.count; row++)
		count_unnamed(report, row, &modules);
	counters_sort(&modules);
	for (size_t i = 0; i < MIN(modules.count, UNNAMED_MAX_NOTES); i++) {
		const char *module = report_string(report, modules.items[i].name);
		struct jit_space *space = awaited_space(symbolizer, module);
		double share = (double)modules.items[i].count / (double)health.stacks;
		AUTO_FREE char *advice = space ? jit_space_advice(space) : NULL;

		if (share < NOTEWORTHY_SHARE)
			break;
		if (space)
			report_add_note(
				report,
				"%.0f%% of stacks have JIT code of pid %d without names: %s",
				100 * share, jit_space_pid(space), advice);
		else if (*module == '/')
			report_add_note(report,
					"%.0f%% of stacks are in functions of %s that have no "
					"symbols; run a build that is not stripped to name them",
					100 * share, module);
	}
	vec_free(&modules);
}

void symbolizer_finish(struct symbolizer *symbolizer, struct report **report)
{
	if (symbolizer->awaited.count) {
		CLEANUP(report_free_at) struct report *old = *report;
		struct renaming renaming = { symbolizer, old };

		*report = report_new_like(old);
		report_merge(
			*report, old,
			&(struct merge_options){ .map_frame = rename_frame, .context = &renaming });
	}
	note_unnamed(symbolizer, *report);
}
