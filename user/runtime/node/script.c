/*
 * V8 counts a script's lines only when it first needs one, as for a stack trace. So we count them
 * in the source, which is always in memory. The file on disk may have changed, or may never have
 * existed.
 */
#include "runtime/node/script.h"

#include <ctype.h>

/* Reading this much holds up the collector's thread for about a tenth of a second. */
#define SOURCE_MAX_LENGTH (64 * MIB)
#define SOURCE_MAX_LINES (2 * MIB)
/* A collection spoils a reading when it mends the script's pointers, which it does only once. */
#define READ_ATTEMPTS 2
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

struct line_counting {
	u32_vec *starts;
	uint32_t offset;
	uint16_t previous;
};

static void count_lines(void *context, const uint16_t *units, size_t count)
{
	struct line_counting *counting = context;

	for (size_t i = 0; i < count; i++) {
		uint16_t unit = units[i], previous = i ? units[i - 1] : counting->previous;

		if (unit != '\n' && unit != '\r' && unit != LINE_SEPARATOR &&
		    unit != PARAGRAPH_SEPARATOR)
			continue;
		if (unit == '\n' && previous == '\r')
			++*vec_last(counting->starts);
		else if (counting->starts->count <= SOURCE_MAX_LINES)
			vec_push(counting->starts, counting->offset + (uint32_t)i + 1);
	}
	counting->offset += count;
	counting->previous = units[count - 1];
}

void v8_script_name_tidy(char *name)
{
	const char *from = after_prefix(name, "file://");

	if (!from || *from != '/')
		return;
	for (; *from; name++) {
		bool is_escape = from[0] == '%' && isxdigit((uint8_t)from[1]) &&
				 isxdigit((uint8_t)from[2]) && (from[1] != '0' || from[2] != '0');

		*name = is_escape ? (char)strtol((char[]){ from[1], from[2], '\0' }, NULL, 16) :
				    *from;
		from += is_escape ? 3 : 1;
	}
	*name = '\0';
}

/* As in a stack trace, the name in a "//# sourceURL=" comment comes first. */
static int read_script_name(const struct v8_heap *heap, uint64_t url, uint64_t given, char **name)
{
	int error = v8_read_name(heap, url, name);

	if (error && error != -EAGAIN)
		error = v8_read_name(heap, given, name);
	*name = *name ?: xstrdup("");
	v8_script_name_tidy(*name);
	return error;
}

static int read_line_starts(const struct v8_heap *heap, uint64_t source, u32_vec *starts)
{
	vec_push(starts, 0);
	int error = v8_visit_string(heap, source, SOURCE_MAX_LENGTH, count_lines,
				    &(struct line_counting){ .starts = starts });

	if (error || starts->count > SOURCE_MAX_LINES)
		vec_free(starts);
	return error;
}

/* A name or lines that can never be read are left out. Fails if the collector has interfered. */
static int try_to_read(const struct v8_heap *heap, uint64_t object, struct v8_script *script)
{
	const struct v8_reader_layout *layout = &heap->layout->reader;
	uint64_t source = v8_word(heap, object, V8_SCRIPT_SOURCE);
	uint64_t url = v8_word(heap, object, layout->script_url);
	uint64_t name = v8_word(heap, object, V8_SCRIPT_NAME);

	*script = (struct v8_script){
		.line_offset = v8_smi(v8_word(heap, object, V8_SCRIPT_LINE_OFFSET)),
		.column_offset = v8_smi(v8_word(heap, object, V8_SCRIPT_COLUMN_OFFSET)),
		.is_wasm = v8_smi(v8_word(heap, object, V8_SCRIPT_KIND)) == V8_SCRIPT_OF_WASM,
	};
	if (read_script_name(heap, url, name, &script->name) != -EAGAIN &&
	    (script->is_wasm || read_line_starts(heap, source, &script->line_starts) != -EAGAIN) &&
	    v8_word(heap, object, V8_SCRIPT_SOURCE) == source &&
	    v8_word(heap, object, layout->script_url) == url &&
	    v8_word(heap, object, V8_SCRIPT_NAME) == name &&
	    v8_type(heap, object) == layout->script_type)
		return 0;
	v8_script_free(script);
	return -EAGAIN;
}

int v8_script_read(const struct v8_heap *heap, uint64_t object, struct v8_script *script)
{
	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++)
		if (!try_to_read(heap, object, script))
			return 0;
	return -EAGAIN;
}

void v8_script_free(struct v8_script *script)
{
	free(take(script->name));
	vec_free(&script->line_starts);
}

struct v8_place v8_script_place(const struct v8_script *script, int32_t source_offset)
{
	const u32_vec *starts = &script->line_starts;
	size_t low = 0, high = starts->count;

	if (!high || source_offset < 0)
		return (struct v8_place){ 0 };
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		*(starts->items[middle] <= (uint32_t)source_offset ? &low : &high) = middle;
	}
	int64_t line = (int64_t)low + 1 + script->line_offset;
	int64_t column =
		source_offset - (int64_t)starts->items[low] + 1 + (low ? 0 : script->column_offset);

	return (struct v8_place){ MAX(line, 1), MAX(column, 1) };
}
