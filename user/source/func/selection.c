/*
 * How a function is probed.
 *
 * A uprobe is a breakpoint that the kernel writes over one instruction. When a thread hits it, our
 * BPF program runs, and the kernel then carries out the instruction. It emulates a few kinds, such
 * as pushes and jumps, and single-steps all others at ten times the cost. Take this function:
 *
 *	lookup:	test %rdi, %rdi
 *		push %rbx		<- entry probe
 *		je   miss
 *		...
 *		pop  %rbx
 *		ret			<- exit probe
 *	miss:	pop  %rbx
 *		jmp  fallback@plt	<- exit probe, at a tail jump
 *
 *	main:	call lookup
 *		mov  %eax, %ebx		<- caller probe
 *
 * The entry probe sees a call begin. It is moved to the first emulated instruction, if that runs
 * exactly once a call and the arguments that the query reads are still in place (placement.c).
 *
 * The end of a call is seen in one of two ways. The cheap one is the trampoline, the kernel's
 * return probe: it replaces the return address with that of a stub. That crashes a program which
 * unwinds through the function, so it is used only if the code shows that none can (safety.c).
 * Otherwise there is an exit probe on each return instruction, in the function and in those of the
 * same file that it jumps to. On the command line, this way is called "sites".
 *
 * A tail jump to another library leaves the code that we can follow before the call is over. Its
 * exit probe therefore defers the call to a caller probe, on the instruction that the call returns
 * to. Direct callers in the same file get one at the start, and others when they are first seen.
 *
 * Every probe lies on a byte that is proven to start an instruction (body.c). bpf/func.bpf.c pairs
 * the entries with the ends, and the attacher (uprobe/attacher.h) puts the probes in place.
 */
#include "source/func/selection.h"

#include "base/log.h"
#include "source/func/source.h"
#include "uprobe/placement.h"
#include "uprobe/safety.h"

struct chooser {
	struct func_selector *selector;
	struct job *job;
	const struct func_options *options;
	struct object *object;
	struct code_reader *reader;
	struct selection *selection;
	uprobe_vec foreign_exits, exits, entries;
	struct interner placed; /* the addresses of the functions that have probes */
	const function_vec *functions; /* each is there once for every pattern that chose it */
	u64_vec jumping; /* the entries of functions that can leave by a jump */
};

/* A function that was named exactly gets its own note. Those that a wildcard chose share one. */
static void warn_about(const struct chooser *chooser, const struct function *function,
		       const char *problem)
{
	if (function->is_exact)
		attacher_note(attacher_of(chooser->job), "%s in %s %s", function->name,
			      path_base(chooser->object->path), problem);
	else
		attacher_note(attacher_of(chooser->job), "a function in %s %s; -v names each",
			      path_base(chooser->object->path), problem);
	log_debug("%s %s", function->name, problem);
}

static void add_probe(struct chooser *chooser, uprobe_vec *probes, uint64_t elf_vaddr,
		      struct func_cookie cookie)
{
	struct uprobe probe = { .cookie = func_cookie_pack(cookie) };

	if (object_file_offset(chooser->object, elf_vaddr, &probe.file_offset) == 0)
		vec_push(probes, probe);
}

static bool uses_trampoline(const struct chooser *chooser, const struct function *function,
			    uint64_t elf_vaddr)
{
	enum return_method method = chooser->options->returns;
	const char *hazard = NULL;

	if (method == RETURNS_SITES)
		return false;
	/* These would crash for certain, so not even --returns trampoline overrides them. */
	if (code_reader_runtime(chooser->reader)->trampoline_hazard ||
	    !safety_is_called(chooser->reader, elf_vaddr))
		hazard = "a rewritten return address would crash it";
	else if (method == RETURNS_AUTO)
		hazard = chooser->selector->trampoline_ban ?:
				 safety_hazard(chooser->reader, elf_vaddr);
	log_debug("%s: %s%s", function->name,
		  hazard ? "probing its return instructions, because " :
			   "using the kernel's return trampoline",
		  hazard ?: "");
	return !hazard;
}

