#include "runtime/go/table.h"

#include "elf/pages.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define NONE UINT32_MAX
#define DATA_MAX_BYTES (64 * MIB)
#define SERIES_WINDOW_BYTES 512
#define STEP_MAX_BYTES 10
/*
 * Indexes of words in runtime.moduledata. The place of gofunc, the function data, differs between
 * versions.
 */
#define MODULE_TEXT 22
#define MODULE_FIRST_DATA 38
#define MODULE_WORDS 46
/* PCDATA_InlTreeIndex and FUNCDATA_InlTree. */
#define INLINED_INDEXES 2
#define INLINED_CALLS 3
#define WITNESS_COUNT 16

struct go_table {
	struct pages file;
	bool is_1_18;
	uint8_t quantum; /* the unit in which lengths of code are given */
	size_t count;
	uint64_t module[MODULE_WORDS];
	/* Offsets in the file. */
	uint64_t names, units, file_names, series, functions, function_data;
	bool sought_function_data;
};

static uint32_t read_u32(struct go_table *table, uint64_t file_offset)
{
	struct cursor cursor = pages_read(&table->file, file_offset, 4);
	uint32_t value = cursor_u32(&cursor);

	return cursor.failed ? NONE : value;
}

static bool read_header(struct go_table *table, uint64_t elf_vaddr)
{
	uint64_t *parts[] = { &table->names, &table->units, &table->file_names, &table->series,
			      &table->functions };
	uint64_t offset;

	if (object_file_offset(table->file.object, elf_vaddr, &offset))
		return false;
	struct cursor header = pages_read(&table->file, offset, 72);
	uint32_t magic = cursor_u32(&header), sizes = cursor_u32(&header);

	table->is_1_18 = magic == MAGIC_1_18;
	table->quantum = sizes >> 16;
	table->count = cursor_u64(&header);
	cursor_skip(&header, 16); /* the number of files, and an address that is not always set */
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		*parts[i] = offset + cursor_u64(&header);
	/* Beside the quantum, the header must give pointers of eight bytes. */
	return (table->is_1_18 || magic == MAGIC_1_20) && (sizes & 0xff00ffff) == 0x08000000 &&
	       table->quantum && table->count < table->file.size / 8 &&
	       table->names - offset == table->module[1] - elf_vaddr;
}

/*
 * Finds runtime.firstmoduledata, which starts with pointers to the table's header and to the names
 * just after it.
 */
static bool find_module(struct go_table *table, const struct blob *data)
{
	for (struct cursor words = cursor_over(data->bytes, data->size); cursor_left(&words);
	     cursor_u64(&words)) {
		struct cursor module = words;
		uint64_t header = cursor_u64(&module), names = cursor_u64(&module);

		if (names - header < 72 || names - header > 128)
			continue;
		module = words;
		cursor_copy(&module, table->module, sizeof(table->module));
		if (read_header(table, header))
			return true;
	}
	return false;
}

/* lld leaves zeros where the dynamic linker will put addresses. */
static void relocate(const struct object *object, uint64_t elf_vaddr, struct blob *data)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	Elf64_Rela entry;

	object_read_section(object, object_section(object, ".rela.dyn"), &blob);
	for (struct cursor all = cursor_over(blob.bytes, blob.size); cursor_left(&all);) {
		cursor_copy(&all, &entry, sizeof(entry));
		uint64_t inside = entry.r_offset - elf_vaddr;

		if (!ELF64_R_SYM(entry.r_info) && inside < data->size && data->size - inside >= 8)
			memcpy(data->bytes + inside, &entry.r_addend, 8);
	}
}

struct go_table *go_table_open(const struct object *object)
{
	const struct section *section =
		object_section(object, ".go.module") ?: object_section(object, ".noptrdata");
	CLEANUP(blob_free) struct blob data = { 0 };

	if (!object->is_64_bit || !section || section->header.sh_size > DATA_MAX_BYTES ||
	    object_read_section(object, section, &data))
		return NULL;
	CLEANUP(go_table_close_at) struct go_table *table = xcalloc(1, sizeof(*table));

	table->file = pages_of_file(object, 0, UINT64_MAX);
	if (find_module(table, &data))
		return take(table);
	relocate(object, section->header.sh_addr, &data);
	return find_module(table, &data) ? take(table) : NULL;
}

void go_table_close(struct go_table *table)
{
	if (table)
		pages_free(&table->file);
	free(table);
}

size_t go_table_count(const struct go_table *table)
{
	return table->count;
}

/* The entry after the last has the end of all code. */
static uint64_t entry_vaddr(struct go_table *table, size_t index)
{
	return table->module[MODULE_TEXT] + read_u32(table, table->functions + 8 * index);
}

bool go_table_function(struct go_table *table, size_t index, struct go_function *function)
{
	uint64_t offset = table->functions + read_u32(table, table->functions + 8 * index + 4);
	struct cursor record = pages_read(&table->file, offset, 44);

	*function = (struct go_function){ .elf_vaddr = entry_vaddr(table, index) };
	cursor_skip(&record, 4);
	function->name = pages_string(&table->file, table->names + cursor_u32(&record));
	cursor_skip(&record, 8); /* the size of its arguments, and where defer returns to */
	function->frame_sizes = cursor_u32(&record);
	function->files = cursor_u32(&record);
	function->lines = cursor_u32(&record);
	uint64_t series_count = cursor_u32(&record);

	function->first_file = cursor_u32(&record);
	cursor_skip(&record, table->is_1_18 ? 1 : 5); /* its first line, and its special role */
	function->flags = cursor_u8(&record);
	cursor_skip(&record, 1);
	uint8_t data_count = cursor_u8(&record);

	offset += cursor_offset(&record);
	function->inlined_indexes =
		series_count > INLINED_INDEXES ? read_u32(table, offset + 4 * INLINED_INDEXES) : 0;
	function->inlined_calls =
		data_count > INLINED_CALLS ?
			read_u32(table, offset + 4 * (series_count + INLINED_CALLS)) :
			NONE;
	return !record.failed && *function->name;
}

