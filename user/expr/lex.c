#include "expr/lex.h"

#include <ctype.h>
#include <stdarg.h>

#include "base/errno_names.h"
#include "base/parse.h"
#include "base/text.h"
#include "expr/tree.h"

static const char *const input_names[INPUT_COUNT] = {
	"arg0",
	"arg1",
	"arg2",
	"arg3",
	"arg4",
	"arg5",
	"arg6",
	"arg7",
	"arg8",
	"arg9",
	"arg10",
	"arg11",
	[INPUT_RETVAL] = "retval",
	[INPUT_DURATION] = "duration",
	[INPUT_ERRNO] = "errno",
	[INPUT_FILE] = "file",
	[INPUT_PEER] = "peer",
	[INPUT_STATE] = "state",
	[INPUT_PID] = "pid",
	[INPUT_TID] = "tid",
	[INPUT_CPU] = "cpu",
	[INPUT_COMM] = "comm",
	[INPUT_PROBE] = "probe",
	[INPUT_CONTAINER] = "container",
	[INPUT_RANK] = "rank",
	[INPUT_CMDLINE] = "cmdline",
};

void *expr_fail(struct expr_parser *parser, size_t at, const char *format, ...)
{
	va_list args;

	if (*parser->error)
		return NULL;
	va_start(args, format);
	vsnprintf(parser->error, sizeof(parser->error), format, args);
	va_end(args);
	parser->error_at = at;
	return NULL;
}

char expr_peek(struct expr_parser *parser)
{
	for (;;) {
		const char *text = parser->source + parser->at;
		const char *comment_end = after_prefix(text, "/*") ? strstr(text + 2, "*/") : NULL;

		if (isspace((uint8_t)*text))
			parser->at++;
		else if (after_prefix(text, "//"))
			parser->at += strcspn(text, "\n");
		else if (comment_end)
			parser->at += comment_end + 2 - text;
		else
			return *text;
	}
}

bool expr_accept(struct expr_parser *parser, const char *token)
{
	expr_peek(parser);
	if (!after_prefix(parser->source + parser->at, token))
		return false;
	parser->at += strlen(token);
	return true;
}

size_t expr_word_length(struct expr_parser *parser)
{
	size_t length = 0;

	if (isdigit((uint8_t)expr_peek(parser)))
		return 0;
	for (const char *text = parser->source + parser->at;
	     isalnum((uint8_t)text[length]) || text[length] == '_';)
		length++;
	return length;
}

char *expr_text_since(const struct expr_parser *parser, size_t start)
{
	size_t end = parser->at;

	while (start < end && isspace((uint8_t)parser->source[start]))
		start++;
	while (end > start && isspace((uint8_t)parser->source[end - 1]))
		end--;
	return xstrndup(parser->source + start, end - start);
}

bool expr_keyword(struct expr_parser *parser, const char *word)
{
	return expr_word_length(parser) == strlen(word) && expr_accept(parser, word);
}

struct expr *lex_number(struct expr_parser *parser)
{
	size_t start = parser->at, length = 0;
	const char *text = parser->source + start;
	char *end;

	while (isalnum((uint8_t)text[length]) || text[length] == '.')
		length++;
	AUTO_FREE char *word = xstrndup(text, length);

	parser->at += length;
	errno = 0;
	uint64_t value = strtoull(word, &end, 0);
	bool is_too_large = errno == ERANGE,
	     is_unsigned = strpbrk(end, "uU") && !has_suffix(word, "s");

	if (has_suffix(word, "s")) {
		int error = parse_duration(word, &value);

		is_too_large = error == -ERANGE && value;
		if (error == -EINVAL)
			return expr_fail(parser, start,
					 "%s is not a number; the units are ns, us, ms and s",
					 word);
	} else if (end[strspn(end, "uUlL")]) {
		return expr_fail(
			parser, start,
			"%s is not a whole number; write 42, 0x2a, or a time such as 1.5ms", word);
	}
	if (is_too_large)
		return expr_fail(parser, start, "%s does not fit in 64 bits", word);
	struct expr *number = expr_number((int64_t)value);

	if (is_unsigned || value > INT64_MAX)
		number->detail = 8;
	return number;
}

static int lex_escape(struct expr_parser *parser)
{
	static const char letters[] = "ntre\\\"'", meanings[] = "\n\t\r\033\\\"'";
	const char *text = parser->source + parser->at;
	const char *letter = *text ? strchr(letters, *text) : NULL;

	if (letter) {
		parser->at++;
		return meanings[letter - letters];
	}
	if (text[0] != 'x' || !isxdigit((uint8_t)text[1]) || !isxdigit((uint8_t)text[2]))
		return 0;
	parser->at += 3;
	return (int)strtol((char[]){ text[1], text[2], '\0' }, NULL, 16);
}

