#include "format/locations.h"

#include "base/bytes.h"
#include "report/view.h"

uint32_t location_tables_string(struct location_tables *tables, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);

	return intern(&tables->strings, safe, strlen(safe));
}

static uint32_t import_string(struct location_tables *tables, uint32_t id)
{
	return location_tables_string(tables, report_string(tables->report, id));
}

static uint32_t add_mapping(struct location_tables *tables, const struct frame *frame)
{
	struct mapping mapping = { import_string(tables, frame->module),
				   import_string(tables, frame->build_id) };

	return intern(&tables->mappings, &mapping, sizeof(mapping));
}

static void add_main_mapping(struct location_tables *tables)
{
	for (uint32_t id = 0; id < intern_count(&tables->report->frames); id++) {
		const struct frame *frame = report_frame(tables->report, id);
		const char *module = report_string(tables->report, frame->module);

		if (frame->kind == FRAME_NATIVE && !(frame->flags & FRAME_PLUMBING) &&
		    *module == '/' && !strstr(path_base(module), ".so")) {
			add_mapping(tables, frame);
			return;
		}
	}
}

void location_tables_init(struct location_tables *tables, const struct report *report,
			  const struct output_style *style)
{
	*tables = (struct location_tables){ .report = report,
					    .keeps_plumbing = style->shows_plumbing };
	intern(&tables->strings, "", 0);
	intern(&tables->mappings, &(struct mapping){ 0 }, sizeof(struct mapping));
	intern(&tables->functions, &(struct function){ 0 }, sizeof(struct function));
	intern(&tables->locations, &(struct location){ 0 }, sizeof(struct location));
	vec_extend(&tables->location_of_frame, intern_count(&report->frames));
	add_main_mapping(tables);
}

void location_tables_free(struct location_tables *tables)
{
	interner_free(&tables->strings);
	interner_free(&tables->mappings);
	interner_free(&tables->functions);
	interner_free(&tables->locations);
	interner_free(&tables->runs);
	vec_free(&tables->location_of_run);
	vec_free(&tables->location_of_frame);
}

static void put_line(struct location_tables *tables, byte_vec *location, const char *name,
		     const struct frame *frame)
{
	struct function function = { location_tables_string(tables, name),
				     import_string(tables, frame->symbol),
				     import_string(tables, frame->file) };
	struct location_line line = { intern(&tables->functions, &function, sizeof(function)),
				      frame->line };

	bytes_put(location, &line, sizeof(line));
}

/* Returns 0 if all the frames are hidden. */
static uint32_t add_location(struct location_tables *tables, struct stack run)
{
	const struct frame *outermost = report_frame(tables->report, run.frames[run.depth - 1]);
	struct location head = { outermost->elf_vaddr, 0, outermost->runtime ?: outermost->language,
				 outermost->kind };
	CLEANUP(byte_vec_free) byte_vec location = { 0 };

	vec_extend(&location, sizeof(head));
	for (size_t i = 0; i < run.depth; i++) {
		const struct frame *frame = report_frame(tables->report, run.frames[i]);
		AUTO_FREE char *label = frame_label(tables->report, frame);

		if (tables->keeps_plumbing || !(frame->flags & FRAME_PLUMBING))
			put_line(tables, &location, label, frame);
	}
	if (location.count == sizeof(head))
		return 0;
	head.mapping = add_mapping(tables, outermost);
	memcpy(location.items, &head, sizeof(head));
	return intern(&tables->locations, location.items, location.count);
}

static uint32_t location_of(struct location_tables *tables, struct stack run)
{
	u32_vec *known = &tables->location_of_frame;
	uint32_t index = run.frames[0];

	if (run.depth > 1) {
		known = &tables->location_of_run;
		index = intern(&tables->runs, run.frames, run.depth * sizeof(*run.frames));
		vec_extend(known, index + 1);
	}
	/* Locations are stored plus one, so that zero means not yet known. */
	if (!known->items[index])
		known->items[index] = add_location(tables, run) + 1;
	return known->items[index] - 1;
}

static uint32_t add_named_location(struct location_tables *tables, const char *name)
{
	CLEANUP(byte_vec_free) byte_vec location = { 0 };

	vec_extend(&location, sizeof(struct location));
	put_line(tables, &location, name, &(struct frame){ 0 });
	return intern(&tables->locations, location.items, location.count);
}

void location_tables_stack(struct location_tables *tables, uint32_t row, u32_vec *stack)
{
	const struct report *report = tables->report;
	const struct row_id *id = report_row_id(report, row);
	struct stack frames = report_stack(report, id->stack);

	stack->count = 0;
	for (size_t first = 0, end = 1; end <= frames.depth; end++) {
		if (end < frames.depth &&
		    (report_frame(report, frames.frames[end - 1])->flags & FRAME_INLINED))
			continue;
		uint32_t location =
			location_of(tables, (struct stack){ frames.frames + first, end - first });

		if (location)
			vec_push(stack, location);
		first = end;
	}
	if (!stack->count)
		vec_push(stack, add_named_location(tables, row_stand_in(report, id)));
}
