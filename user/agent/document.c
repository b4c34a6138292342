/* cJSON keeps no positions, so each item's line goes into its valueint, which we do not use. */
#include "agent/document.h"

#include <fcntl.h>
#include <stdarg.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"

#define DOCUMENT_MAX_BYTES MIB

struct position {
	const char *at;
	int line;
};

static void advance(struct position *position, size_t length)
{
	for (; length--; position->at++)
		position->line +=
			*position->at == '\n' || (*position->at == '\r' && position->at[1] != '\n');
}

/* Skips a string, a word or an opening bracket of valid JSON, and returns its line. */
static int pass_token(struct position *position)
{
	while (*position->at && ((uint8_t)*position->at <= ' ' || strchr(",:]}", *position->at)))
		advance(position, 1);
	const char *start = position->at, *end = start + 1;
	int line = position->line;

	if (*start == '"') {
		while (*end != '"')
			end += 1 + (*end == '\\');
		end++;
	} else if (!strchr("[{", *start)) {
		end = start + strcspn(start, " \t\r\n,]}");
	}
	advance(position, end - start);
	return line;
}

static void number_lines(cJSON *item, struct position *position)
{
	item->valueint = pass_token(position);
	if (item->string)
		pass_token(position);
	for (cJSON *child = item->child; child; child = child->next)
		number_lines(child, position);
}

static const char *guess_remedy(const char *text, const char *at)
{
	const char *before = at;

	while (before > text && (uint8_t)before[-1] <= ' ')
		before--;
	if (!*at)
		return "it ends too early; close each {, [ and \"";
	if (*at == '/' || *at == '#')
		return "JSON has no comments; take this one out";
	if (before > text && before[-1] == ',' && (*at == '}' || *at == ']'))
		return "take out the comma after the last item";
	if (*at == '\\')
		return "write a backslash as \\\\";
	if (*at == '"' && before > text && !strchr("{[,:", before[-1]))
		return "a comma or a colon is missing before this";
	return "this is not JSON; keys and strings take plain double quotes";
}

static int refuse_syntax(const char *path, const char *text, const char *at)
{
	struct position position = { text, 1 };
	const char *before = at - (at > text);

	while (before > text && (uint8_t)before[-1] <= ' ')
		before--;
	/* Where a key should start, cJSON points one byte further. */
	if (at > text && before > text && strchr("{,", before[-1]) && (uint8_t)at[-1] > ' ' &&
	    !strchr("\"[{,:", at[-1]))
		at--;
	advance(&position, at - text);
	log_info("%s:%d: %s", path, position.line, guess_remedy(text, at));
	AUTO_FREE char *plain = xstrdup(text);

	for (char *mark = plain; (mark = strchr(mark, '\r'));)
		*mark = '\n';
	log_caret(plain, at - text);
	return -EINVAL;
}

/* Takes ownership of bytes. */
static int document_parse(const char *path, char *bytes, size_t size, struct document *document)
{
	const char *problem = text_to_utf8(&bytes, &size);
	AUTO_FREE char *text = bytes;
	const char *end = text;

	*document = (struct document){ .path = path };
	if (problem)
		return log_error(-EINVAL, "cannot read %s: %s", path, problem);
	if (strlen(text) != size)
		return log_error(-EINVAL, "%s has zero bytes, as UTF-16 does; save it as UTF-8",
				 path);
	if (!text[strspn(text, " \t\r\n")])
		return log_error(-EINVAL, "%s is empty; the least that it can hold is {}", path);
	document->root = cJSON_ParseWithOpts(text, &end, true);
	if (!document->root)
		return refuse_syntax(path, text, end);
	number_lines(document->root, &(struct position){ text, 1 });
	return 0;
}

int document_read(const char *path, struct document *document)
{
	AUTO_CLOSE int fd = fs_open(O_RDONLY, "%s", path);
	char *text = NULL;
	size_t size = 0;
	int error = fd < 0 ? fd : fs_read_all(fd, DOCUMENT_MAX_BYTES, &text, &size);

	if (error)
		return log_error(error, "cannot read %s: %s; name a JSON file of at most 1 MB",
				 path, strerror(-error));
	return document_parse(path, text, size, document);
}

void document_free(struct document *document)
{
	cJSON_Delete(take(document->root));
}

