#include "jit/jitdump.h"

#define MAGIC 0x4a695444
#define HEADER_BYTES 40
#define RECORD_HEADER_BYTES 16
#define FLAG_OWN_CLOCK 1
/*
 * What V8 puts in the header's padding. It is the only sign of which convention its lines follow.
 */
#define SHIFTED_LINES_MARK 0xdeadbeef
/*
 * perf inject wraps each function in an ELF file, and some writers add the size of that file's
 * header to their line addresses.
 */
#define PERF_HEADER_BYTES 0x40
#define FILES_MAX_BYTES (64 * MIB)
/* Of a larger record we read only the start, which has the name. */
#define RECORD_MAX_BYTES (TAIL_CHUNK_BYTES / 2)

enum {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES,
	RECORD_CLOSE,
	RECORD_RULES
};

void jitdump_free(struct jitdump *dump)
{
	interner_free(&dump->files);
	vec_free(&dump->lines);
}

static void read_lines(struct jitdump *dump, struct cursor *record)
{
	const char *file = NULL;

	dump->lines.count = 0;
	dump->lines_address = cursor_u64(record);
	for (uint64_t left = cursor_u64(record); left-- && dump->files.bytes < FILES_MAX_BYTES;) {
		uint64_t address = cursor_u64(record);
		uint32_t line = cursor_u32(record);

		cursor_u32(record); /* a column */
		const char *name = cursor_string(record);

		if (record->failed)
			return;
		/* The name 0xff means the same file as in the entry before. */
		if (!streq(name, "\xff") && !(file && streq(name, file)))
			file = intern_bytes(&dump->files, intern(&dump->files, name, strlen(name)));
		vec_push(&dump->lines, { address, { 0, line, file } });
	}
}

static void read_rules(struct jitdump *dump, struct cursor *record)
{
	uint64_t size = cursor_u64(record), header_size = cursor_u64(record);

	cursor_u64(record); /* how much of it is mapped */
	dump->rules = (struct jit_rules){ 0 };
	if (header_size >= size || size > cursor_left(record))
		return;
	/* By the specification .eh_frame_hdr, which starts with 1, is first; V8 puts it last. */
	if (*record->at == 1)
		cursor_skip(record, header_size);
	uint8_t *bytes = jit_index_allocate(dump->index, size - header_size);

	if (bytes) {
		cursor_copy(record, bytes, size - header_size);
		dump->rules = (struct jit_rules){ bytes, size - header_size, 0 };
	}
}

static int compare_lines(const void *left, const void *right)
{
	const struct jit_line *a = left, *b = right;

	return ORDER(a->offset, b->offset);
}

static void place_lines(struct jitdump *dump, uint64_t start, struct jit_details *details)
{
	size_t count = dump->lines_address == start ? dump->lines.count : 0;
	struct jit_line *lines =
		count ? jit_index_allocate(dump->index, count * sizeof(*lines)) : NULL;

	if (!lines)
		return;
	/*
	 * V8 always adds the header's size. LLVM's first line is for the first instruction, which
	 * shows whether it does.
	 */
	if (dump->shifts_lines || dump->lines.items[0].address == start + PERF_HEADER_BYTES)
		start += PERF_HEADER_BYTES;
	for (size_t i = 0; i < count; i++) {
		lines[i] = dump->lines.items[i].line;
		lines[i].offset = MIN(dump->lines.items[i].address - start, UINT32_MAX);
	}
	details->lines.items = lines;
	details->lines.count = count;
	vec_sort(&details->lines, compare_lines);
}

static bool load(struct jitdump *dump, struct cursor *record, uint64_t time_ns)
{
	cursor_skip(record, 16); /* the pid, the tid, and the address once more */
	uint64_t start = cursor_u64(record), size = cursor_u64(record);

	cursor_u64(record); /* code_index */
	const char *name = cursor_string(record);
	struct jit_code *code = *name ? jit_index_new_code(dump->index, name, strlen(name)) : NULL;

	if (code && (dump->lines.count || dump->rules.size) &&
	    (code->details = jit_index_allocate(dump->index, sizeof(*code->details)))) {
		/* The rules are written as if they followed the code. */
		dump->rules.vaddr = (size + 7) & ~7ULL;
		*code->details = (struct jit_details){ .rules = dump->rules };
		place_lines(dump, start, code->details);
	}
	dump->lines.count = 0;
	dump->rules = (struct jit_rules){ 0 };
	return code && jit_index_add(dump->index, code, start, size, time_ns);
}

static bool move(struct jitdump *dump, struct cursor *record, uint64_t time_ns)
{
	cursor_skip(record, 16);
	uint64_t from = cursor_u64(record), to = cursor_u64(record), size = cursor_u64(record);
	struct jit_spot spot = jit_index_find(dump->index, from, UINT64_MAX);

	return spot.code && jit_index_add(dump->index, spot.code, to, size, time_ns);
}

static void read_record(struct jitdump *dump, struct cursor record, uint64_t since_ns)
{
	uint32_t kind = cursor_u32(&record);

	cursor_u32(&record);
	uint64_t time_ns = cursor_u64(&record);

	/* In a time namespace, or on another clock, it can seem to come from the future. */
	if (dump->has_own_clock || time_ns > now_ns())
		time_ns = since_ns;
	if (kind == RECORD_LOAD)
		dump->bad_records += !load(dump, &record, time_ns);
	else if (kind == RECORD_MOVE)
		dump->bad_records += !move(dump, &record, time_ns);
	else if (kind == RECORD_LINES)
		read_lines(dump, &record);
	else if (kind == RECORD_RULES)
		read_rules(dump, &record);
}

static size_t read_header(struct jitdump *dump, struct cursor header)
{
	uint32_t magic = cursor_u32(&header);

	cursor_u32(&header); /* the version */
	uint32_t size = cursor_u32(&header);

	cursor_u32(&header); /* the machine */
	dump->shifts_lines = cursor_u32(&header) == SHIFTED_LINES_MARK;
	cursor_skip(&header, 12); /* the pid and the time */
	dump->has_own_clock = cursor_u64(&header) & FLAG_OWN_CLOCK;
	dump->is_sound = magic == MAGIC && size >= HEADER_BYTES;
	dump->bad_records += !dump->is_sound;
	return size;
}

size_t jitdump_feed(struct jitdump *dump, const struct tail_chunk *chunk, uint64_t since_ns)
{
	size_t used = 0;

	if (chunk->starts_file && chunk->size < HEADER_BYTES)
		return 0;
	if (chunk->starts_file)
		used = read_header(dump, cursor_over(chunk->bytes, chunk->size));
	while (dump->is_sound && used + RECORD_HEADER_BYTES <= chunk->size) {
		struct cursor rest = cursor_over(chunk->bytes + used, chunk->size - used),
			      sizes = rest;
		uint32_t size = cursor_u64(&sizes) >> 32;

		/* After a record with an impossible size, we cannot find the next one. */
		if (size < RECORD_HEADER_BYTES) {
			dump->is_sound = false;
			dump->bad_records++;
		} else if (MIN(size, RECORD_MAX_BYTES) > cursor_left(&rest)) {
			break;
		} else {
			read_record(dump, cursor_split(&rest, MIN(size, RECORD_MAX_BYTES)),
				    since_ns);
			used += size;
		}
	}
	/*
	 * For a damaged file, we skip past the end of any real one, so that nothing more is read.
	 */
	return dump->is_sound ? used : SIZE_MAX / 2;
}