struct expr *lex_string(struct expr_parser *parser)
{
	size_t start = parser->at++, length = 0;
	AUTO_FREE char *text = xcalloc(strlen(parser->source), 1);

	while (parser->source[parser->at] != parser->source[start]) {
		size_t at = parser->at;
		int byte = (uint8_t)parser->source[at];

		if (!byte)
			return expr_fail(parser, start, "this string has no closing quote");
		parser->at++;
		if (byte == '\\' && !(byte = lex_escape(parser)))
			return expr_fail(parser, at,
					 "unknown escape; use \\n, \\t, \\r, \\\\, \\\" or \\xNN");
		text[length++] = (char)byte;
	}
	parser->at++;
	return expr_node((struct expr){ .code = STEP_LITERAL,
					.literal = xstrdup(text),
					.length = length,
					.is_string = true });
}

struct expr *lex_variable(struct expr_parser *parser)
{
	size_t length = expr_word_length(parser), start = parser->at;
	AUTO_FREE char *word = xstrndup(parser->source + start, length);
	struct suggestion suggestion = { .typed = word };

	parser->at += length;
	for (int input = 0; input < INPUT_COUNT; input++) {
		bool is_available = parser->inputs & INPUT_BIT(input);

		if (!input_names[input])
			continue;
		if (streq(word, input_names[input]))
			return is_available ? expr_input(input) :
					      expr_fail(parser, start, "%s has no %s",
							parser->source_name, word);
		if (is_available)
			suggestion_offer(&suggestion, input_names[input]);
	}
	if (errno_named(word))
		return expr_number(errno_named(word));
	if (streq(word, "args") && (parser->inputs & INPUTS_ARGUMENTS))
		return expr_fail(
			parser, start,
			"only probes in the kernel have named arguments; use arg0, arg1, ...");
	if (expr_peek(parser) == '(')
		return expr_fail(parser, start,
				 "%s() is not supported; an expression has str(), after(), glob() "
				 "and uaddr()",
				 word);
	if (after_prefix(word, "arg") && isdigit((uint8_t)word[3]) &&
	    (parser->inputs & INPUTS_ARGUMENTS))
		return expr_fail(parser, start, "there is no %s; the arguments are arg0 to arg11",
				 word);
	if (suggestion.best)
		return expr_fail(parser, start, "unknown name %s; did you mean %s?", word,
				 suggestion.best);
	return expr_fail(parser, start,
			 "unknown name %s; put a string in quotes, or use %spid, tid, comm, cpu, "
			 "cmdline, probe, container or rank",
			 word, parser->inputs & INPUTS_ARGUMENTS ? "arg0 to arg11, " : "");
}

static uint8_t lex_c_type(struct expr_parser *parser)
{
	bool is_unsigned = expr_keyword(parser, "unsigned");
	uint8_t size = is_unsigned || expr_keyword(parser, "signed") ? 4 : 0;

	if (expr_keyword(parser, "char"))
		size = 1;
	else if (expr_keyword(parser, "short"))
		size = 2;
	while (expr_keyword(parser, "long"))
		size = 8;
	if (expr_keyword(parser, "int") && !size)
		size = 4;
	return size && !is_unsigned ? size | FORMAT_SIGNED : size;
}

uint8_t lex_type(struct expr_parser *parser)
{
	static const struct {
		const char *name;
		uint8_t format;
	} others[] = {
		{ "size_t", 8 }, { "ssize_t", 8 | FORMAT_SIGNED }, { "uintptr_t", 8 },
		{ "void", 1 },	 { "float", 4 | FORMAT_FLOAT },	   { "double", 8 | FORMAT_FLOAT },
	};
	static const char *const spellings[] = { "int", "uint", "int_t", "uint_t", "s", "u" };

	expr_keyword(parser, "const");
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (expr_keyword(parser, others[i].name))
			return others[i].format;
	for (uint8_t size = 1; size <= 8; size *= 2) {
		for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
			int stem = (int)strcspn(spellings[i], "_");
			char name[16];

			snprintf(name, sizeof(name), "%.*s%d%s", stem, spellings[i], 8 * size,
				 spellings[i] + stem);
			if (expr_keyword(parser, name))
				return *name == 'u' ? size : size | FORMAT_SIGNED;
		}
	}
	return lex_c_type(parser);
}
