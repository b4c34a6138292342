/*
 * Optimised code has deoptimisation data, which names its function and lists the calls that were
 * inlined. Each entry of its position table says which of those calls it lies in, and each call has
 * the position from which it was made. If total() inlines price(), which inlines tax():
 *
 *	position	offset 412 in inlining 1	tax, at offset 412
 *	inlining 1	tax, from offset 230 in 0	price, at offset 230
 *	inlining 0	price, from offset 77		total, at offset 77
 *
 * Maglev's table is empty in most releases of Node 24, and inexact for some inlined calls in 26. So
 * for Maglev's calls we do as V8's own stack traces do, and read the frames from the deoptimiser's
 * translations. We keep those in the same form, as further inlinings.
 *
 * The code ends with its exits to the deoptimiser, four bytes each. When V8 discards code that is
 * still running, it changes each return address in it to the exit for that call. So the byte before
 * such an exit gets that call's position too.
 */
#include "runtime/node/optimised.h"

#include "runtime/node/translations.h"

#define WRAPPER_SHARED 8
#define TRANSLATIONS_INDEX 0
#define INLINING_BYTES 16
#define INLININGS_MAX_COUNT 16384
#define METADATA_MAX_BYTES MIB
/* Each of Maglev's calls costs us a translation, so later ones are left to its position table. */
#define SAFEPOINTS_MAX_COUNT 4096
#define EXIT_BYTES 4

/* These items of the deoptimisation data follow its inlinings. */
enum {
	EXITS_START = 1,
	EAGER_EXIT_COUNT,
	LAZY_EXIT_COUNT,
	FIRST_EXIT,
};

/* Each member is a Smi. TurboFan's return_offset is that of the exit's call, if it is lazy. */
struct exit {
	uint64_t bytecode_offset, translation, return_offset;
};

struct reading {
	const struct v8_code_query *query;
	const struct v8_code_header *header;
	struct v8_code *code;
	uint64_t literals;
	/* By their index among the literals, once they are read. */
	VEC(struct v8_function *) callees;
	VEC(struct exit) exits; /* the eager ones, and then the lazy */
	uint32_t exits_start, eager_count;
};

/* NULL if it cannot be read. */
static struct v8_function *read_callee(struct reading *reading, uint32_t literal)
{
	const struct v8_code_query *query = reading->query;

	if (literal < reading->callees.count && reading->callees.items[literal])
		return reading->callees.items[literal];
	uint64_t shared = v8_item(query->heap, reading->literals, literal);
	struct v8_function *callee =
		v8_function_read(query->functions, query->heap, query->isolate_key, shared);

	reading->code->lacks_callee |= !callee;
	if (callee && literal < INLININGS_MAX_COUNT) {
		vec_extend(&reading->callees, literal + 1);
		reading->callees.items[literal] = callee;
	}
	return callee;
}

static int read_inlinings(struct reading *reading)
{
	const struct v8_heap *heap = reading->query->heap;
	CLEANUP(byte_vec_free) byte_vec table = { 0 };
	int error = v8_read_byte_array(
		heap, v8_item(heap, reading->header->data, heap->layout->inlinings_index), &table);

	if (error || table.count / INLINING_BYTES > INLININGS_MAX_COUNT)
		return error ?: -E2BIG;
	for (struct cursor bytes = cursor_over(table.items, table.count);
	     cursor_left(&bytes) >= INLINING_BYTES;) {
		struct v8_position call = v8_position_unpack(cursor_u64(&bytes));
		int32_t literal = (int32_t)cursor_u64(&bytes);

		/* A function that inlines itself need not be among its literals. */
		vec_push(&reading->code->inlinings,
			 (struct v8_inlining){ literal < 0 ? reading->code->function :
							     read_callee(reading, literal),
					       call });
	}
	return 0;
}

static void read_exits(struct reading *reading)
{
	const struct v8_heap *heap = reading->query->heap;
	uint64_t data = reading->header->data, base = heap->layout->inlinings_index;
	v8_position_vec *positions = &reading->code->positions;

	reading->exits_start = v8_smi(v8_item(heap, data, base + EXITS_START));
	reading->eager_count = v8_smi(v8_item(heap, data, base + EAGER_EXIT_COUNT));
	uint64_t count = (uint64_t)reading->eager_count +
			 (uint32_t)v8_smi(v8_item(heap, data, base + LAZY_EXIT_COUNT));

	if (!reading->exits_start ||
	    reading->exits_start + count * EXIT_BYTES > reading->code->size)
		return;
	positions->count = vec_rank(positions, code_offset, (int32_t)reading->exits_start - 1);
	vec_push(positions,
		 (struct v8_position_entry){ (int32_t)reading->exits_start, V8_NO_POSITION });
	vec_extend(&reading->exits, count);
	if (v8_read(heap, data - V8_OBJECT_TAG + V8_ARRAY_ITEMS + 8 * (base + FIRST_EXIT),
		    reading->exits.items, count * sizeof(struct exit)))
		reading->exits.count = 0;
}

