#include "expr/plan.h"

#include <fnmatch.h>

#include "expr/functions.h"

struct compiler {
	struct plan *plan;
	VEC(struct step) at_entry, at_return;
	uint32_t cell_bytes, literal_bytes;
};

static bool is_in_loader(const struct expr *expr)
{
	return expr->inputs & INPUTS_IN_LOADER;
}

static uint32_t string_bytes(const struct expr *expr)
{
	return expr->is_string ? string_room(expr->length) : 0;
}

static uint32_t allocate(struct compiler *compiler, const struct expr *expr)
{
	uint32_t offset = compiler->cell_bytes;

	compiler->cell_bytes += sizeof(struct cell) + string_bytes(expr);
	return offset;
}

static const struct field *find_field(const struct plan *plan, const struct expr *expr)
{
	vec_each(&plan->fields, field)
		if (field->expr == expr)
			return field;
	return NULL;
}

static void add_field(struct compiler *compiler, const struct expr *expr)
{
	vec_push(&compiler->plan->fields, { expr, allocate(compiler, expr) });
}

/* Makes a field of each maximal subexpression that the kernel can compute. */
static void add_fields(struct compiler *compiler, const struct expr *expr)
{
	if (!expr || expr->code == STEP_NUMBER || expr->code == STEP_LITERAL)
		return;
	if (!is_in_loader(expr)) {
		add_field(compiler, expr);
		return;
	}
	add_fields(compiler, expr->a);
	add_fields(compiler, expr->b);
}

static void add_step(struct compiler *compiler, const struct expr *expr, struct step step)
{
	if (expr->inputs & (INPUTS_AT_RETURN | INPUTS_TOUCHED))
		vec_push(&compiler->at_return, step);
	else
		vec_push(&compiler->at_entry, step);
}

/* Returns where among the literals its tokens are. */
static uint32_t add_pattern(struct compiler *compiler, const char *pattern)
{
	uint32_t offset = compiler->literal_bytes;
	token_vec tokens = { 0 };

	wildcard_compile(pattern, &tokens);
	compiler->literal_bytes += tokens.count * sizeof(*tokens.items);
	if (compiler->literal_bytes <= PROGRAM_MAX_LITERAL_BYTES)
		memcpy(compiler->plan->program.literals + offset, tokens.items,
		       compiler->literal_bytes - offset);
	vec_free(&tokens);
	return offset;
}

static size_t add_global(word_vec *globals, const char *symbol)
{
	for (size_t i = 0; i < globals->count; i++)
		if (streq(globals->items[i], symbol))
			return i;
	vec_push(globals, symbol);
	return globals->count - 1;
}

static uint32_t emit(struct compiler *compiler, const struct expr *expr, uint32_t to)
{
	struct step step = { .code = expr->code,
			     .detail = expr->detail,
			     .number = expr->number,
			     .length = expr->length,
			     .to = to };

	if (expr->a)
		step.a = emit(compiler, expr->a, allocate(compiler, expr->a));
	if (expr->b)
		step.b = emit(compiler, expr->b, allocate(compiler, expr->b));
	/* Both strings are padded with zeros, so comparing the shorter buffer is enough. */
	if (expr->code == STEP_SAME_STRING && expr->a && expr->b)
		step.length = MIN(string_bytes(expr->a), string_bytes(expr->b));
	step.arguments = expr->a ? expr->a->inputs & INPUTS_ARGUMENTS : 0;
	if (expr->code == STEP_GLOBAL)
		step.number = add_global(&compiler->plan->globals, expr->literal);
	if (expr->code == STEP_GLOB && expr->a) {
		step.number = add_pattern(compiler, expr->literal);
		step.length = string_bytes(expr->a);
	}
	if (expr->code == STEP_LITERAL) {
		step.number = compiler->literal_bytes;
		step.length = string_bytes(expr);
		compiler->literal_bytes += string_bytes(expr);
		if (compiler->literal_bytes <= PROGRAM_MAX_LITERAL_BYTES)
			memcpy(compiler->plan->program.literals + step.number, expr->literal,
			       expr->length);
	}
	add_step(compiler, expr, step);
	return to;
}

/*
 * Visits each operand of && separately, so that the kernel can drop an event at the first that
 * fails.
 */
static void each_condition(struct compiler *compiler, const struct expr *filter,
			   void (*visit)(struct compiler *compiler, const struct expr *condition))
{
	if (filter && filter->code == STEP_OPERATOR && filter->detail == OPERATOR_BOTH) {
		each_condition(compiler, filter->a, visit);
		each_condition(compiler, filter->b, visit);
	} else if (filter) {
		visit(compiler, filter);
	}
}

static void place_loader_condition(struct compiler *compiler, const struct expr *condition)
{
	if (is_in_loader(condition)) {
		vec_push(&compiler->plan->loader_filters, condition);
		add_fields(compiler, condition);
	}
}

static void emit_kernel_condition(struct compiler *compiler, const struct expr *condition)
{
	if (!is_in_loader(condition))
		add_step(compiler, condition,
			 (struct step){
				 .code = STEP_FILTER,
				 .a = emit(compiler, condition, allocate(compiler, condition)) });
}

