#include "source/kernel/dialect.h"

#include "source/kernel/fields.h"
#include "source/kernel/members.h"
#include "source/kernel/types.h"
#include "source/syscalls/table.h"

static const struct kernel_dialect *dialect_of(const struct expr_parser *parser)
{
	return (const struct kernel_dialect *)parser->dialect;
}

static bool is_syscall(const struct kernel_probe *probe)
{
	return probe->site.kind == SITE_SYSCALL_ENTRY || probe->site.kind == SITE_SYSCALL_EXIT;
}

void kernel_argument_names(const struct kernel_probe *probe, string_vec *names)
{
	if (is_syscall(probe) && !probe->call)
		vec_push(names, xstrdup("id"));
	if (probe->site.kind == SITE_SYSCALL_EXIT) {
		vec_push(names, xstrdup("ret"));
	} else if (probe->call) {
		AUTO_FREE char *list = xstrdup(syscall_argument_names(probe->call) ?: "");

		for (char *rest = list, *name; (name = strsep(&rest, " ")) && *name;)
			vec_push(names, xstrdup(name));
	}
	for (size_t slot = 0; slot < probe->site.argument_count; slot++)
		if (probe->arguments[slot].name && *probe->arguments[slot].name)
			vec_push(names, xstrdup(probe->arguments[slot].name));
}

/* ARG_HEX if the probe is no call's entry, or the call has no argument of that name. */
static enum argument_type syscall_argument_type(const struct kernel_probe *probe, const char *name)
{
	int index = probe->call && probe->site.kind == SITE_SYSCALL_ENTRY ?
			    syscall_argument_index(probe->call, name) :
			    -1;

	return index < 0 ? ARG_HEX : syscall_entry_named(probe->call)->types[index];
}

bool kernel_argument_is_path(const struct kernel_probe *probe, const char *name)
{
	return syscall_argument_type(probe, name) == ARG_PATH;
}

static struct expr *syscall_argument(const struct kernel_probe *probe, const char *name)
{
	if (streq(name, probe->call ? "__syscall_nr" : "id"))
		return expr_input(SYSCALL_ID_SLOT);
	if (probe->site.kind == SITE_SYSCALL_EXIT)
		return streq(name, "ret") ? expr_input(INPUT_RETVAL) : NULL;
	int index = probe->call ? syscall_argument_index(probe->call, name) : -1;
	enum argument_type type = syscall_argument_type(probe, name);

	/* The upper half of an int's register holds anything, and AT_FDCWD is negative. */
	if (type == ARG_INT || type == ARG_FD || type == ARG_SECOND_FD || type == ARG_DIRECTORY)
		return expr_cast(expr_input(index), sizeof(int32_t) | FORMAT_SIGNED);
	return index < 0 ? NULL : expr_input(index);
}

/* Returns NULL if this kernel lacks something that the formula uses. */
static struct expr *compute_field(const struct catalog *catalog, const struct kernel_probe *probe,
				  const struct tracepoint_field *field)
{
	struct kernel_dialect dialect = kernel_dialect_of(
		catalog, &(kernel_probe_vec){ (struct kernel_probe *)probe, 1, 1 });

	return expr_parse(&(struct expr_parser){ .source = field->formula,
						 .inputs = INPUTS_ARGUMENTS,
						 .source_name = probe->name,
						 .dialect = &dialect.dialect });
}

static const struct tracepoint_field *fields_of(const struct kernel_probe *probe)
{
	return tracepoint_fields(probe->site.kind == SITE_TRACEPOINT ? probe->name : "");
}

void kernel_dialect_fields(const struct catalog *catalog, const struct kernel_probe *probe,
			   word_vec *names)
{
	for (const struct tracepoint_field *field = fields_of(probe); field->name; field++) {
		CLEANUP(expr_free_at) struct expr *expr = compute_field(catalog, probe, field);

		if (expr)
			vec_push(names, field->name);
	}
}

/* NULL if the probe has none of that name. */
static struct expr *find_argument(const struct catalog *catalog, const struct kernel_probe *probe,
				  const char *name)
{
	if (is_syscall(probe))
		return syscall_argument(probe, name);
	for (size_t slot = 0; slot < probe->site.argument_count; slot++)
		if (*name && streq(probe->arguments[slot].name ?: "", name))
			return expr_with_type(expr_input(slot), probe->arguments[slot].type);
	for (const struct tracepoint_field *field = fields_of(probe); field->name; field++)
		if (streq(field->name, name))
			return compute_field(catalog, probe, field);
	return NULL;
}

