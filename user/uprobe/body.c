/*
 * A breakpoint on a byte that starts no instruction corrupts the program, and assembly keeps data
 * among its code. So a body holds what control flow reaches from its start. No direct branch
 * reaches the cases of a switch or a catch block. So if a compiler wrote the function and it has
 * those, we also decode it from start to end (a linear sweep), and accept that if it agrees with
 * the control flow everywhere.
 */
#include "uprobe/body.h"

#include "base/intern.h"
#include "sym/all_symbols.h"

#define BODY_MAX_BYTES MIB

struct code_reader {
	struct object *object;
	struct cfi *cfi;
	struct interner starts;
	VEC(struct body *) bodies; /* by start */
	relocation_vec relocations;
	const GElf_Phdr *scanned; /* the segment whose far jumps are marked below */
	uint8_t *far_targets;
};

struct code_reader *code_reader_new(struct object *object)
{
	struct code_reader *reader = xcalloc(1, sizeof(*reader));

	reader->object = object_ref(object);
	cfi_open(object, CFI_EH_FRAME, &reader->cfi);
	relocations_read(object, &reader->relocations);
	return reader;
}

void code_reader_free(struct code_reader *reader)
{
	if (!reader)
		return;
	vec_each(&reader->bodies, body) {
		vec_free(&(*body)->insns);
		free(*body);
	}
	vec_free(&reader->bodies);
	interner_free(&reader->starts);
	relocations_free(&reader->relocations);
	cfi_free(reader->cfi);
	free(reader->far_targets);
	object_unref(reader->object);
	free(reader);
}

struct object *code_reader_object(const struct code_reader *reader)
{
	return reader->object;
}

const struct runtime_probes *code_reader_runtime(const struct code_reader *reader)
{
	return runtime_probes_of(reader->object);
}

int code_reader_rule(struct code_reader *reader, uint64_t elf_vaddr, struct rule *rule)
{
	return reader->cfi ? cfi_find_rule(reader->cfi, elf_vaddr, rule) : -ENOENT;
}

const struct body_insn *body_insn_at(const struct body *body, uint64_t elf_vaddr)
{
	size_t rank = vec_rank(&body->insns, vaddr, elf_vaddr);

	return rank && body->insns.items[rank - 1].vaddr == elf_vaddr ?
		       &body->insns.items[rank - 1] :
		       NULL;
}

static int compare_insns(const void *left, const void *right)
{
	const struct body_insn *a = left, *b = right;

	return ORDER(a->vaddr, b->vaddr);
}

static void follow_flow(struct body *body, const struct code *code, uint8_t *is_start)
{
	u64_vec pending = { 0 };
	struct insn insn;

	vec_push(&pending, code->vaddr);
	while (pending.count) {
		uint64_t at = pending.items[--pending.count];

		for (; at - code->vaddr < code->size && !is_start[at - code->vaddr];
		     at += insn.length) {
			if (insn_decode(code, at, &insn)) {
				body->is_whole = false;
				break;
			}
			is_start[at - code->vaddr] = true;
			vec_push(&body->insns, { at, insn });
			if (insn.flow == FLOW_BRANCH || insn.flow == FLOW_JUMP)
				vec_push(&pending, insn.target_vaddr);
			if (insn.flow == FLOW_JUMP || insn.flow == FLOW_RETURN ||
			    insn.flow == FLOW_TRAP)
				break;
		}
	}
	vec_free(&pending);
	vec_sort(&body->insns, compare_insns);
	/* Code that jumps into the middle of an instruction leaves nothing that is safe to
	 * overwrite. */
	for (size_t i = 1; i < body->insns.count; i++) {
		if (body->insns.items[i - 1].vaddr + body->insns.items[i - 1].insn.length >
		    body->insns.items[i].vaddr) {
			body->insns.count = 1;
			body->is_whole = false;
		}
	}
}