static bool reads_memory(const struct program *program)
{
	for (size_t i = 0; i < program->entry_steps; i++)
		if (program->steps[i].code == STEP_READ ||
		    program->steps[i].code == STEP_READ_STRING ||
		    program->steps[i].code == STEP_JOIN)
			return true;
	return false;
}

/* A probe in a caller finds its call by the stack pointer, so it is of no use where stacks move. */
static bool has_moving_stacks(const struct chooser *chooser)
{
	const struct calling_convention *own = code_reader_runtime(chooser->reader)->convention;

	return own && own->has_task;
}

/* What a probe at the entry reads, of a query that uses the arguments whose bits are set. */
static register_set registers_read(const struct calling_convention *convention, uint32_t arguments)
{
	register_set registers = arch.link_register;

	for (unsigned int i = 0; i < convention->register_count; i++)
		if (arguments >> i & 1)
			registers |= REGISTER_BIT(convention->argument_registers[i]);
	return registers | (convention->has_task ? REGISTER_BIT(convention->task_register) : 0);
}

static void add_exits(struct chooser *chooser, const struct function *function,
		      const struct body *body, struct func_cookie cookie)
{
	exit_probe_vec probes = { 0 };

	if (!placement_exits(chooser->reader, body, &probes))
		warn_about(chooser, function,
			   "has returns that cannot be probed, so calls that take them count as "
			   "never returned");
	vec_each(&probes, probe) {
		bool is_own =
			probe->elf_vaddr >= body->range.start && probe->elf_vaddr < body->range.end;
		struct func_cookie exit = { cookie.name, .convention = cookie.convention,
					    .flags = (cookie.flags & ~FUNC_ENTRY) |
						     (probe->is_jump ? FUNC_TAIL_JUMP : 0) };

		if (probe->is_jump && !chooser->options->only_counts && !has_moving_stacks(chooser))
			vec_push(&chooser->jumping, body->range.start);
		add_probe(chooser, is_own ? &chooser->exits : &chooser->foreign_exits,
			  probe->elf_vaddr, exit);
	}
	vec_free(&probes);
}

/* The roles of enum span_role that the patterns give a function, under any of its names. */
static unsigned int roles_of(const struct chooser *chooser, const struct function *function)
{
	const struct func_options *options = chooser->options;
	const struct pattern *first_end = options->filter.patterns.items + options->functions.count;
	const struct function *alias = chooser->functions->items +
				       vec_rank(chooser->functions, elf_vaddr, function->elf_vaddr);
	unsigned int roles = 0;

	while (alias-- > chooser->functions->items && alias->elf_vaddr == function->elf_vaddr)
		roles |= alias->pattern < first_end ? SPAN_STARTS : SPAN_ENDS;
	return roles;
}

