/* The statements of a one-liner that print: at an event, or as a command of the loader's. */
#include "expr/oneliner_parts.h"

#define COMMANDS_MAX_COUNT 256
#define VALUES_MAX_COUNT 32

static char *parse_text(struct expr_parser *parser)
{
	expr_peek(parser);
	size_t start = parser->at;
	CLEANUP(expr_free_at) struct expr *text = expr_parse(parser);

	if (!text || text->code != STEP_LITERAL)
		return expr_fail(parser, start, "expected a string in quotes");
	return take(text->literal);
}

static bool parse_printed_value(struct expr_parser *parser, char conversion, query_key_vec *values)
{
	if (!expr_accept(parser, ","))
		return expr_fail(parser, parser->at, "expected a value for %%%c", conversion);
	expr_peek(parser);
	size_t start = parser->at;

	if (values->count == VALUES_MAX_COUNT)
		return expr_fail(parser, start, "at most %d values can be printed",
				 VALUES_MAX_COUNT);
	struct expr *value = expr_parse(parser);

	if (!value)
		return false;
	vec_push(values, { expr_text_since(parser, start), value });
	return value->is_string == (conversion == 's') ||
	       expr_fail(parser, start,
			 value->is_string ? "this is a string; print it with %%s" :
					    "%%s needs a string; str(ADDRESS) reads one");
}

/* Parses (FORMAT, VALUES), and appends them. */
static bool parse_format_and_values(struct expr_parser *parser, print_format *format,
				    query_key_vec *values)
{
	size_t first = format->count, start = parser->at;
	AUTO_FREE char *text = oneliner_expect(parser, "(") ? parse_text(parser) : NULL;

	if (!text)
		return false;
	const char *mistake = print_format_parse(text, format);

	if (mistake)
		return expr_fail(
			parser, start + 1,
			"the conversion at '%.5s' is not supported; use %%d, %%u, %%x, %%o, "
			"%%c, %%p or %%s",
			mistake);
	for (size_t i = first; i < format->count; i++)
		if (format->items[i].conversion &&
		    !parse_printed_value(parser, format->items[i].conversion, values))
			return false;
	return oneliner_expect(parser, ")");
}

/* Statements that print one after the other share a job, so that their lines stay together. */
static struct oneliner_job *printing_job(struct expr_parser *parser, size_t start)
{
	struct clause *clause = clause_of(parser);

	if (!clause->is_printing && !clause_add_job(parser, start))
		return NULL;
	struct oneliner_job *job = vec_last(&clause->oneliner->jobs);

	job->query.lists_events = job->query.has_typed_details = true;
	return job;
}

bool parse_printf(struct expr_parser *parser, size_t start)
{
	struct oneliner_job *job = printing_job(parser, start);

	return job && parse_format_and_values(parser, &job->format, &job->query.details);
}

bool parse_join(struct expr_parser *parser, size_t start)
{
	struct oneliner_job *job = printing_job(parser, start);

	if (!job || !oneliner_expect(parser, "("))
		return false;
	CLEANUP(expr_free_at) struct expr *list = expr_parse(parser);

	if (!list || list->is_string || !(list->inputs & INPUTS_ARGUMENTS) ||
	    (list->inputs & INPUTS_IN_LOADER))
		return expr_fail(
			parser, start,
			"join() takes an argument that lists strings, as in join(args->argv)");
	vec_push(&job->query.details, { xstrdup("join"), expr_join(take(list)) });
	print_format_parse("%s\n", &job->format);
	return expr_accept(parser, ")") ||
	       expr_fail(parser, parser->at, "expected ); join() always separates with spaces");
}

static bool parse_constant_printf(struct expr_parser *parser, struct oneliner_command *command)
{
	CLEANUP(print_format_free) print_format format = { 0 };
	CLEANUP(query_free) struct query query = { 0 };
	struct print_value values[VALUES_MAX_COUNT];
	size_t size;

	if (!parse_format_and_values(parser, &format, &query.details))
		return false;
	for (size_t i = 0; i < query.details.count; i++) {
		const struct expr *value = query.details.items[i].expr;

		if (value->code != STEP_NUMBER && value->code != STEP_LITERAL)
			return expr_fail(parser, command->at,
					 "here, printf() takes only numbers and strings in quotes");
		values[i] = (struct print_value){ value->literal, .bits = value->number };
	}
	AUTO_FCLOSE FILE *out = open_memstream(&command->text, &size);

	if (!out)
		return expr_fail(parser, command->at, "there is no memory for this");
	print_format_write(&format, values, query.details.count, out);
	return true;
}

/* Parses what stands between the brackets. */
static bool parse_operands(struct expr_parser *parser, struct oneliner_command *command)
{
	int64_t top_count = 0;

	if (command->kind == COMMAND_EXIT)
		return true;
	if (command->kind == COMMAND_TIME) {
		command->text =
			expr_peek(parser) == ')' ? xstrdup("%H:%M:%S\n") : parse_text(parser);
		return command->text;
	}
	if (expr_peek(parser) != '@')
		return expr_fail(parser, parser->at,
				 "expected a map; printf() prints other things");
	command->text = oneliner_parse_map_name(parser);
	if (command->kind == COMMAND_PRINT && expr_accept(parser, ",") &&
	    !oneliner_parse_constant(parser, &top_count))
		return false;
	command->top_count = top_count;
	return true;
}

bool parse_command(struct expr_parser *parser)
{
	static const char *const names[] = {
		[COMMAND_TEXT] = "printf", [COMMAND_TIME] = "time", [COMMAND_PRINT] = "print",
		[COMMAND_CLEAR] = "clear", [COMMAND_EXIT] = "exit",
	};
	const struct clause *clause = clause_of(parser);
	size_t start = parser->at, kind = 0;

	while (kind < ARRAY_SIZE(names) && !expr_keyword(parser, names[kind]))
		kind++;
	if (kind == ARRAY_SIZE(names))
		return oneliner_refuse(parser, "BEGIN, END and interval have printf(), time(), "
					       "print(), clear() and exit()");
	if (clause->oneliner->commands.count == COMMANDS_MAX_COUNT)
		return expr_fail(parser, start, "there can be at most %d such statements",
				 COMMANDS_MAX_COUNT);
	vec_push(&clause->oneliner->commands,
		 { kind, clause->probe->kind, clause->probe->period, .at = start });
	struct oneliner_command *command = vec_last(&clause->oneliner->commands);

	if (kind == COMMAND_TEXT)
		return parse_constant_printf(parser, command);
	return oneliner_expect(parser, "(") && parse_operands(parser, command) &&
	       oneliner_expect(parser, ")");
}

bool link_commands(struct expr_parser *parser, struct oneliner *oneliner)
{
	vec_each(&oneliner->commands, command) {
		bool is_known = command->kind != COMMAND_PRINT && command->kind != COMMAND_CLEAR;

		command->map = SIZE_MAX;
		vec_each(&oneliner->maps, map)
			if (!is_known && streq(map->name, command->text))
				command->map = map - oneliner->maps.items;
		vec_each(&oneliner->timers, timer)
			is_known |= command->kind == COMMAND_CLEAR &&
				    streq(timer->set.name, command->text);
		if (!is_known && command->map == SIZE_MAX)
			return expr_fail(parser, command->at, "no statement adds to %s",
					 command->text);
	}
	return true;
}