static void place_fields(struct compiler *compiler)
{
	struct plan *plan = compiler->plan;
	const struct query *query = plan->query;

	vec_each(&query->keys, key)
		add_fields(compiler, key->expr);
	each_condition(compiler, query->filter, place_loader_condition);
	if (query_inputs(query) & INPUTS_OF_PROCESS) {
		plan->pid = expr_input(INPUT_PID);
		add_field(compiler, plan->pid);
	}
	plan->program.has_value = query->value && !is_in_loader(query->value);
	if (!plan->program.has_value)
		add_fields(compiler, query->value);
	plan->program.key_bytes = compiler->cell_bytes;
	if (plan->program.has_value)
		add_field(compiler, query->value);
	vec_each(&query->details, detail)
		add_fields(compiler, detail->expr);
	plan->program.sent_bytes = compiler->cell_bytes;
}

/* Moves the compiler's steps to the end of the program. */
static int store_steps(struct compiler *compiler)
{
	struct plan *plan = compiler->plan;
	bool fits = plan->used_steps + compiler->at_entry.count + compiler->at_return.count <=
			    PROGRAM_MAX_STEPS &&
		    compiler->cell_bytes <= PROGRAM_MAX_CELL_BYTES &&
		    compiler->literal_bytes <= PROGRAM_MAX_LITERAL_BYTES;

	if (fits) {
		vec_each(&compiler->at_entry, step)
			plan->program.steps[plan->used_steps++] = *step;
		vec_each(&compiler->at_return, step)
			plan->program.steps[plan->used_steps++] = *step;
	}
	plan->program.cell_bytes = compiler->cell_bytes;
	plan->used_literal_bytes = compiler->literal_bytes;
	vec_free(&compiler->at_entry);
	vec_free(&compiler->at_return);
	for (size_t i = 0; i < plan->used_steps; i++)
		plan->program.used_codes |= 1U << plan->program.steps[i].code;
	return fits ? 0 : -E2BIG;
}

int plan_compile(const struct query *query, struct plan *plan)
{
	struct compiler compiler = { .plan = plan };

	*plan = (struct plan){ .query = query };
	place_fields(&compiler);
	each_condition(&compiler, query->filter, emit_kernel_condition);
	vec_each(&plan->fields, field)
		emit(&compiler, field->expr, field->offset);
	plan->program.entry_steps = compiler.at_entry.count;
	int error = store_steps(&compiler);

	plan->program.step_count = plan->used_steps;
	return error;
}

int plan_add_match(struct plan *plan, const struct query *match, struct span_match *place)
{
	struct compiler compiler = { .plan = plan,
				     .cell_bytes = plan->program.cell_bytes,
				     .literal_bytes = plan->used_literal_bytes };

	*place = (struct span_match){ .first_step = plan->used_steps,
				      .count = MIN(match->keys.count, SPAN_MAX_MATCHES) };
	each_condition(&compiler, match->filter, emit_kernel_condition);
	for (size_t i = 0; i < place->count; i++) {
		const struct expr *expr = match->keys.items[i].expr;

		place->offsets[i] = emit(&compiler, expr, allocate(&compiler, expr));
		place->string_bytes[i] = string_bytes(expr);
	}
	int error = store_steps(&compiler);

	place->end_step = plan->used_steps;
	return error;
}

void plan_free(struct plan *plan)
{
	vec_free(&plan->fields);
	vec_free(&plan->loader_filters);
	vec_free(&plan->globals);
	expr_free(take(plan->pid));
}

static struct plan_value number_value(struct cell cell)
{
	return (struct plan_value){ .cell = cell };
}

static struct plan_value string_value(const char *string)
{
	return string ? (struct plan_value){ { 0, CELL_STRING }, string, strlen(string) } :
			number_value(cell_null());
}

static struct plan_value read_field(const struct field *field, const uint8_t *cells)
{
	struct plan_value value = { 0 };

	memcpy(&value.cell, cells + field->offset, sizeof(value.cell));
	if (field->expr->is_string && value.cell.type == CELL_STRING) {
		value.string = (const char *)cells + field->offset + sizeof(value.cell);
		value.length = strnlen(value.string, string_bytes(field->expr));
	}
	return value;
}

static struct cell compare_strings(struct plan_value a, struct plan_value b)
{
	if (!a.string || !b.string)
		return cell_null();
	return cell_signed(a.length == b.length && !memcmp(a.string, b.string, a.length));
}

struct plan_value plan_evaluate(const struct plan *plan, const struct expr *expr,
				const struct plan_input *input)
{
	const struct field *field = find_field(plan, expr);

	if (field && !input->given)
		return read_field(field, input->cells);
	struct plan_value a =
		expr->a ? plan_evaluate(plan, expr->a, input) : number_value(cell_null());
	struct plan_value b =
		expr->b ? plan_evaluate(plan, expr->b, input) : number_value(cell_null());

	switch (expr->code) {
	case STEP_NUMBER:
		return number_value(cell_from_bits(expr->number, expr->detail));
	case STEP_LITERAL:
		return string_value(expr->literal);
	case STEP_CAST:
		return number_value(cell_cast(a.cell, expr->detail));
	case STEP_OPERATOR:
		return number_value(cell_apply(expr->detail, a.cell, b.cell));
	case STEP_SAME_STRING:
		return number_value(compare_strings(a, b));
	case STEP_GLOB:
		return number_value(a.string ? cell_signed(!fnmatch(expr->literal, a.string, 0)) :
					       cell_null());
	default:
		break;
	}
	if (input->given && expr->code != STEP_INPUT)
		return number_value(cell_null());
	if (input->given && !is_in_loader(expr))
		return input->given[expr->detail];
	if (expr->detail == INPUT_RANK)
		return number_value(input->rank < 0 ? cell_null() : cell_signed(input->rank));
	if (expr->detail == INPUT_CMDLINE)
		return string_value(input->cmdline);
	return string_value(expr->detail == INPUT_PROBE ? input->probe : input->container);
}