static void add_entry_and_exits(struct chooser *chooser, const struct function *function,
				const struct body *body, uint64_t elf_vaddr, uint16_t name)
{
	struct func_facts *facts = &chooser->selector->facts[name];
	const struct span_options *span = &chooser->options->span;
	unsigned int roles = roles_of(chooser, function);
	uint32_t arguments =
		span_inputs_at(span, chooser->job->request.query, roles) & INPUTS_ARGUMENTS;
	bool is_timed = !chooser->options->only_counts,
	     by_trampoline = is_timed && uses_trampoline(chooser, function, elf_vaddr);
	size_t convention =
		runtime_convention_number(code_reader_runtime(chooser->reader), function->name);
	struct entry_needs needs = { registers_read(runtime_convention(convention), arguments),
				     arguments && (span->until.count ||
						   reads_memory(&chooser->job->plan.program)),
				     is_timed || arguments, by_trampoline };
	struct entry_probe entry;

	if (!placement_entry(chooser->reader, body, elf_vaddr, &needs, &entry) &&
	    entry.is_in_loop) {
		/* Only exit probes can tell a new call from another round of the loop. The
		 * trampoline would be installed once a round. */
		by_trampoline = needs.keeps_sp = false;
		needs.knows_sp = true;
	}
	if (placement_entry(chooser->reader, body, elf_vaddr, &needs, &entry)) {
		warn_about(
			chooser, function,
			"is not traced: it starts with instructions that the kernel cannot safely "
			"probe");
		return;
	}
	struct func_cookie cookie = { name, .distance = entry.elf_vaddr - elf_vaddr,
				      .pushed_bytes = entry.pushed_bytes, .convention = convention,
				      .flags = FUNC_ENTRY | (entry.is_in_loop ? FUNC_LOOPS : 0) |
					       (by_trampoline ? FUNC_TRAMPOLINE : 0) |
					       (roles & SPAN_STARTS ? FUNC_STARTS_SPAN : 0) |
					       (roles & SPAN_ENDS ? FUNC_ENDS_SPAN : 0) };
	bool by_sites = !by_trampoline && (is_timed || entry.is_in_loop);
	uprobe_vec *probes = chooser->selection->probes;

	add_probe(chooser,
		  by_trampoline && chooser->selector->has_sessions ? &probes[UPROBE_SESSION] :
								     &chooser->entries,
		  entry.elf_vaddr, cookie);
	if (by_sites)
		add_exits(chooser, function, body, cookie);
	cookie.flags &= ~FUNC_ENTRY;
	if (by_trampoline && !chooser->selector->has_sessions)
		add_probe(chooser, &probes[UPROBE_RETURN], entry.elf_vaddr, cookie);
	facts->uses_trampoline = facts->uses_trampoline || by_trampoline;
	facts->uses_sites = facts->uses_sites || (by_sites && is_timed);
	facts->emulated_probes = entry.is_emulated + by_trampoline;
	facts->stepped_probes = !entry.is_emulated + by_sites;
}

static void add_code(struct chooser *chooser, const struct function *function, uint64_t elf_vaddr)
{
	const struct body *body = code_reader_body(chooser->reader, elf_vaddr);
	size_t known = intern_count(&chooser->placed);

	if (!body || !body_insn_at(body, elf_vaddr)) {
		warn_about(chooser, function,
			   "is not traced: nothing proves that an instruction starts there");
		return;
	}
	if (!function->symbol && !chooser->options->only_counts &&
	    (body->range.start != elf_vaddr || !safety_is_called(chooser->reader, elf_vaddr))) {
		warn_about(chooser, function,
			   "is not traced: it is inside a function, not at its start; add --count");
		return;
	}
	/* Aliases are one function, whose calls cannot be told apart. */
	if (intern(&chooser->placed, &elf_vaddr, sizeof(elf_vaddr)) < known)
		return;
	int name = attacher_add_name(attacher_of(chooser->job), function->name);

	if (name < 0 || name >= FUNC_NO_NAME) {
		chooser->selector->is_over_limit = true;
		return;
	}
	add_entry_and_exits(chooser, function, body, elf_vaddr, name);
	chooser->selector->facts[name].is_exact |= function->is_exact;
	chooser->selector->name_count = MAX(chooser->selector->name_count, (unsigned int)name + 1);
}

static void add_function(struct chooser *chooser, const struct function *function)
{
	u64_vec candidates = { 0 };

	attacher_mark_matched(attacher_of(chooser->job), function->pattern);
	if (function->is_clone && (query_inputs(chooser->job->request.query) & INPUTS_ARGUMENTS))
		warn_about(chooser, function,
			   "is a clone that the compiler specialised, so its arguments may not be "
			   "those of the source");
	if (!function->is_ifunc) {
		add_code(chooser, function, function->elf_vaddr);
		return;
	}
	placement_ifunc_choices(chooser->reader, function->elf_vaddr, &candidates);
	if (!candidates.count)
		warn_about(chooser, function,
			   "is not traced: it is an IFUNC whose choices are not in this file");
	vec_each(&candidates, candidate)
		add_code(chooser, function, *candidate);
	vec_free(&candidates);
}

static const struct func_cookie caller_cookie = { .name = FUNC_NO_NAME, .flags = FUNC_IN_CALLER };