static void *refuse_argument(struct expr_parser *parser, size_t at,
			     const struct kernel_probe *probe, const char *name)
{
	CLEANUP(string_vec_free) string_vec names = { 0 };
	AUTO_FREE char *list = xstrdup("");
	word_vec fields = { 0 };

	kernel_argument_names(probe, &names);
	kernel_dialect_fields(dialect_of(parser)->catalog, probe, &fields);
	vec_each(&fields, field)
		vec_push(&names, xstrdup(*field));
	vec_free(&fields);
	vec_each(&names, each) {
		AUTO_FREE char *before = list;

		list = xasprintf("%s%s%s", before, *before ? ", " : "", *each);
	}
	if (!names.count)
		return expr_fail(parser, at, "%s has no arguments whose names are known; use arg0",
				 probe->name);
	return expr_fail(parser, at, "%s has no argument '%s'; it has %s", probe->name, name, list);
}

static bool is_same_type(struct data_type a, struct data_type b)
{
	AUTO_FREE char *first = type_spelling(a), *second = type_spelling(b);

	return streq(first, second);
}

static bool is_same_expr(const struct expr *a, const struct expr *b)
{
	if (!a || !b)
		return a == b;
	return a->code == b->code && a->detail == b->detail && a->number == b->number &&
	       a->length == b->length && is_same_expr(a->a, b->a) && is_same_expr(a->b, b->b);
}

/* The arguments of a system call, as raw_syscalls:sys_enter spells them: args.args[N]. */
static struct expr *parse_numbered_argument(struct expr_parser *parser)
{
	size_t start = parser->at;
	CLEANUP(expr_free_at)
	struct expr *index = expr_accept(parser, "[") ? expr_parse(parser) : NULL;

	if (!index || index->code != STEP_NUMBER || index->number >= SYSCALL_ID_SLOT ||
	    !expr_accept(parser, "]"))
		return expr_fail(parser, start, "expected [0] to [%d]", SYSCALL_ID_SLOT - 1);
	return expr_input(index->number);
}

static struct expr *parse_argument(struct expr_parser *parser, size_t start)
{
	const struct kernel_dialect *dialect = dialect_of(parser);

	if (!expr_accept(parser, ".") && !expr_accept(parser, "->"))
		return expr_fail(parser, parser->at, "expected a name, as in args.NAME");
	size_t length = expr_word_length(parser), at = parser->at;
	AUTO_FREE char *name = xstrndup(parser->source + at, length);
	CLEANUP(expr_free_at) struct expr *first = NULL;

	parser->at += length;
	if (streq(name, "args") && dialect->probes->site.kind == SITE_SYSCALL_ENTRY)
		return parse_numbered_argument(parser);
	for (size_t i = 0; i < dialect->probe_count; i++) {
		const struct kernel_probe *probe = &dialect->probes[i];
		CLEANUP(expr_free_at)
		struct expr *own = find_argument(dialect->catalog, probe, name);

		if (!own)
			return refuse_argument(parser, at, probe, name);
		if (first && !is_same_expr(first, own))
			return expr_fail(
				parser, at,
				"%s is another argument in %s than in %s; trace them apart", name,
				probe->name, dialect->probes->name);
		if (first && !is_same_type(first->type, own->type)) {
			first->type = (struct data_type){ 0 };
			first->pointer = (struct pointer_type){ 0 };
		}
		first = first ?: take(own);
	}
	if (first && (first->inputs & ~parser->inputs))
		return expr_fail(parser, start, "%s has no args.%s", parser->source_name, name);
	return take(first);
}

/* The position is after "(struct". */
static struct expr *parse_record_cast(struct expr_parser *parser, size_t start)
{
	size_t length = expr_word_length(parser), at = parser->at;
	AUTO_FREE char *name = xstrndup(parser->source + at, length);
	struct data_type record = length ? catalog_find_record(dialect_of(parser)->catalog, name) :
					   (struct data_type){ 0 };

	parser->at += length;
	if (!record.id)
		return expr_fail(parser, at, "the kernel's BTF has no struct '%s'", name);
	if (!expr_accept(parser, "*") || !expr_accept(parser, ")"))
		return expr_fail(parser, parser->at, "expected *), as in (struct %s *)arg0", name);
	struct expr *address = expr_parse_address(parser, start);

