#include "runtime/codes.h"

#include "proc/memory.h"

#define TABLE_MAX_BYTES (32 * MIB)

static void table_free(struct code_table *table)
{
	vec_each(&table->codes, code) {
		free(code->name);
		free(code->file);
		vec_free(&code->lines);
		vec_free(&code->line_index);
	}
	vec_free(&table->codes);
	interner_free(&table->keys);
	*table = (struct code_table){ 0 };
}

void codes_free(struct codes *codes)
{
	table_free(&codes->current);
	table_free(&codes->earlier);
}

static void put_utf8(byte_vec *out, uint32_t point)
{
	/* These surrogates stand for bytes of a path that could not be decoded (PEP 383). */
	if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
		vec_push(out, (uint8_t)point);
		return;
	}
	int more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;

	vec_push(out, (uint8_t)(0xff80 >> more | (point >> 6 * more & 0x1f)));
	while (more--)
		vec_push(out, (uint8_t)(0x80 | (point >> 6 * more & 0x3f)));
}

/* In UTF-16, a character above U+FFFF takes two units, from these two ranges. */
static uint32_t read_character(struct cursor *characters, uint32_t unit)
{
	uint32_t first = cursor_unsigned(characters, unit);
	struct cursor rest = *characters;
	uint32_t high = first - 0xd800, low = cursor_unsigned(&rest, unit) - 0xdc00;

	if (unit != 2 || high >= 0x400 || low >= 0x400)
		return first;
	*characters = rest;
	return 0x10000 + (high << 10 | low);
}

char *script_text(const byte_vec *bytes, uint32_t unit)
{
	struct cursor characters = cursor_over(bytes->items, bytes->count);
	byte_vec text = { 0 };

	if (!unit)
		bytes_put(&text, bytes->items, bytes->count);
	while (unit && unit <= 4 && cursor_left(&characters))
		put_utf8(&text, read_character(&characters, unit));
	vec_push(&text, '\0');
	return (char *)text.items;
}

static byte_vec read_part(const struct code_description *description, enum code_part index,
			  pid_t tid, struct cursor *record)
{
	const struct code_span *part = &description->parts[index];
	struct cursor sent = cursor_split(record, part->size);
	byte_vec bytes = { 0 };

	bytes_put(&bytes, sent.start, cursor_left(&sent));
	if ((description->unread >> index & 1) &&
	    memory_read(tid, part->address, bytes.items, bytes.count))
		bytes.count = 0;
	return bytes;
}

void codes_add(struct codes *codes, const struct runtime_reader *reader, pid_t tid,
	       struct cursor *record)
{
	struct code_table *table = &codes->current;
	struct code_description description;
	byte_vec parts[PART_COUNT];
	char *texts[PART_LINES];

	cursor_copy(record, &description, sizeof(description));
	if (intern(&table->keys, &description.key, sizeof(description.key)) < table->codes.count)
		return;
	table->bytes += cursor_left(record);
	for (int i = 0; i < PART_COUNT; i++)
		parts[i] = read_part(&description, i, tid, record);
	for (int i = 0; i < PART_LINES; i++) {
		texts[i] = script_text(&parts[i], description.parts[i].unit);
		vec_free(&parts[i]);
	}
	char *name = reader->qualify ? reader->qualify(texts[PART_NAME], texts[PART_OWNER],
						       texts[PART_FILE], &description) :
				       xstrdup(texts[PART_NAME]);

	vec_push(&table->codes, { name, texts[PART_FILE], parts[PART_LINES], parts[PART_LINE_INDEX],
				  description.parts[PART_LINES].size && !parts[PART_LINES].count ?
					  0 :
					  description.first_line });
	free(texts[PART_NAME]);
	free(texts[PART_OWNER]);
}

static const struct script_code *find_in(const struct code_table *table, uint64_t key)
{
	uint32_t id = intern_find(&table->keys, &key, sizeof(key));

	return id < table->codes.count ? &table->codes.items[id] : NULL;
}

const struct script_code *codes_find(const struct codes *codes, uint64_t key)
{
	return find_in(&codes->current, key) ?: find_in(&codes->earlier, key);
}

bool codes_make_room(struct codes *codes)
{
	if (codes->current.codes.count < SCRIPT_CODES_MAX_COUNT &&
	    codes->current.bytes < TABLE_MAX_BYTES)
		return false;
	table_free(&codes->earlier);
	codes->earlier = codes->current;
	codes->current = (struct code_table){ 0 };
	return true;
}