static void sweep(struct body *body, const struct code *code, const uint8_t *is_start)
{
	struct body swept = { 0 };
	size_t agreeing = 0;
	uint64_t at = code->vaddr;

	for (struct insn insn; insn_decode(code, at, &insn) == 0; at += insn.length) {
		agreeing += is_start[at - code->vaddr];
		vec_push(&swept.insns, { at, insn });
	}
	bool agrees = at == body->range.end && agreeing == body->insns.count;

	vec_each(&swept.insns, each) {
		if (each->insn.target_vaddr - code->vaddr < code->size)
			agrees &= body_insn_at(&swept, each->insn.target_vaddr) != NULL;
		/* An address inside the function that no flow reaches may well be data. */
		uint64_t offset = (each->insn.taken_vaddr ?: each->insn.slot_vaddr) - code->vaddr;

		agrees &= offset >= code->size || is_start[offset] || !each->insn.is_relative;
	}
	if (agrees) {
		vec_free(&body->insns);
		body->insns = swept.insns;
	} else {
		body->is_whole = false;
		vec_free(&swept.insns);
	}
}

/* Whether the unwind rules say that the function has put anything on the stack by then. */
static bool has_frame(struct code_reader *reader, uint64_t elf_vaddr)
{
	struct rule rule;

	return code_reader_rule(reader, elf_vaddr, &rule) == 0 && !rule.cfa_is_expression &&
	       (rule.cfa_register != REG_SP || rule.cfa_offset != ARCH_CALL_PUSH_BYTES);
}

/* Whether the function has code that no direct branch reaches. Each sign below also shows that a
 * compiler wrote it, and compilers put no data into a function. */
static bool has_hidden_paths(struct code_reader *reader, const struct body *body)
{
	const struct symbol *symbol =
		symbols_find(object_all_symbols(reader->object), body->range.start);
	struct rule rule;

	if (has_frame(reader, body->range.start) ||
	    (code_reader_rule(reader, body->range.start, &rule) == 0 && rule.has_handlers))
		return true;
	if (symbol && (code_reader_runtime(reader)->has_no_data_in_code ||
		       strstr(symbol->name, ".cold") || symbol->kind == SYMBOL_PLT))
		return true;
	vec_each(&body->insns, each)
		if (each->insn.is_switch)
			return true;
	return false;
}

/* An indirect jump belongs to a switch, and is no tail call, if the function's frame is still on
 * the stack, or if its target has just been computed from a jump table. */
static void mark_switches(struct code_reader *reader, struct body *body)
{
	for (size_t i = 0; i < body->insns.count; i++) {
		struct insn *jump = &body->insns.items[i].insn;

		if (jump->flow != FLOW_JUMP || jump->target_vaddr || jump->slot_vaddr)
			continue;
		jump->is_switch |= has_frame(reader, body->insns.items[i].vaddr);
		for (size_t back = 1; back <= MIN(i, 8); back++) {
			const struct insn *earlier = &body->insns.items[i - back].insn;

			if (earlier->written & jump->jump_register) {
				jump->is_switch |= earlier->may_compute_case;
				break;
			}
		}
	}
}

static void read_body(struct code_reader *reader, struct body *body)
{
	CLEANUP(blob_free) struct blob blob = { 0 };

	if (object_read_vaddr(reader->object, body->range.start,
			      body->range.end - body->range.start, &blob))
		return;
	struct code code = { blob.bytes, blob.size, body->range.start };
	AUTO_FREE uint8_t *is_start = xcalloc(code.size, 1);

	body->is_whole = true;
	follow_flow(body, &code, is_start);
	mark_switches(reader, body);
	if (body->is_whole && has_hidden_paths(reader, body)) {
		sweep(body, &code, is_start);
		mark_switches(reader, body);
	}
}

