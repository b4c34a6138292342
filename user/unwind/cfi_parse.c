#include "unwind/cfi_parse.h"

#include <dwarf.h>

#define REMEMBERED_MAX_DEPTH 8
#define PLT_PUSH_BYTES 16

int cfi_parse_entry(struct cursor *cursor, uint64_t section_offset, bool is_eh_frame,
		    struct cfi_entry *entry)
{
	uint64_t length = cursor_u32(cursor);
	bool is_long = length == UINT32_MAX;
	size_t id_size = is_long && !is_eh_frame ? 8 : 4;
	uint64_t id_offset = section_offset + (is_long ? 12 : 4);

	if (is_long)
		length = cursor_u64(cursor);
	if (!length && !cursor->failed)
		return -ENOENT;
	struct cursor whole = cursor_split(cursor, length);
	uint64_t id = cursor_unsigned(&whole, id_size);

	entry->is_cie = id == (is_eh_frame ? 0 : UINT64_MAX >> (64 - 8 * id_size));
	entry->cie_offset = is_eh_frame ? id_offset - id : id;
	entry->body_offset = id_offset + id_size;
	entry->body = cursor_split(&whole, cursor_left(&whole));
	return whole.failed ? -EBADMSG : 0;
}

uint64_t cfi_parse_pointer(struct cursor *cursor, uint8_t encoding, uint64_t base_vaddr)
{
	uint64_t value = 0;

	if ((encoding & 0x70) == DW_EH_PE_pcrel)
		value = base_vaddr + cursor_offset(cursor);
	else if ((encoding & 0x70) == DW_EH_PE_datarel)
		value = base_vaddr;
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return value + cursor_u64(cursor);
	case DW_EH_PE_udata4:
		return value + cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return value + cursor_signed(cursor, 4);
	case DW_EH_PE_udata2:
		return value + cursor_unsigned(cursor, 2);
	case DW_EH_PE_sdata2:
		return value + cursor_signed(cursor, 2);
	case DW_EH_PE_uleb128:
		return value + cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return value + cursor_sleb(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

static void parse_augmentation(struct cursor *data, const char *letters, struct cie *cie)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->pointer_encoding = cursor_u8(data);
		else if (*letters == 'P')
			cfi_parse_pointer(data, cursor_u8(data), 0);
		else if (*letters == 'L')
			cursor_u8(data);
		else if (*letters == 'S')
			cie->is_signal_frame = true;
	}
}

int cfi_parse_cie(const struct cfi_entry *entry, struct cie *cie)
{
	struct cursor body = entry->body;
	uint8_t version = cursor_u8(&body);
	const char *augmentation = cursor_string(&body);

	*cie = (struct cie){ .has_augmentation_data = *augmentation == 'z' };
	if (version >= 4)
		cursor_skip(&body, 2); /* the sizes of an address and of a segment selector */
	cie->code_scale = cursor_uleb(&body);
	cie->data_scale = cursor_sleb(&body);
	cie->return_column = version == 1 ? cursor_u8(&body) : cursor_uleb(&body);
	struct cursor data =
		cursor_split(&body, cie->has_augmentation_data ? cursor_uleb(&body) : 0);

	cie->has_handlers = strchr(augmentation, 'L');
	parse_augmentation(&data, augmentation, cie);
	cie->program = cursor_split(&body, cursor_left(&body));
	return !entry->is_cie || data.failed || cie->return_column >= REG_COUNT ? -EBADMSG : 0;
}

int cfi_parse_fde(const struct cfi_entry *entry, const struct cie *cie, uint64_t section_vaddr,
		  struct fde *fde)
{
	struct cursor body = entry->body;

	fde->start_vaddr =
		cfi_parse_pointer(&body, cie->pointer_encoding, section_vaddr + entry->body_offset);
	fde->size = cfi_parse_pointer(&body, cie->pointer_encoding & 0x0f, 0);
	if (cie->has_augmentation_data)
		cursor_skip(&body, cursor_uleb(&body));
	fde->program = cursor_split(&body, cursor_left(&body));
	return entry->is_cie || body.failed ? -EBADMSG : 0;
}

struct interpreter {
	const struct cie *cie;
	struct cursor program;
	uint64_t vaddr;
	struct rule rule, initial, remembered[REMEMBERED_MAX_DEPTH];
	size_t depth;
};

static int32_t narrow(struct interpreter *state, uint64_t value)
{
	if ((int64_t)value != (int32_t)value)
		cursor_fail(&state->program);
	return (int32_t)value;
}

static int32_t scaled(struct interpreter *state, bool is_signed)
{
	uint64_t factor =
		is_signed ? (uint64_t)cursor_sleb(&state->program) : cursor_uleb(&state->program);

	return narrow(state, factor * state->cie->data_scale);
}

/* Passes over an expression, and returns where to find it again. */
static int32_t expression(struct interpreter *state)
{
	size_t offset = cursor_offset(&state->program);

	cursor_skip(&state->program, cursor_uleb(&state->program));
	return narrow(state, offset);
}