/* For direct callers in the same file. Others get theirs from func_select_caller_probe(). */
static void add_caller_probes(struct chooser *chooser)
{
	u64_vec return_vaddrs = { 0 };

	vec_sort(&chooser->jumping, compare_u64);
	vec_each(&chooser->object->segments, segment) {
		CLEANUP(blob_free) struct blob blob = { 0 };

		if (chooser->jumping.count && segment->p_type == PT_LOAD &&
		    (segment->p_flags & PF_X) &&
		    !object_read(chooser->object, segment->p_offset, segment->p_filesz, &blob))
			arch.find_calls(&(struct code){ blob.bytes, blob.size, segment->p_vaddr },
					&chooser->jumping, &return_vaddrs);
	}
	vec_each(&return_vaddrs, elf_vaddr)
		if (placement_call_before(chooser->reader, *elf_vaddr))
			add_probe(chooser, &chooser->exits, *elf_vaddr, caller_cookie);
	vec_free(&return_vaddrs);
	vec_free(&chooser->jumping);
}

void func_selector_free(struct func_selector *selector)
{
	code_reader_free(take(selector->caller_reader));
}

void func_select_caller_probe(struct func_selector *selector, struct job *job,
			      struct object *object, uint64_t file_offset, bool allows_indirect)
{
	if (!object->is_native)
		return;
	if (!selector->caller_reader || code_reader_object(selector->caller_reader) != object) {
		code_reader_free(selector->caller_reader);
		selector->caller_reader = code_reader_new(object);
	}
	uint64_t elf_vaddr = 0;
	/* The address comes from the target's stack, so it proves nothing. */
	const struct insn *call = object_code_vaddr(object, file_offset, &elf_vaddr) ?
					  NULL :
					  placement_call_before(selector->caller_reader, elf_vaddr);

	if (call && (call->target_vaddr || call->slot_vaddr || allows_indirect))
		attacher_extend(
			attacher_of(job), object,
			(struct uprobe){ file_offset, .cookie = func_cookie_pack(caller_cookie) });
}

static void append_probes(uprobe_vec *to, uprobe_vec *from)
{
	vec_each(from, probe)
		vec_push(to, *probe);
	vec_free(from);
}

void func_select(struct func_selector *selector, struct job *job, struct object *object,
		 struct selection *selection)
{
	struct chooser chooser = { selector, job, job->request.options, object,
				   .selection = selection };
	CLEANUP(functions_free) function_vec functions = { 0 };

	functions_select(object, &chooser.options->filter, &functions);
	chooser.functions = &functions;
	if (!functions.count)
		return;
	if (!object->is_native) {
		vec_each(&functions, function)
			attacher_mark_matched(attacher_of(job), function->pattern);
		attacher_refuse(attacher_of(job), object);
		return;
	}
	CLEANUP(code_reader_free_at)
	struct code_reader *reader = chooser.reader = code_reader_new(object);

	/* Aliases share an address, which takes the name of the first one added: the name that was
	 * typed, or else the best known. */
	for (int wants_exact = 1; wants_exact >= 0; wants_exact--)
		for (size_t i = functions.count; i-- && !selector->is_over_limit;)
			if (functions.items[i].is_exact == wants_exact)
				add_function(&chooser, &functions.items[i]);
	add_caller_probes(&chooser);
	/* At one place the later probe runs first: an entry before a return, and a callee's return
	 * before that of the function that jumped to it. */
	append_probes(&selection->probes[UPROBE_PLAIN], &chooser.foreign_exits);
	append_probes(&selection->probes[UPROBE_PLAIN], &chooser.exits);
	append_probes(&selection->probes[UPROBE_PLAIN], &chooser.entries);
	interner_free(&chooser.placed);
	if (selector->is_over_limit) {
		attacher_note(attacher_of(job),
			      "the patterns match more than %d functions, so %s is not traced; "
			      "narrow them, or use --min-size",
			      FUNC_NO_NAME, object->path);
		for (int kind = 0; kind < UPROBE_KIND_COUNT; kind++)
			selection->probes[kind].count = 0;
	}
}
