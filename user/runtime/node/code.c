/*
 * A function points only at the code that its next call will run. A frame may be running older
 * code, or code made for one hot loop (on-stack replacement). So code is found from the program
 * counter: we search backwards for the header of the object that holds the instructions.
 */
#include "runtime/node/code.h"

#include "base/cursor.h"
#include "runtime/node/optimised.h"

#define CODE_MAX_BYTES (2 * MIB)
#define SEARCH_CHUNK_BYTES 4096
/* Instructions start at a multiple of this. */
#define CODE_ALIGNMENT 32
#define CODE_HEADER_MAX_BYTES 128
#define KIND_MASK 0xf

static size_t bytes_of(const struct v8_code *code)
{
	return sizeof(*code) +
	       (code->positions.capacity + code->calls.capacity) * sizeof(*code->positions.items) +
	       code->inlinings.capacity * sizeof(*code->inlinings.items);
}

static void free_code(struct v8_code *code)
{
	vec_free(&code->positions);
	vec_free(&code->calls);
	vec_free(&code->inlinings);
	free(code);
}

DEFINE_CLEANUP(struct v8_code *, free_code)

void v8_codes_clear(struct v8_codes *codes)
{
	vec_each(&codes->entries, entry)
		free_code(entry->code);
	vec_free(&codes->entries);
	codes->bytes = 0;
}

struct v8_code *v8_code_find(const struct v8_codes *codes, uint64_t address)
{
	size_t rank = vec_rank(&codes->entries, start, address);
	struct v8_code *code = rank ? codes->entries.items[rank - 1].code : NULL;

	return code && address - code->start < code->size ? code : NULL;
}

struct v8_position v8_code_position(const struct v8_code *code, uint64_t address)
{
	int64_t offset = (int64_t)(address - code->start);
	size_t rank = vec_rank(&code->calls, code_offset, offset);
	const struct v8_position_entry *first =
		code->positions.count ? code->positions.items : NULL;

	if (rank && code->calls.items[rank - 1].code_offset == offset)
		return code->calls.items[rank - 1].position;
	/* The prologue comes before the first entry. */
	if (first && first->position.source_offset >= 0 && offset < first->code_offset)
		return (struct v8_position){ code->function->start, V8_NOT_INLINED };
	return v8_position_at(&code->positions, offset);
}

static uint64_t header_member(struct cursor *bytes, uint32_t offset, size_t size)
{
	cursor_seek(bytes, offset);
	return cursor_unsigned(bytes, size);
}

/* Reads the header of the code whose instructions start at this address. */
static int read_header(const struct v8_heap *heap, uint64_t start, struct v8_code_header *header)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t stream = start - layout->stream_bytes + V8_OBJECT_TAG;
	uint8_t buffer[CODE_HEADER_MAX_BYTES];
	struct cursor bytes = cursor_over(
		buffer, MIN(MAX(layout->code_size, layout->code_flags) + 8, sizeof(buffer)));

	if (v8_type(heap, stream) != layout->stream_type)
		return -ENOENT;
	header->object = layout->stream_code ? v8_word(heap, stream, layout->stream_code) : stream;
	if (v8_read(heap, header->object - V8_OBJECT_TAG, buffer, cursor_left(&bytes)) ||
	    (layout->stream_code && header_member(&bytes, layout->code_stream, 8) != stream))
		return -ENOENT;
	header->data = header_member(&bytes, layout->code_data, 8);
	header->positions = header_member(&bytes, layout->code_positions, 8);
	header->kind = header_member(&bytes, layout->code_flags, 4) & KIND_MASK;
	header->size = header_member(&bytes, layout->code_size, 4);
	header->metadata_size = cursor_u32(&bytes);
	return bytes.failed || header->size > CODE_MAX_BYTES ? -ENOENT : 0;
}

static uint64_t fingerprint_of(const struct v8_code_header *header)
{
	return node_mix(node_mix(node_mix(header->object, header->data), header->positions),
			header->size);
}

bool v8_code_check(struct v8_code *code, const struct v8_heap *heap)
{
	uint64_t time_ns = now_ns();
	struct v8_code_header header;

	if (read_header(heap, code->start, &header) || fingerprint_of(&header) != code->fingerprint)
		return false;
	code->last_seen_ns = time_ns;
	return true;
}