static bool find_range(struct code_reader *reader, uint64_t elf_vaddr, struct vaddr_range *range)
{
	const struct symbols *symbols = object_all_symbols(reader->object);
	const struct symbol *symbol = symbols_find(symbols, elf_vaddr);
	const GElf_Phdr *segment = object_segment_at(reader->object, elf_vaddr);

	if (!segment || !(segment->p_flags & PF_X))
		return false;
	if (symbol && symbol->size && symbol->kind != SYMBOL_LABEL) {
		*range =
			(struct vaddr_range){ symbol->elf_vaddr, symbol->elf_vaddr + symbol->size };
		return true;
	}
	/* The unwind entry of a signal trampoline starts a byte before its first instruction. */
	struct rule rule;

	if (reader->cfi && cfi_find_function(reader->cfi, elf_vaddr, range) == 0)
		return cfi_find_rule(reader->cfi, elf_vaddr, &rule) || !rule.is_signal_frame;
	size_t next = vec_rank(&symbols->code, elf_vaddr, elf_vaddr);

	/* A function of no declared size ends at the next symbol, at the latest. */
	*range = (struct vaddr_range){ elf_vaddr, next < symbols->code.count ?
							  symbols->code.items[next].elf_vaddr :
							  segment->p_vaddr + segment->p_filesz };
	return symbol && symbol->kind != SYMBOL_LABEL;
}

struct body *code_reader_body(struct code_reader *reader, uint64_t elf_vaddr)
{
	struct vaddr_range range;

	if (!find_range(reader, elf_vaddr, &range) || range.end - range.start > BODY_MAX_BYTES)
		return NULL;
	uint32_t id = intern(&reader->starts, &range, sizeof(range));

	if (id == reader->bodies.count) {
		vec_push(&reader->bodies, xcalloc(1, sizeof(struct body)));
		reader->bodies.items[id]->range = range;
		read_body(reader, reader->bodies.items[id]);
	}
	return reader->bodies.items[id];
}

const char *code_reader_import(struct code_reader *reader, const struct insn *insn)
{
	const struct symbol *symbol =
		insn->target_vaddr ?
			symbols_find(object_all_symbols(reader->object), insn->target_vaddr) :
			NULL;
	const struct body *stub = symbol && symbol->kind == SYMBOL_PLT ?
					  code_reader_body(reader, insn->target_vaddr) :
					  NULL;
	uint64_t slot_vaddr = insn->slot_vaddr;

	for (size_t i = 0; stub && i < stub->insns.count && !slot_vaddr; i++)
		slot_vaddr = stub->insns.items[i].insn.slot_vaddr;
	const struct relocation *relocation = relocations_find(&reader->relocations, slot_vaddr);

	return relocation ? relocation->symbol : NULL;
}

static void scan_far_jumps(struct code_reader *reader, const GElf_Phdr *segment)
{
	CLEANUP(blob_free) struct blob blob = { 0 };

	reader->scanned = segment;
	free(take(reader->far_targets));
	if (object_read(reader->object, segment->p_offset, segment->p_filesz, &blob))
		return;
	reader->far_targets = xcalloc(blob.size / 8 + 1, 1);
	arch.mark_far_jumps(&(struct code){ blob.bytes, blob.size, segment->p_vaddr },
			    reader->far_targets);
}

bool code_reader_is_jumped_to(struct code_reader *reader, const struct body *body,
			      uint64_t elf_vaddr)
{
	const GElf_Phdr *segment = object_segment_at(reader->object, elf_vaddr);
	CLEANUP(blob_free) struct blob near = { 0 };

	vec_each(&body->insns, each)
		if (each->insn.target_vaddr == elf_vaddr)
			return true;
	if (segment && reader->scanned != segment)
		scan_far_jumps(reader, segment);
	if (!segment || !reader->far_targets)
		return true;
	uint64_t offset = elf_vaddr - segment->p_vaddr,
		 from = elf_vaddr - MIN(offset, arch.short_jump_max_bytes);

	if ((reader->far_targets[offset / 8] >> offset % 8 & 1) ||
	    object_read_vaddr(reader->object, from, 2 * arch.short_jump_max_bytes, &near))
		return true;
	/* In assembly, a neighbouring function may jump into this one. Those of our own function
	 * were checked above. */
	struct code code = { near.bytes, near.size, from };

	for (uint64_t at = from; at < from + near.size; at++)
		if ((at < body->range.start || at >= body->range.end) &&
		    arch.short_jump_target(&code, at) == elf_vaddr)
			return true;
	return false;
}
