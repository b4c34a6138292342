#include "collect/batch.h"

#include "elf/symbols.h"
#include "report/merge.h"
#include "report/wakers.h"

#define RECENT_PLACES_MAX_COUNT 2048

/*
 * An id in a batch's stack is the index of a place or a frame times TAG_COUNT, plus one of these.
 */
enum id_tag {
	TAG_PLACE,
	TAG_PLUMBING,
	TAG_FRAME,
	TAG_COUNT
};

struct batch *batch_new(const struct report *model)
{
	struct batch *batch = xcalloc(1, sizeof(*batch));

	batch->report = report_new_like(model);
	return batch;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	for (uint32_t id = 0; id < intern_count(&batch->places); id++)
		place_release(intern_bytes(&batch->places, id));
	interner_free(&batch->places);
	vec_free(&batch->recent_places);
	interner_free(&batch->memo_keys);
	vec_free(&batch->memo_ends);
	vec_free(&batch->memo_ids);
	report_free(batch->report);
	free(batch);
}

static uint32_t intern_place(struct batch *batch, const struct place *place)
{
	size_t known = intern_count(&batch->places);
	uint32_t id = intern(&batch->places, place, sizeof(*place));

	if (id == known) {
		place_hold(place);
		batch->has_unread_file |=
			place->kind == PLACE_FILE && !object_has_loaded_symbols(place->object);
	}
	return id;
}

uint32_t batch_add_place(struct batch *batch, const struct place *place, size_t height,
			 bool is_plumbing)
{
	size_t slot = height % RECENT_PLACES_MAX_COUNT;

	vec_extend(&batch->recent_places, slot + 1);
	struct recent_place *recent = &batch->recent_places.items[slot];

	if (!recent->id_plus_one || memcmp(&recent->place, place, sizeof(*place)) != 0)
		*recent = (struct recent_place){ *place, intern_place(batch, place) + 1 };
	return (recent->id_plus_one - 1) * TAG_COUNT + (is_plumbing ? TAG_PLUMBING : TAG_PLACE);
}

uint32_t batch_add_frame(struct batch *batch, const struct frame *frame)
{
	return report_add_frame(batch->report, frame) * TAG_COUNT + TAG_FRAME;
}

uint32_t batch_import_stack(struct batch *to, const struct batch *from, uint32_t id)
{
	CLEANUP(u32_vec_free) u32_vec ids = { 0 };
	struct stack stack = report_stack(from->report, id);

	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t index = stack.frames[i] / TAG_COUNT, tag = stack.frames[i] % TAG_COUNT;

		if (tag == TAG_FRAME) {
			struct frame frame = report_import_frame(to->report, from->report, index);

			vec_push(&ids, batch_add_frame(to, &frame));
		} else {
			vec_push(&ids, batch_add_place(to, intern_bytes(&from->places, index),
						       stack.depth - 1 - i, tag == TAG_PLUMBING));
		}
	}
	return report_add_stack(to->report, &ids);
}

static struct key import_key(struct batch *to, const struct batch *from, struct key key)
{
	if (key.type == KEY_STRING)
		key.bits = report_import_string(to->report, from->report, key.bits);
	return key;
}

uint32_t batch_import_row(struct batch *to, const struct batch *from, uint32_t row, uint32_t flags)
{
	const struct report *source = from->report;
	const struct row_id *old = report_row_id(source, row);

	if ((old->flags & ROW_OTHER) || report_is_swollen(to->report))
		return report_other_row(to->report);
	struct row_id id = { .name = report_import_string(to->report, source, old->name),
			     .stack = batch_import_stack(to, from, old->stack),
			     .cut_reason =
				     report_import_string(to->report, source, old->cut_reason),
			     .flags = old->flags | flags };

	for (size_t i = 0; i < source->key_names.count; i++)
		id.keys[i] = import_key(to, from, old->keys[i]);
	uint32_t imported = report_add_row(to->report, &id);

	vec_each(&source->rows.items[row].facts, fact)
		report_add_fact(to->report, imported, report_string(source, fact->group),
				report_string(source, fact->name),
				import_key(to, from, fact->value));
	return imported;
}

void batch_remember(struct batch *batch, const struct memo_key *key, const u32_vec *ids,
		    size_t first)
{
	intern(&batch->memo_keys, key, sizeof(*key));
	for (size_t i = first; i < ids->count; i++)
		vec_push(&batch->memo_ids, ids->items[i]);
	vec_push(&batch->memo_ends, batch->memo_ids.count);
}

bool batch_recall(const struct batch *batch, const struct memo_key *key, u32_vec *ids)
{
	uint32_t memo = intern_find(&batch->memo_keys, key, sizeof(*key));

	if (memo == INTERN_NONE)
		return false;
	for (size_t i = memo ? batch->memo_ends.items[memo - 1] : 0;
	     i < batch->memo_ends.items[memo]; i++)
		vec_push(ids, batch->memo_ids.items[i]);
	return true;
}

struct naming {
	const struct batch *batch;
	struct symbolizer *symbolizer;
};

static void name_place(void *context, struct report *to, uint32_t id, u32_vec *frames)
{
	const struct naming *naming = context;

	if (id % TAG_COUNT == TAG_FRAME) {
		struct frame frame = report_import_frame(to, naming->batch->report, id / TAG_COUNT);

		vec_push(frames, report_add_frame(to, &frame));
		return;
	}
	size_t first = frames->count;

	symbolizer_name(naming->symbolizer, intern_bytes(&naming->batch->places, id / TAG_COUNT),
			to, frames);
	for (size_t i = first; id % TAG_COUNT == TAG_PLUMBING && i < frames->count; i++) {
		struct frame frame = *report_frame(to, frames->items[i]);

		frame.flags |= FRAME_PLUMBING;
		frames->items[i] = report_add_frame(to, &frame);
	}
}

void batch_merge(const struct batch *batch, struct symbolizer *symbolizer, bool keeps_events,
		 struct report *to)
{
	struct naming naming = { batch, symbolizer };

	report_merge(to, batch->report,
		     &(struct merge_options){ .map_frame = name_place,
					      .finish_row = wakers_finish_row,
					      .context = &naming,
					      .keeps_events = keeps_events });
}

void batch_close_debug_info(const struct batch *batch)
{
	for (uint32_t id = 0; id < intern_count(&batch->places); id++) {
		const struct place *place = intern_bytes(&batch->places, id);

		if (place->kind == PLACE_FILE)
			namer_close_dwarf(object_namer(place->object));
	}
}
