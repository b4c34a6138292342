#include "uprobe/placement.h"

#include "sym/all_symbols.h"

#define ENTRY_MAX_INSNS 16
#define ENTRY_MAX_DISTANCE 200
#define PUSHED_MAX_BYTES 32768
#define STACK_CHECK_MAX_INSNS 6
#define EXIT_MAX_BODIES 32
#define RESOLVER_MAX_BODIES 4

typedef VEC(const struct body *) body_vec;

static void add_body(body_vec *bodies, const struct body *body)
{
	vec_each(bodies, known)
		if (*known == body)
			return;
	vec_push(bodies, body);
}

static bool jumps_to(const struct body *body, uint64_t elf_vaddr)
{
	vec_each(&body->insns, each)
		if (each->insn.flow != FLOW_CALL && each->insn.target_vaddr == elf_vaddr)
			return true;
	return false;
}

/* Whether the code from there calls something and then starts the function again. */
static bool grows_stack(const struct body *body, uint64_t elf_vaddr)
{
	bool has_called = false;
	const struct body_insn *at;

	for (; (at = body_insn_at(body, elf_vaddr)) &&
	       (at->insn.flow == FLOW_NEXT || at->insn.flow == FLOW_CALL);
	     elf_vaddr += at->insn.length)
		has_called |= at->insn.flow == FLOW_CALL;
	return has_called && at && at->insn.flow == FLOW_JUMP &&
	       at->insn.target_vaddr == body->range.start;
}

/* A function that checks its stack first starts again once that has grown. Only past the check is
 * each call seen once. */
static const struct body_insn *past_stack_check(const struct body *body,
						const struct body_insn *first)
{
	const struct body_insn *past = first, *end = body->insns.items + body->insns.count;

	for (const struct body_insn *at = first;
	     at + 1 < end && at < first + STACK_CHECK_MAX_INSNS && !at->insn.sp_change; at++) {
		if (at->insn.flow != FLOW_BRANCH)
			continue;
		if (!grows_stack(body, at->insn.target_vaddr))
			break;
		past = at + 1;
	}
	return past;
}

/* Whether a probe after this instruction would still see what the query needs. */
static bool may_pass(const struct insn *insn, const struct entry_needs *needs, int64_t pushed_bytes)
{
	if (insn->flow != FLOW_NEXT || insn->enters_kernel || insn->may_take_long ||
	    (insn->written & needs->registers) ||
	    (needs->reads_memory && insn->writes_memory && !insn->sp_change))
		return false;
	if (!(insn->written >> REG_SP & 1))
		return true;
	pushed_bytes -= insn->sp_change;
	return !needs->keeps_sp && (!needs->knows_sp || (insn->sp_change && pushed_bytes >= 0 &&
							 pushed_bytes < PUSHED_MAX_BYTES));
}

int placement_entry(struct code_reader *reader, const struct body *body, uint64_t elf_vaddr,
		    const struct entry_needs *needs, struct entry_probe *probe)
{
	const struct body_insn *first = body_insn_at(body, elf_vaddr),
			       *end = body->insns.items + body->insns.count;
	bool is_found = false, is_in_loop = jumps_to(body, elf_vaddr), has_switch = false;
	int64_t pushed_bytes = 0;

	if (!first)
		return -ENOENT;
	if (is_in_loop && code_reader_runtime(reader)->restarts_after_stack_check &&
	    past_stack_check(body, first) != first) {
		first = past_stack_check(body, first);
		is_in_loop = jumps_to(body, first->vaddr);
	}
	vec_each(&body->insns, each)
		has_switch |= each->insn.is_switch;
	for (const struct body_insn *at = first;
	     at < end && at < first + ENTRY_MAX_INSNS && at->vaddr - elf_vaddr < ENTRY_MAX_DISTANCE;
	     at++) {
		/* A case of a switch could be anywhere but in the prologue. */
		if (at > first && (!body->is_whole || (has_switch && !at->insn.sp_change) ||
				   code_reader_is_jumped_to(reader, body, at->vaddr)))
			break;
		if (at->insn.is_probeable && (!is_found || at->insn.is_emulated)) {
			*probe =
				(struct entry_probe){ at->vaddr, needs->knows_sp ? pushed_bytes : 0,
						      at->insn.is_emulated, is_in_loop };
			is_found = true;
		}
		if ((is_found && probe->is_emulated) || !may_pass(&at->insn, needs, pushed_bytes))
			break;
		pushed_bytes -= at->insn.sp_change;
	}
	return is_found ? 0 : -ENOENT;
}