/*
 * Reads a pc-value table, which gives a value for each stretch of a function. Returns -1 if it ends
 * before elf_vaddr. Either way, *end_vaddr is where the last stretch that was read ends.
 */
static int32_t read_series(struct go_table *table, const struct go_function *function,
			   uint32_t series, uint64_t elf_vaddr, uint64_t *end_vaddr)
{
	uint64_t offset = table->series + series;
	struct cursor window = cursor_over(NULL, 0);
	uint32_t value = NONE;

	for (*end_vaddr = function->elf_vaddr; series;) {
		if (cursor_left(&window) < STEP_MAX_BYTES) {
			offset += cursor_offset(&window);
			window = pages_read(&table->file, offset, SERIES_WINDOW_BYTES);
		}
		uint32_t zigzag = cursor_uleb(&window);

		if (!zigzag && *end_vaddr != function->elf_vaddr)
			break;
		uint32_t length = cursor_uleb(&window);

		if (!zigzag && !length)
			break;
		value += -(zigzag & 1) ^ zigzag >> 1;
		*end_vaddr += (uint64_t)length * table->quantum;
		if (elf_vaddr < *end_vaddr)
			return (int32_t)value;
	}
	return -1;
}

static int32_t value_at(struct go_table *table, const struct go_function *function, uint32_t series,
			uint64_t elf_vaddr)
{
	uint64_t end_vaddr;

	return read_series(table, function, series, elf_vaddr, &end_vaddr);
}

uint32_t go_function_size(struct go_table *table, const struct go_function *function)
{
	uint64_t end_vaddr;

	read_series(table, function, function->frame_sizes, UINT64_MAX, &end_vaddr);
	return end_vaddr - function->elf_vaddr;
}

int32_t go_function_frame_bytes(struct go_table *table, const struct go_function *function,
				uint64_t elf_vaddr)
{
	return value_at(table, function, function->frame_sizes, elf_vaddr);
}

bool go_table_find(struct go_table *table, uint64_t elf_vaddr, struct go_function *function)
{
	size_t low = 0, high = table->count + 1;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (entry_vaddr(table, middle) <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	return low && low <= table->count && go_table_function(table, low - 1, function) &&
	       go_function_frame_bytes(table, function, elf_vaddr) >= 0;
}

const char *go_function_file(struct go_table *table, const struct go_function *function,
			     uint64_t elf_vaddr)
{
	int32_t number = value_at(table, function, function->files, elf_vaddr);
	uint32_t name =
		number < 0 ? NONE :
			     read_u32(table,
				      table->units + 4 * ((uint64_t)function->first_file + number));

	return name == NONE ? NULL : pages_string(&table->file, table->file_names + name);
}

struct inlined_call {
	uint32_t name;
	uint64_t caller_vaddr; /* of an instruction that has the call's file and line */
};

static struct inlined_call read_call(struct go_table *table, const struct go_function *function,
				     uint64_t index)
{
	uint64_t offset = table->function_data + function->inlined_calls +
			  (table->is_1_18 ? 20 * index + 12 : 16 * index + 4);

	return (struct inlined_call){ read_u32(table, offset),
				      function->elf_vaddr + read_u32(table, offset + 4) };
}

static bool inlined_calls_make_sense(struct go_table *table)
{
	struct go_function function;
	int witnesses = 0;

	for (size_t i = 0; i < table->count && witnesses < WITNESS_COUNT; i++) {
		if (!go_table_function(table, i, &function) || function.inlined_calls == NONE)
			continue;
		struct inlined_call call = read_call(table, &function, 0);

		/* A name starts where another ends. */
		if (!call.name || call.name >= table->units - table->names ||
		    *pages_string(&table->file, table->names + call.name - 1) ||
		    call.caller_vaddr >= entry_vaddr(table, i + 1))
			return false;
		witnesses++;
	}
	return true;
}

static bool has_function_data(struct go_table *table)
{
	for (int word = MODULE_FIRST_DATA; word < MODULE_WORDS && !table->sought_function_data;
	     word++) {
		if (!object_file_offset(table->file.object, table->module[word],
					&table->function_data) &&
		    inlined_calls_make_sense(table))
			break;
		table->function_data = 0;
	}
	table->sought_function_data = true;
	return table->function_data;
}

void go_table_frames_at(struct go_table *table, uint64_t elf_vaddr, source_frame_vec *frames)
{
	struct go_function function;

	if (!go_table_find(table, elf_vaddr, &function))
		return;
	for (int depth = 0;; depth++) {
		int32_t index = value_at(table, &function, function.inlined_indexes, elf_vaddr);
		int32_t line = value_at(table, &function, function.lines, elf_vaddr);

		vec_push(frames, { .symbol = function.name,
				   .file = go_function_file(table, &function, elf_vaddr),
				   .line = MAX(line, 0) });
		if (index < 0 || depth == INLINED_MAX_DEPTH || !has_function_data(table))
			return;
		struct inlined_call call = read_call(table, &function, index);

		vec_last(frames)->symbol = pages_string(&table->file, table->names + call.name);
		elf_vaddr = call.caller_vaddr;
	}
}
