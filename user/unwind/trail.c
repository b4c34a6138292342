#include "unwind/trail.h"

/* A deeper stack leaves only its outer frames. */
#define TRAIL_MAX_FRAMES 1024

static bool still_leads_to(const struct stack_memory *memory, const struct trail_frame *callee,
			   const struct trail_frame *caller)
{
	uint64_t word;

	if (stack_memory_read(memory, caller->sp + callee->pc_slot, sizeof(word), &word) ||
	    (word != caller->pc && arch.strip_signature(word) != caller->pc))
		return false;
	return !callee->fp_slot ||
	       (!stack_memory_read(memory, caller->sp + callee->fp_slot, sizeof(word), &word) &&
		word == caller->fp);
}

static bool mapping_holds(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start < mapping->end - mapping->start;
}

void trail_begin(struct trail_walk *walk, struct trail *trail, const struct unwind_input *input)
{
	const struct mapping *mapping = NULL;

	walk->trail = trail;
	walk->valid_count = walk->fresh.count = 0;
	if (trail->first_sp != input->first_sp)
		trail->frames.count = 0;
	trail->first_sp = input->first_sp;
	vec_each(&trail->frames, each) {
		/* As in step_locate(), a caller is looked up inside its call instruction. */
		uint64_t address = each->pc - 1;

		if (!mapping || mapping->died_ns || !mapping_holds(mapping, address))
			mapping = process_find_mapping(input->process, address, input->time_ns);
		if (!mapping || !mapping->object || mapping->object->id != each->object_id ||
		    address - mapping->start + mapping->file_offset != each->file_offset ||
		    (walk->valid_count && !still_leads_to(&input->memory, each, each - 1)))
			return;
		each->frame.mapping = mapping;
		walk->valid_count++;
	}
}

static bool has_fp(const struct position *at)
{
	return at->registers.known >> REG_FP & 1;
}

static uint64_t fp_of(const struct position *at)
{
	return has_fp(at) ? at->registers.values[REG_FP] : 0;
}

static bool can_be_on_trail(const struct position *at)
{
	return at->site && !at->is_interrupted && (at->registers.known >> REG_SP & 1);
}

static struct trail_frame trail_frame_of(const struct position *at)
{
	const struct mapping *mapping = at->frame.mapping;
	uint64_t pc = at->registers.values[REG_PC];

	return (struct trail_frame){ .pc = pc,
				     .sp = at->registers.values[REG_SP],
				     .fp = fp_of(at),
				     .has_fp = has_fp(at),
				     .object_id = mapping->object->id,
				     .file_offset = pc - 1 - mapping->start + mapping->file_offset,
				     .frame = at->frame };
}

/* Makes the trail its first kept_count frames, and then the fresh ones. */
static void keep_fresh(struct trail_walk *walk, size_t kept_count)
{
	trail_frame_vec *frames = &walk->trail->frames;

	frames->count = kept_count;
	for (size_t i = walk->fresh.count; i-- && frames->count < TRAIL_MAX_FRAMES;)
		vec_push(frames, walk->fresh.items[i]);
}

bool trail_join(struct trail_walk *walk, const struct position *at, unwound_vec *frames)
{
	const struct trail_frame *known = walk->trail->frames.items;
	uint64_t sp = at->registers.values[REG_SP];
	size_t count = walk->valid_count;

	if (!can_be_on_trail(at))
		return false;
	while (count && known[count - 1].sp < sp)
		count--;
	walk->valid_count = count;
	if (!count || frames->count + count > UNWIND_MAX_FRAMES)
		return false;
	const struct trail_frame *same = &known[count - 1];

	if (same->sp != sp || same->pc != at->registers.values[REG_PC] || same->fp != fp_of(at) ||
	    same->has_fp != has_fp(at))
		return false;
	for (size_t i = count; i--;)
		vec_push(frames, known[i].frame);
	keep_fresh(walk, count);
	return true;
}

static bool is_saved(const struct location *location)
{
	return location->kind == LOCATION_AT_OFFSET && location->value;
}

static bool is_plain(const struct rule *rule, const struct position *caller)
{
	const struct location *fp = &rule->registers[REG_FP];

	return !rule->cfa_is_expression && !rule->is_signal_frame &&
	       (rule->cfa_register == REG_SP || rule->cfa_register == REG_FP) &&
	       rule->registers[REG_SP].kind == LOCATION_UNSPECIFIED &&
	       is_saved(&rule->registers[REG_PC]) &&
	       (is_saved(fp) ? has_fp(caller) :
			       fp->kind == LOCATION_UNSPECIFIED || fp->kind == LOCATION_SAME);
}

void trail_step(struct trail_walk *walk, const struct position *callee, const struct rule *rule,
		const struct position *caller)
{
	if (!rule || !can_be_on_trail(callee) || !is_plain(rule, caller)) {
		walk->fresh.count = 0;
		return;
	}
	struct trail_frame frame = trail_frame_of(callee);

	if (walk->fresh.count == TRAIL_MAX_FRAMES)
		walk->fresh.count = 0;
	frame.pc_slot = rule->registers[REG_PC].value;
	frame.fp_slot = is_saved(&rule->registers[REG_FP]) ? rule->registers[REG_FP].value : 0;
	vec_push(&walk->fresh, frame);
}

void trail_end(struct trail_walk *walk, const struct position *first)
{
	if (!can_be_on_trail(first))
		return;
	vec_push(&walk->fresh, trail_frame_of(first));
	keep_fresh(walk, 0);
}