/* A jump through the PLT to a function of the same file; 0 if it goes elsewhere. */
static uint64_t own_definition(struct code_reader *reader, const struct insn *insn)
{
	const char *import = code_reader_import(reader, insn);
	uint64_t elf_vaddr = 0;

	if (!import)
		return 0;
	vec_each(&object_all_symbols(code_reader_object(reader))->code, symbol) {
		if (symbol->is_local || !streq(symbol->name, import))
			continue;
		/* With versions or an IFUNC, we cannot tell which code it will be. */
		if (symbol->kind != SYMBOL_FUNCTION ||
		    (elf_vaddr && elf_vaddr != symbol->elf_vaddr))
			return 0;
		elf_vaddr = symbol->elf_vaddr;
	}
	return elf_vaddr;
}

static bool add_exit(const struct body_insn *at, exit_probe_vec *probes)
{
	if (at->insn.is_probeable)
		vec_push(probes, { at->vaddr, at->insn.flow != FLOW_RETURN });
	return at->insn.is_probeable;
}

/* If the instruction leaves the body, adds an exit probe or the body that it leads to. False if it
 * leaves in a way that no probe can see. */
static bool follow_exit(struct code_reader *reader, const struct body *body,
			const struct body_insn *at, body_vec *bodies, exit_probe_vec *probes)
{
	const struct insn *insn = &at->insn;
	bool is_jump = insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH;
	uint64_t target = is_jump ? insn->target_vaddr : at->vaddr + insn->length;

	if (insn->flow == FLOW_RETURN)
		return add_exit(at, probes);
	if (insn->is_switch || (!is_jump && (insn->flow != FLOW_NEXT || insn->is_padding)) ||
	    (target >= body->range.start && target < body->range.end))
		return true;
	target = (is_jump ? own_definition(reader, insn) : 0) ?: target;
	const struct body *next =
		target && bodies->count < EXIT_MAX_BODIES ? code_reader_body(reader, target) : NULL;

	/*
	 * A jump into the PLT is cheaper to probe than the PLT entry, which other callers use too.
	 */
	if (next && body_insn_at(next, target) &&
	    !(insn->flow == FLOW_JUMP && target == insn->target_vaddr &&
	      code_reader_import(reader, insn))) {
		add_body(bodies, next);
		return true;
	}
	if (insn->flow != FLOW_JUMP)
		return false;
	return add_exit(at, probes);
}

bool placement_exits(struct code_reader *reader, const struct body *body, exit_probe_vec *probes)
{
	body_vec bodies = { 0 };
	bool is_complete = true;

	add_body(&bodies, body);
	for (size_t i = 0; i < bodies.count; i++) {
		const struct body *next = bodies.items[i];

		is_complete &= next->is_whole;
		vec_each(&next->insns, each)
			is_complete &= follow_exit(reader, next, each, &bodies, probes);
	}
	vec_free(&bodies);
	return is_complete;
}

static void add_candidate(struct code_reader *reader, uint64_t elf_vaddr, u64_vec *candidates)
{
	const struct body *body = elf_vaddr ? code_reader_body(reader, elf_vaddr) : NULL;

	if (body && body->range.start == elf_vaddr)
		u64_vec_add(candidates, elf_vaddr);
}

/* We run none of the target's code, so we cannot ask the resolver. We probe every function whose
 * address it takes, and only the one that it has chosen is ever hit. */
void placement_ifunc_choices(struct code_reader *reader, uint64_t resolver_vaddr,
			     u64_vec *candidates)
{
	const struct body *resolver = code_reader_body(reader, resolver_vaddr);
	body_vec bodies = { 0 };

	if (resolver)
		add_body(&bodies, resolver);
	for (size_t i = 0; i < bodies.count; i++) {
		vec_each(&bodies.items[i]->insns, each) {
			const struct insn *insn = &each->insn;
			const struct body *helper =
				insn->target_vaddr && !i ?
					code_reader_body(reader, insn->target_vaddr) :
					NULL;

			add_candidate(reader,
				      insn->slot_vaddr && insn->flow == FLOW_NEXT ?
					      own_definition(reader, insn) :
					      insn->taken_vaddr,
				      candidates);
			if (helper && bodies.count < RESOLVER_MAX_BODIES)
				add_body(&bodies, helper);
		}
	}
	vec_free(&bodies);
}

const struct insn *placement_call_before(struct code_reader *reader, uint64_t elf_vaddr)
{
	const struct body *body = code_reader_body(reader, elf_vaddr);
	const struct body_insn *at = body ? body_insn_at(body, elf_vaddr) : NULL;

	if (!at || at == body->insns.items || !at->insn.is_probeable ||
	    at[-1].insn.flow != FLOW_CALL || at[-1].vaddr + at[-1].insn.length != elf_vaddr)
		return NULL;
	return &at[-1].insn;
}