static struct location parse_location(struct interpreter *state, uint8_t op, uint64_t number)
{
	switch (op) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return (struct location){ scaled(state, op == DW_CFA_offset_extended_sf),
					  LOCATION_AT_OFFSET };
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return (struct location){ scaled(state, op == DW_CFA_val_offset_sf),
					  LOCATION_IS_OFFSET };
	case DW_CFA_register:
		return (struct location){ narrow(state, cursor_uleb(&state->program)),
					  LOCATION_IN_REGISTER };
	case DW_CFA_expression:
		return (struct location){ expression(state), LOCATION_AT_EXPRESSION };
	case DW_CFA_val_expression:
		return (struct location){ expression(state), LOCATION_IS_EXPRESSION };
	case DW_CFA_restore_extended:
		return state->initial.registers[MIN(number, REG_COUNT - 1)];
	case DW_CFA_same_value:
		return (struct location){ 0, LOCATION_SAME };
	case DW_CFA_undefined:
		return (struct location){ 0, LOCATION_UNDEFINED };
	default:
		cursor_fail(&state->program);
		return (struct location){ 0 };
	}
}

static void set_location(struct interpreter *state, uint8_t op, uint64_t number)
{
	struct location location = parse_location(state, op, number);

	/* Vector registers have rules too, but no address depends on them. */
	if (number < REG_COUNT)
		state->rule.registers[number] = location;
}

static void set_cfa_register(struct interpreter *state)
{
	uint64_t number = cursor_uleb(&state->program);

	state->rule.cfa_register = MIN(number, REG_COUNT);
	state->rule.cfa_is_expression = false;
}

static void execute(struct interpreter *state)
{
	struct cursor *program = &state->program;
	struct rule *rule = &state->rule;
	uint8_t op = cursor_u8(program), operand = op & 0x3f;

	switch (op & 0xc0 ?: op) {
	case DW_CFA_advance_loc:
		state->vaddr += operand * state->cie->code_scale;
		break;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		state->vaddr += cursor_unsigned(program, 1 << (op - DW_CFA_advance_loc1)) *
				state->cie->code_scale;
		break;
	case DW_CFA_offset:
		set_location(state, DW_CFA_offset_extended, operand);
		break;
	case DW_CFA_restore:
		set_location(state, DW_CFA_restore_extended, operand);
		break;
	case DW_CFA_def_cfa:
		set_cfa_register(state);
		/* fall through */
	case DW_CFA_def_cfa_offset:
		rule->cfa_offset = narrow(state, cursor_uleb(program));
		break;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(state);
		/* fall through */
	case DW_CFA_def_cfa_offset_sf:
		rule->cfa_offset = scaled(state, true);
		break;
	case DW_CFA_def_cfa_register:
		set_cfa_register(state);
		break;
	case DW_CFA_def_cfa_expression:
		rule->cfa_expression = expression(state);
		rule->cfa_is_expression = true;
		break;
	case DW_CFA_remember_state:
		if (state->depth == REMEMBERED_MAX_DEPTH)
			cursor_fail(program);
		else
			state->remembered[state->depth++] = *rule;
		break;
	case DW_CFA_restore_state:
		if (state->depth)
			*rule = state->remembered[--state->depth];
		else
			cursor_fail(program);
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(program);
		break;
	case DW_CFA_nop:
		break;
	default:
		if (!(arch.ignored_cfi_opcodes >> op & 1))
			set_location(state, op, cursor_uleb(program));
	}
}

/*
 * glibc's lazy binding does not count the words that the PLT has pushed, among which is the link
 * register. A frame ends above its saved return address, whatever its rules say.
 */
static void enclose_return_address(struct rule *rule)
{
	const struct location *saved = &rule->registers[REG_PC];

	if (!arch.link_register || rule->is_signal_frame || rule->cfa_is_expression ||
	    saved->kind != LOCATION_AT_OFFSET || saved->value != sizeof(uint64_t) ||
	    rule->cfa_register != REG_SP || rule->registers[REG_SP].kind != LOCATION_UNSPECIFIED)
		return;
	rule->cfa_offset = (int32_t)((uint32_t)rule->cfa_offset + PLT_PUSH_BYTES);
	for (int number = 0; number < REG_COUNT; number++)
		if (rule->registers[number].kind == LOCATION_AT_OFFSET)
			rule->registers[number].value =
				(int32_t)((uint32_t)rule->registers[number].value - PLT_PUSH_BYTES);
}

int cfi_run(const struct cie *cie, struct cursor program, size_t cie_size, uint64_t start_vaddr,
	    uint64_t elf_vaddr, struct rule *rule)
{
	struct interpreter state = { .cie = cie, .program = program, .vaddr = start_vaddr };

	state.rule = (struct rule){
		.cfa_register = REG_COUNT,
		.is_signal_frame = cie->is_signal_frame,
		.has_handlers = cie->has_handlers,
		.bytes = program.start,
		.size = cursor_left(&program),
	};
	while (cursor_left(&state.program) && cursor_offset(&state.program) < cie_size)
		execute(&state);
	state.initial = state.rule;
	while (cursor_left(&state.program) && state.vaddr <= elf_vaddr)
		execute(&state);
	*rule = state.rule;
	/* Julia ends a task's stack by naming another column, and leaving that one undefined. */
	if (cie->return_column != REG_PC) {
		struct location column = rule->registers[cie->return_column];

		if (column.kind == LOCATION_UNSPECIFIED || column.kind == LOCATION_SAME)
			column = (struct location){ (int32_t)cie->return_column,
						    LOCATION_IN_REGISTER };
		rule->registers[REG_PC] = column;
	}
	enclose_return_address(rule);
	return state.program.failed ? -EBADMSG : 0;
}
