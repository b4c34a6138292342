/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* USDT probes. A probe's cookie is its index in sites. */
#include "usdt.h"
#include "uprobe.h"

struct source_context {
	const struct pt_regs *regs;
	const struct usdt_site *site;
	__u64 duration_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, USDT_MAX_SITES);
	__type(key, __u32);
	__type(value, struct usdt_site);
} sites SEC(".maps");

/* Global, so that the verifier walks its many paths once and not once an argument. */
__attribute__((noinline)) int read_operand(struct pt_regs *regs, const struct operand *operand,
					   struct cell *to)
{
	if (!operand || !to)
		return 0;
	__u64 value = operand->offset;

	if (operand->base != NO_REGISTER)
		value += register_value(regs, operand->base);
	if (operand->index != NO_REGISTER)
		value += register_value(regs, operand->index) << (operand->scale_bits & 3);
	if (operand->flags & OPERAND_FROM_SITE)
		value += program_counter(regs);
	if (operand->flags & OPERAND_FROM_THREAD)
		value += thread_pointer(bpf_get_current_task_btf());
	if (operand->flags & OPERAND_SECOND_BYTE)
		value >>= 8;
	if (!(operand->flags & OPERAND_READABLE))
		*to = cell_null();
	else
		*to = operand->flags & OPERAND_IN_MEMORY ? read_cell(value, operand->format) :
							   cell_from_bits(value, operand->format);
	return 0;
}

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	if (input >= ARGUMENT_MAX_COUNT)
		*to = cell_signed(input == INPUT_DURATION ? source->duration_ns : 0);
	else if (input < source->site->argument_count)
		read_operand((struct pt_regs *)source->regs, &source->site->arguments[input], to);
	else
		*to = (struct cell){ 0, CELL_ABSENT };
}

INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	return true;
}

/* Returns false if the event has yet to be recorded. These two are functions of their own so that
 * their stack frames do not add up. */
NOINLINE bool sum_small(const struct source_context *source)
{
	struct small_scratch small = { .key.site = source->site->name };

	return !evaluate(small.cells, source, 0, settings.program.step_count) ||
	       sum_event(&small.key);
}

/* Returns whether the scratch holds an event that has yet to be sent. */
NOINLINE bool take_hit(struct scratch *scratch, struct source_context *source)
{
	scratch->event.key.site = source->site->name;
	if (has_spans())
		return (source->site->roles & SPAN_ENDS) &&
		       span_end(scratch, source, &source->duration_ns);
	return evaluate(scratch->cells, source, 0, settings.program.step_count) &&
	       !is_summed(scratch);
}

NOINLINE void start_span(struct scratch *scratch, const struct source_context *source)
{
	scratch->event.key.site = source->site->name;
	span_start(scratch, source);
}

NOINLINE void record_in_thread_scratch(struct source_context *source)
{
	struct scratch *scratch = thread_scratch();

	if (!scratch)
		count_lost(LOSS_THREAD_STATE);
	else if (take_hit(scratch, source))
		send_event(scratch, source,
			   has_spans() ? scratch->event.time_ns : bpf_ktime_get_ns());
	if (scratch && has_spans() && (source->site->roles & SPAN_STARTS))
		start_span(scratch, source);
	thread_scratch_release();
}

SEC("uprobe.s")
int on_probe(struct pt_regs *regs)
{
	keep_own_stack(regs);
	if (!is_wanted())
		return 0;
	__u64 began_ns = overhead_begin(TIME_USUAL);
	__u32 index = bpf_get_attach_cookie(regs);
	struct source_context source = { regs, .site = bpf_map_lookup_elem(&sites, &index) };

	if (source.site && !(is_small() && sum_small(&source)))
		record_in_thread_scratch(&source);
	overhead_end_probe(began_ns);
	return 0;
}
