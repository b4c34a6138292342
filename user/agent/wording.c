#include "agent/wording.h"

#include <ctype.h>

#include "agent/job_options.h"
#include "base/bytes.h"

#define WORD_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

/* The keys that jobs of any type have, and whose flags are in no source's table. */
static const struct source_option shared_options[] = {
	{ "where", .type = OPTION_WORDS },
	{ "by", .type = OPTION_WORDS },
	{ "hist", .type = OPTION_WORDS },
	{ "stack", .type = OPTION_FLAG },
	{ 0 },
};

static bool is_word(const char *text, size_t length, const char *word)
{
	return strlen(word) == length && !strncmp(text, word, length);
}

static const struct source_option *find_option(const struct source_option *table, const char *flag,
					       size_t length)
{
	each_source_option(table, option)
		if (flag[1] == '-' ? is_word(flag + 2, length - 2, option->name) :
				     length == 2 && flag[1] == option->letter)
			return option;
	return NULL;
}

/* The length of the option's value at the start of text, or 0 if the sentence goes on without. */
static int value_length(const struct source_option *option, const char *text)
{
	size_t length = strspn(text, WORD_BYTES);

	for (size_t i = 0; option->choice && option->choice(i); i++)
		if (is_word(text, length, option->choice(i)))
			return (int)length;
	if (option->choice || !isdigit((uint8_t)*text))
		return 0;
	if (text[length] == '.' && isdigit((uint8_t)text[length + 1]))
		length += 1 + strspn(text + length + 1, WORD_BYTES);
	return (int)length;
}

/* rest follows the flag. Returns what follows its value too. */
static const char *put_key(byte_vec *out, const struct source_option *option, const char *rest)
{
	AUTO_FREE char *key = job_option_key(option), *text = NULL;
	int length = *rest == ' ' ? value_length(option, rest + 1) : 0;

	if (option->type == OPTION_FLAG) {
		text = xasprintf("\"%s\": true", key);
	} else if (length) {
		const char *quote = strspn(rest + 1, "0123456789.") >= (size_t)length ? "" : "\"";

		text = xasprintf("\"%s\": %s%.*s%s", key, quote, length, rest + 1, quote);
		rest += 1 + length;
	} else {
		text = xasprintf("\"%s\"", key);
	}
	bytes_put(out, text, strlen(text));
	return rest;
}

static bool starts_command(const char *text)
{
	const char *rest = after_prefix(text, "tracer ");

	for (size_t i = 0; rest && source_types[i]; i++)
		if (is_word(rest, strspn(rest, WORD_BYTES), source_types[i]->name))
			return true;
	return rest && (*rest == '-' || after_prefix(rest, "list "));
}

/* Of "pid 42 (server --mode fast)", in which the target's own words must stay as they are. */
static size_t process_length(const char *text)
{
	const char *rest = after_prefix(text, "pid ");

	rest = rest ? after_prefix(rest + strspn(rest, "0123456789"), " (") : NULL;
	return rest ? (size_t)(rest - text) + strcspn(rest, ")") : 0;
}

/* Advice may be for a job of another type, as when a job of locks suggests a wall profile. */
static const struct source_option *option_of_flag(const char *flag, size_t length,
						  const struct source_type *type)
{
	const struct source_option *option =
		find_option(type ? type->options : NULL, flag, length) ?:
			find_option(shared_options, flag, length);

	for (size_t i = 0; !option && flag[1] == '-' && source_types[i]; i++)
		option = find_option(source_types[i]->options, flag, length);
	return option;
}

char *wording_for_job(const char *advice, const struct source_type *type)
{
	byte_vec out = { 0 };

	for (const char *at = advice; *at;) {
		size_t length = starts_command(at) ? strcspn(at, ";`") :
				process_length(at) ?:
						     strspn(at, WORD_BYTES);
		bool is_flag = *at == '-' && length > 1 && (at == advice || strchr(" (`", at[-1]));
		const struct source_option *option =
			is_flag ? option_of_flag(at, length, type) : NULL;

		if (option) {
			at = put_key(&out, option, at + length);
		} else {
			bytes_put(&out, at, MAX(length, 1));
			at += MAX(length, 1);
		}
	}
	vec_push(&out, '\0');
	return (char *)out.items;
}

static bool adapt(struct report *report, uint32_t *note, const struct source_type *type)
{
	AUTO_FREE char *text = wording_for_job(report_string(report, *note), type);
	uint32_t before = *note;

	*note = report_add_string(report, text);
	return *note != before;
}

void wording_adapt_notes(struct report *report, const struct source_type *type)
{
	bool has_keys = adapt(report, &report->labels.lead, type);

	vec_each(&report->notes, note)
		has_keys |= adapt(report, note, type);
	if (has_keys)
		report_add_note(report, "keys in quotes belong to a job in the agent's --config "
					"file, which SIGHUP makes it read again");
}

/* The length of "--FLAG" or "--FLAG N" at the start of text, if " shows " follows; or else 0. */
static size_t hint_length(const char *text)
{
	size_t length = strspn(text, WORD_BYTES);

	if (text[length] == ' ' && isdigit((uint8_t)text[length + 1]))
		length += 1 + strspn(text + length + 1, "0123456789");
	return after_prefix(text + length, " shows ") ? length : 0;
}

static char *adapt_hint(const char *hint)
{
	const char *rows = after_prefix(hint, "--rows");

	if (!rows)
		return wording_for_job(hint, NULL);
	return xasprintf("/report's &rows=%s", *rows ? rows + 1 : "N");
}

char *wording_for_text(const char *text)
{
	byte_vec out = { 0 };

	for (const char *flag; (flag = strstr(text, "--"));) {
		size_t length = hint_length(flag);
		AUTO_FREE char *hint = xstrndup(flag, length ?: strspn(flag, WORD_BYTES));
		AUTO_FREE char *adapted = length ? adapt_hint(hint) : xstrdup(hint);

		bytes_put(&out, text, flag - text);
		bytes_put(&out, adapted, strlen(adapted));
		text = flag + strlen(hint);
	}
	bytes_put(&out, text, strlen(text) + 1);
	return (char *)out.items;
}

void wording_write_text(const struct report *report, const struct output_style *style, FILE *out)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&text, &size);

	if (!memory)
		return;
	output_text.write(report, style, memory);
	fclose(memory);
	AUTO_FREE char *adapted = wording_for_text(text);

	/* For a spool, one write is one message, which it keeps or drops whole. */
	fwrite(adapted, 1, strlen(adapted), out);
}