/* Appends the keys that lead from `from` to item, as in jobs[2].select.name, last first. */
static bool trace_keys(const cJSON *from, const cJSON *item, char **keys)
{
	size_t index = 0;

	for (const cJSON *child = from->child; child; child = child->next, index++) {
		if (child != item && !trace_keys(child, item, keys))
			continue;
		AUTO_FREE char *rest = *keys;

		*keys = child->string ? xasprintf(".%s%s", child->string, rest ?: "") :
					xasprintf("[%zu]%s", index, rest ?: "");
		return true;
	}
	return false;
}

void document_fail(struct document *document, const cJSON *item, const char *format, ...)
{
	AUTO_FREE char *keys = NULL;
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	trace_keys(document->root, item, &keys);
	log_info("%s:%d: %s%s%s", document->path, item->valueint, keys ? keys + (*keys == '.') : "",
		 keys ? ": " : "", text);
	document->has_failed = true;
}

static int find_word(const char *const *words, const char *word)
{
	for (int i = 0; words[i]; i++)
		if (streq(words[i], word))
			return i;
	return -1;
}

static void refuse_word(struct document *document, const cJSON *item, const char *what,
			const char *typed, const char *const *known)
{
	struct suggestion suggestion = { .typed = typed };
	char list[512] = "";

	for (const char *const *word = known; *word; word++) {
		suggestion_offer(&suggestion, *word);
		snprintf(list + strlen(list), sizeof(list) - strlen(list), "%s%s",
			 word == known ? "" :
			 word[1]       ? ", " :
					 " or ",
			 *word);
	}
	if (suggestion.best)
		document_fail(document, item, "unknown %s; did you mean \"%s\"?", what,
			      suggestion.best);
	else
		document_fail(document, item, "unknown %s; here it can be %s", what, list);
}

bool document_object(struct document *document, const cJSON *item, const char *const *known)
{
	if (!cJSON_IsObject(item)) {
		if (item)
			document_fail(document, item, "this takes an object, in { and }");
		return false;
	}
	for (const cJSON *member = item->child; member; member = member->next) {
		const cJSON *first = cJSON_GetObjectItemCaseSensitive(item, member->string);

		if (known && find_word(known, member->string) < 0)
			refuse_word(document, member, "key", member->string, known);
		else if (first != member)
			document_fail(document, member, "line %d has this key too; keep only one",
				      first->valueint);
	}
	return true;
}

const cJSON *document_member(const cJSON *object, const char *key)
{
	const cJSON *member =
		cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;

	return cJSON_IsNull(member) ? NULL : member;
}

const char *document_string(struct document *document, const cJSON *item, const char *otherwise)
{
	if (cJSON_IsString(item) && *item->valuestring)
		return item->valuestring;
	if (item)
		document_fail(document, item, "this takes a string that is not empty, in quotes");
	return otherwise;
}

bool document_flag(struct document *document, const cJSON *item, bool otherwise)
{
	if (cJSON_IsBool(item))
		return cJSON_IsTrue(item);
	if (item)
		document_fail(document, item, "this takes true or false, without quotes");
	return otherwise;
}

uint64_t document_number(struct document *document, const cJSON *item, uint64_t min, uint64_t max,
			 uint64_t otherwise)
{
	double value = cJSON_IsNumber(item) ? item->valuedouble : -1;

	if (value >= (double)min && value <= (double)max && value == (double)(uint64_t)value)
		return (uint64_t)value;
	if (item)
		document_fail(document, item,
			      "this takes a whole number from %lu to %lu, without quotes", min,
			      max);
	return otherwise;
}

uint64_t document_duration(struct document *document, const cJSON *item, uint64_t min_ns,
			   uint64_t max_ns, uint64_t otherwise)
{
	AUTO_FREE char *seconds = cJSON_IsNumber(item) ? xasprintf("%f", item->valuedouble) : NULL;
	const char *text = seconds ?: cJSON_GetStringValue(item);
	uint64_t ns;

	if (text && !parse_duration(text, &ns) && ns >= min_ns && ns <= max_ns)
		return ns;
	if (item)
		document_fail(document, item,
			      "this takes a duration from %s to %s, such as \"10s\" or \"2m\"",
			      format_duration(min_ns).text, format_duration(max_ns).text);
	return otherwise;
}

int document_choice(struct document *document, const cJSON *item, const char *const *choices,
		    int otherwise)
{
	const char *typed = document_string(document, item, NULL);
	int index = typed ? find_word(choices, typed) : -1;

	if (typed && index < 0)
		refuse_word(document, item, "value", typed, choices);
	return index < 0 ? otherwise : index;
}