static void add_call(struct v8_code *code, uint32_t return_offset, struct v8_position position)
{
	if (return_offset && return_offset <= code->size)
		vec_push(&code->calls,
			 (struct v8_position_entry){ (int32_t)return_offset - 1, position });
}

static void add_turbofan_exits(const struct reading *reading)
{
	for (size_t i = reading->eager_count; i < reading->exits.count; i++)
		add_call(reading->code, reading->exits_start + i * EXIT_BYTES,
			 v8_position_at(&reading->code->positions,
					v8_smi(reading->exits.items[i].return_offset) - 1LL));
}

/* The position of the innermost frame, with an inlining for each but the outermost. */
static struct v8_position add_frames(struct reading *reading, const v8_translated_vec *frames)
{
	const struct v8_code_query *query = reading->query;
	struct v8_code *code = reading->code;
	struct v8_position position = V8_NO_POSITION;

	vec_each(frames, frame) {
		struct v8_function *function = read_callee(reading, frame->literal);

		if (frame != frames->items) {
			vec_push(&code->inlinings, (struct v8_inlining){ function, position });
			position.inlining = (int32_t)code->inlinings.count - 1;
		}
		position.source_offset = -1;
		if (!function)
			continue;
		if (!function->positions.count)
			v8_function_read_positions(
				query->functions, query->heap, query->isolate_key,
				v8_item(query->heap, reading->literals, frame->literal), function);
		position.source_offset =
			v8_position_at(&function->positions, frame->bytecode_offset).source_offset;
	}
	return position;
}

static int add_maglev_calls(struct reading *reading)
{
	const struct v8_heap *heap = reading->query->heap;
	struct v8_code *code = reading->code;
	CLEANUP(byte_vec_free) byte_vec metadata = { 0 };
	CLEANUP(byte_vec_free) byte_vec translations = { 0 };
	v8_safepoint_vec safepoints = { 0 };
	v8_translated_vec frames = { 0 };

	vec_extend(&metadata, MIN(reading->header->metadata_size, METADATA_MAX_BYTES));
	int error = v8_read(heap, code->start + code->size, metadata.items, metadata.count) ?:
			    v8_read_byte_array(
				    heap, v8_item(heap, reading->header->data, TRANSLATIONS_INDEX),
				    &translations);

	if (!error)
		v8_safepoints_decode(cursor_over(metadata.items, metadata.count), &safepoints);
	safepoints.count = MIN(safepoints.count, SAFEPOINTS_MAX_COUNT);
	vec_each(&safepoints, safepoint) {
		frames.count = 0;
		if (safepoint->exit_index >= reading->exits.count ||
		    v8_translation_decode(
			    heap->layout, &translations,
			    v8_smi(reading->exits.items[safepoint->exit_index].translation),
			    &frames) ||
		    code->inlinings.count + frames.count > INLININGS_MAX_COUNT)
			break;
		struct v8_position position = add_frames(reading, &frames);

		add_call(code, safepoint->return_offset, position);
		add_call(code, safepoint->exit_offset, position);
	}
	vec_free(&safepoints);
	vec_free(&frames);
	return error;
}

static int compare_offsets(const void *left, const void *right)
{
	return ORDER(((const struct v8_position_entry *)left)->code_offset,
		     ((const struct v8_position_entry *)right)->code_offset);
}

static int read_tables(struct reading *reading)
{
	const struct v8_heap *heap = reading->query->heap;
	CLEANUP(byte_vec_free) byte_vec table = { 0 };
	int error = v8_read_byte_array(heap, reading->header->positions, &table)		 ?:
			    v8_positions_decode(heap->layout, &table, &reading->code->positions) ?:
			    read_inlinings(reading);

	if (error)
		return error;
	read_exits(reading);
	if (reading->header->kind != heap->layout->baseline_kind + V8_MAGLEV_AFTER_BASELINE)
		add_turbofan_exits(reading);
	else if (heap->layout->operand_counts)
		error = add_maglev_calls(reading);
	vec_sort(&reading->code->calls, compare_offsets);
	return error;
}

int v8_read_optimised(const struct v8_code_query *query, const struct v8_code_header *header,
		      struct v8_code *code)
{
	const struct v8_heap *heap = query->heap;
	uint64_t shared = v8_item(heap, header->data, heap->layout->shared_index);
	struct reading reading = { query, header, code,
				   .literals = v8_item(heap, header->data,
						       heap->layout->literals_index) };

	if (heap->layout->wrapper_type && v8_type(heap, shared) == heap->layout->wrapper_type)
		shared = v8_word(heap, shared, WRAPPER_SHARED);
	code->function = v8_function_read(query->functions, heap, query->isolate_key, shared);
	int error = code->function ? read_tables(&reading) : -ENOENT;

	vec_free(&reading.callees);
	vec_free(&reading.exits);
	return error;
}