/* A Map is aligned to a word and lies in user space, which few runs of instructions suggest. */
static bool may_be_map(uint64_t word)
{
	return word % 8 == V8_OBJECT_TAG && word >> 16 && !(word >> 48);
}

/* The start of the last instructions that begin at or before the address, or 0. */
static uint64_t find_start(const struct v8_code_query *query, struct v8_code_header *header)
{
	uint64_t stream_bytes = query->heap->layout->stream_bytes;
	uint64_t start = query->address - query->address % CODE_ALIGNMENT, loaded = UINT64_MAX;
	uint64_t words[SEARCH_CHUNK_BYTES / 8] = { 0 };

	for (; start >= stream_bytes && query->address - start < CODE_MAX_BYTES;
	     start -= CODE_ALIGNMENT) {
		uint64_t stream = start - stream_bytes;

		if (stream < loaded) {
			loaded = stream - stream % sizeof(words);
			if (v8_read(query->heap, loaded, words, sizeof(words)))
				return 0;
		}
		if (may_be_map(words[(stream - loaded) / 8]) &&
		    !read_header(query->heap, start, header))
			return start;
	}
	return 0;
}

static int read_baseline(const struct v8_code_query *query, const struct v8_code_header *header,
			 struct v8_code *code)
{
	const struct v8_heap *heap = query->heap;
	CLEANUP(byte_vec_free) byte_vec table = { 0 };
	CLEANUP(byte_vec_free) byte_vec instructions = { 0 };
	uint64_t bytecode = v8_bytecode_of(heap, header->object);

	if (!query->function || !bytecode || v8_bytecode_of(heap, query->shared) != bytecode ||
	    v8_function_key(heap, query->isolate_key, query->shared) != query->function->key)
		return -ENOENT;
	code->function = query->function;
	v8_function_read_positions(query->functions, heap, query->isolate_key, query->shared,
				   code->function);
	return v8_read_byte_array(heap, header->positions, &table)     ?:
		       v8_read_bytecode(heap, bytecode, &instructions) ?:
		       v8_positions_of_baseline(heap->layout, &table, &instructions,
						&code->function->positions, &code->positions);
}

static enum v8_code_kind kind_of(const struct v8_layout *layout, uint32_t kind)
{
	if (kind == layout->baseline_kind)
		return V8_CODE_BASELINE;
	if (kind == layout->baseline_kind + V8_MAGLEV_AFTER_BASELINE ||
	    kind == layout->baseline_kind + V8_TURBOFAN_AFTER_BASELINE)
		return V8_CODE_OPTIMISED;
	return kind == layout->regexp_kind ? V8_CODE_REGEXP : V8_CODE_OTHER;
}

static void insert(struct v8_codes *codes, struct v8_code *code)
{
	size_t rank = vec_rank(&codes->entries, start, code->start + code->size - 1);

	for (; rank; rank--) {
		struct v8_code *old = codes->entries.items[rank - 1].code;

		if (old->start + old->size <= code->start)
			break;
		codes->bytes -= bytes_of(old);
		free_code(old);
		vec_remove(&codes->entries, rank - 1);
	}
	vec_insert(&codes->entries, rank, (struct v8_code_entry){ code->start, code });
	codes->bytes += bytes_of(code);
}

struct v8_code *v8_code_read(struct v8_codes *codes, const struct v8_code_query *query)
{
	struct v8_code_header header;
	uint64_t start = find_start(query, &header);

	if (!start || query->address - start >= header.size)
		return NULL;
	CLEANUP(free_code_at) struct v8_code *code = xcalloc(1, sizeof(*code));

	*code = (struct v8_code){ .start = start,
				  .size = header.size,
				  .kind = kind_of(query->heap->layout, header.kind),
				  .fingerprint = fingerprint_of(&header),
				  .first_seen_ns = now_ns() };
	if ((code->kind == V8_CODE_BASELINE && read_baseline(query, &header, code)) ||
	    (code->kind == V8_CODE_OPTIMISED && v8_read_optimised(query, &header, code)) ||
	    !v8_code_check(code, query->heap))
		return NULL;
	insert(codes, code);
	return take(code);
}