	if (!address)
		return NULL;
	address = expr_cast(address, sizeof(uint64_t));
	address->type = record;
	address->type.is_pointed_at = true;
	return address;
}

/* The size of an integer, as its type or its cast gives it. */
static uint32_t size_of(const struct expr *number)
{
	if (number->code == STEP_READ || number->code == STEP_CAST)
		return number->detail & FORMAT_SIZE;
	return type_shape(number->type).format & FORMAT_SIZE;
}

static struct expr *swap_bytes(struct expr_parser *parser, size_t start, const struct expr *number)
{
	int64_t size = size_of(number);
	struct expr *swapped = NULL;

	if (number->is_string || (size != 2 && size != 4))
		return expr_fail(parser, start,
				 "bswap() takes 16 or 32 bits; cast it, as in bswap((uint16)arg0)");
	for (int64_t i = 0; i < size; i++) {
		struct expr *lowered =
			expr_operator(OPERATOR_SHIFT_RIGHT, expr_copy(number), expr_number(8 * i));
		struct expr *byte = expr_operator(OPERATOR_SHIFT_LEFT, expr_cast(lowered, 1),
						  expr_number(8 * (size - 1 - i)));

		swapped = swapped ? expr_operator(OPERATOR_OR, swapped, byte) : byte;
	}
	return swapped;
}

/* An IPv6 address is text as soon as it is read, and so are the fields of fields.h. */
static struct expr *spell_address(struct expr_parser *parser, size_t start,
				  const struct expr *field)
{
	if (field->code == STEP_IP_ADDRESS)
		return expr_copy(field);
	if (field->code != STEP_READ || size_of(field) != sizeof(uint32_t))
		return expr_fail(parser, start,
				 "ntop() takes one field that holds an address, as in "
				 "ntop(args.sk->__sk_common.skc_daddr)");
	return expr_ip_address(expr_copy(field->a), sizeof(uint32_t));
}

static struct expr *parse_call(struct expr_parser *parser, size_t start,
			       struct expr *(*apply)(struct expr_parser *parser, size_t start,
						     const struct expr *argument))
{
	if (!expr_accept(parser, "("))
		return expr_fail(parser, parser->at, "expected (");
	CLEANUP(expr_free_at) struct expr *argument = expr_parse(parser);

	if (!argument || !expr_accept(parser, ")"))
		return expr_fail(parser, parser->at, "expected )");
	if (argument->depth >= PROGRAM_MAX_STEPS / 8)
		return expr_fail(parser, start, "this is too long");
	return apply(parser, start, argument);
}

static bool accept_record_cast(struct expr_parser *parser)
{
	size_t start = parser->at;

	if (expr_accept(parser, "(")) {
		expr_keyword(parser, "const");
		if (expr_keyword(parser, "struct") || expr_keyword(parser, "union"))
			return true;
	}
	parser->at = start;
	return false;
}

static bool parse_operand(struct expr_parser *parser, struct expr **operand)
{
	size_t start = parser->at;

	if (expr_keyword(parser, "args"))
		*operand = parse_argument(parser, start);
	else if (expr_keyword(parser, "bswap"))
		*operand = parse_call(parser, start, swap_bytes);
	else if (expr_keyword(parser, "ntop"))
		*operand = parse_call(parser, start, spell_address);
	else if (accept_record_cast(parser))
		*operand = parse_record_cast(parser, start);
	else
		return false;
	return true;
}

/* The type that argN or retval has at every probe, if they agree. */
static struct data_type common_type(const struct kernel_dialect *dialect, enum input input)
{
	struct data_type type = dialect->probes->arguments[input].type;

	for (size_t i = 1; i < dialect->probe_count; i++)
		if (!is_same_type(type, dialect->probes[i].arguments[input].type))
			return (struct data_type){ 0 };
	return type;
}

static struct expr *parse_members(struct expr_parser *parser, struct expr *operand)
{
	if (!operand || !members_follow(parser))
		return operand;
	if (operand->code == STEP_INPUT && operand->detail <= INPUT_RETVAL)
		operand->type = common_type(dialect_of(parser), operand->detail);
	return members_parse(parser, operand);
}

struct kernel_dialect kernel_dialect_of(const struct catalog *catalog,
					const kernel_probe_vec *probes)
{
	return (struct kernel_dialect){
		{ parse_operand, parse_members }, catalog, probes->items, probes->count
	};
}
