#include "format/perfetto/stacks.h"

#include "report/view.h"

enum {
	FLAG_FORGETS_ALL = 1,
	FLAG_NEEDS_INTERNED = 2,
};

/* Beyond this, we and the reader forget all stacks, and each is described again. */
#define STACKS_MAX_BYTES (32 * MIB)

void perfetto_stacks_free(struct perfetto_stacks *stacks)
{
	interner_free(&stacks->functions);
	interner_free(&stacks->files);
	interner_free(&stacks->frames);
	interner_free(&stacks->stacks);
	vec_free(&stacks->path);
}

/* What one packet adds to the tables. */
struct additions {
	struct protobuf_pool *pool;
	Perfetto__Interned *interned;
};

/* Sets *id, and returns whether the entry is new. */
static bool is_new(struct interner *table, const void *key, size_t size, uint32_t *id)
{
	size_t known = intern_count(table);

	*id = intern(table, key, size) + 1;
	return *id > known;
}

/* NULL unless the text is new. *id is 0 if it is empty. */
static Perfetto__String *describe_string(struct interner *table, const char *text,
					 struct protobuf_pool *pool, uint32_t *id)
{
	*id = 0;
	if (!*text || !is_new(table, text, strlen(text), id))
		return NULL;
	Perfetto__String *string = protobuf_new(pool, &perfetto__string__descriptor);

	string->id = *id;
	string->text = protobuf_text(pool, text);
	return string;
}

static uint32_t add_frame(struct perfetto_stacks *stacks, const struct report *report,
			  const struct frame *from, struct additions to)
{
	AUTO_FREE char *label = frame_label(report, from);
	struct {
		uint32_t function, file, line;
	} key = { .line = from->line };
	Perfetto__String *function =
		describe_string(&stacks->functions, label, to.pool, &key.function);
	Perfetto__String *file = describe_string(&stacks->files, report_string(report, from->file),
						 to.pool, &key.file);
	uint32_t id;

	if (function)
		protobuf_push(to.pool, to.interned, functions, function);
	if (file)
		protobuf_push(to.pool, to.interned, files, file);
	if (!is_new(&stacks->frames, &key, sizeof(key), &id))
		return id;
	Perfetto__Frame *frame = protobuf_new(to.pool, &perfetto__frame__descriptor);

	frame->id = id;
	frame->function_id = key.function;
	frame->file_id = key.file;
	frame->has_file_id = key.file > 0;
	frame->line = key.line;
	frame->has_line = key.line > 0;
	protobuf_push(to.pool, to.interned, frames, frame);
	return id;
}

uint32_t perfetto_stacks_add(struct perfetto_stacks *stacks, const struct report *report,
			     struct stack frames, bool shows_plumbing, struct protobuf_pool *pool,
			     Perfetto__Packet *packet)
{
	u32_vec *path = &stacks->path;
	uint32_t id = 0;

	if (!frames.depth)
		return 0;
	if (stacks->functions.bytes + stacks->files.bytes + stacks->frames.bytes +
		    stacks->stacks.bytes >
	    STACKS_MAX_BYTES)
		perfetto_stacks_free(stacks);
	packet->has_sequence_flags = true;
	packet->sequence_flags =
		FLAG_NEEDS_INTERNED | (intern_count(&stacks->stacks) ? 0 : FLAG_FORGETS_ALL);
	packet->interned = protobuf_new(pool, &perfetto__interned__descriptor);
	path->count = 0;
	while (frames.depth--) {
		const struct frame *frame = report_frame(report, frames.frames[frames.depth]);

		if (shows_plumbing || !(frame->flags & FRAME_PLUMBING))
			vec_push(path, add_frame(stacks, report, frame,
						 (struct additions){ pool, packet->interned }));
	}
	if (!path->count ||
	    !is_new(&stacks->stacks, path->items, path->count * sizeof(uint32_t), &id))
		return id;
	Perfetto__Stack *stack = protobuf_new(pool, &perfetto__stack__descriptor);

	stack->id = id;
	stack->frame_ids = protobuf_copy(pool, path->items, path->count * sizeof(uint32_t));
	stack->n_frame_ids = path->count;
	protobuf_push(pool, packet->interned, stacks, stack);
	return id;
}
