#include "arch/frame_walk.h"

/* Each check may read the whole function again. */
#define CHECKS_MAX_COUNT 64

struct walk {
	const struct frame_effects *effects;
	const struct code *code;
	uint64_t goal_vaddr;
	uint8_t *visited;
	unsigned int checks;
	VEC(struct frame_path) pending;
	struct frame_path resume; /* the state for code that no direct branch reaches */
};

static const struct frame_path at_entry = { .sp_depth = ARCH_CALL_PUSH_BYTES,
					    .fp_depth = DEPTH_UNKNOWN };

int32_t frame_deeper(int32_t depth, int64_t bytes)
{
	if (depth == DEPTH_UNKNOWN || bytes < -FRAME_MAX_BYTES || bytes > FRAME_MAX_BYTES ||
	    llabs(depth + bytes) > FRAME_MAX_BYTES)
		return DEPTH_UNKNOWN;
	return (int32_t)(depth + bytes);
}

void frame_save(struct frame_path *path, enum arch_register reg, int32_t depth)
{
	if (((arch.preserved_registers | arch.link_register) >> reg & 1) && !path->saved_at[reg] &&
	    depth > 0)
		path->saved_at[reg] = -depth;
}

void frame_restore(struct frame_path *path, enum arch_register reg, int32_t depth)
{
	if (reg < REG_COUNT && depth != DEPTH_UNKNOWN && path->saved_at[reg] == -depth)
		path->saved_at[reg] = 0;
}

/* Takes one instruction, and queues where it may branch to. False where the path ends. */
static bool step(struct walk *walk, struct frame_path *path, struct insn *insn)
{
	uint64_t offset = path->vaddr - walk->code->vaddr;

	if (offset >= walk->code->size || walk->visited[offset] ||
	    walk->effects->apply(walk->code, path, insn)) {
		*insn = (struct insn){ .flow = FLOW_TRAP };
		return false;
	}
	memset(walk->visited + offset, 1, insn->length);
	path->vaddr += insn->length;
	if (insn->flow == FLOW_BRANCH || (insn->flow == FLOW_JUMP && insn->target_vaddr)) {
		vec_push(&walk->pending, *path);
		vec_last(&walk->pending)->vaddr = insn->target_vaddr;
	}
	return insn->flow != FLOW_JUMP && insn->flow != FLOW_RETURN && insn->flow != FLOW_TRAP;
}

static bool may_leave_function(const struct walk *walk, const struct frame_path *path,
			       const struct insn *last)
{
	return last->flow == FLOW_CALL &&
	       walk->effects->may_start_function(walk->code, path->vaddr);
}

/* False if the path arrives at a return with more or less on the stack than the call put there. */
static bool is_balanced(const struct walk *outer, struct frame_path path)
{
	AUTO_FREE uint8_t *visited = xcalloc(outer->code->size, 1);
	struct walk walk = { .effects = outer->effects, .code = outer->code, .visited = visited };
	struct insn insn = { 0 };

	vec_push(&walk.pending, path);
	while (walk.pending.count && insn.flow != FLOW_RETURN) {
		path = walk.pending.items[--walk.pending.count];
		while (step(&walk, &path, &insn) && !may_leave_function(&walk, &path, &insn))
			continue;
	}
	vec_free(&walk.pending);
	return insn.flow != FLOW_RETURN || path.sp_depth == DEPTH_UNKNOWN ||
	       path.sp_depth == at_entry.sp_depth;
}

static bool passes_check(struct walk *walk, const struct frame_path *path)
{
	return walk->checks++ >= CHECKS_MAX_COUNT || is_balanced(walk, *path);
}

/* Follows one path until it ends. True if it stopped at the goal. */
static bool follow(struct walk *walk, struct frame_path *path)
{
	for (;;) {
		struct frame_path before = *path;
		struct insn insn;
		bool goes_on = step(walk, path, &insn);

		if (walk->goal_vaddr - before.vaddr < insn.length) {
			*path = before;
			return true;
		}
		/* A switch: its cases start in this state. */
		if (insn.flow == FLOW_JUMP && !insn.target_vaddr && !insn.slot_vaddr &&
		    path->sp_depth != at_entry.sp_depth)
			walk->resume = *path;
		if (!goes_on ||
		    (may_leave_function(walk, path, &insn) && !passes_check(walk, path)))
			return false;
	}
}

/* The first instruction from vaddr on that no path has reached, padding aside. */
static uint64_t next_unvisited(const struct walk *walk, uint64_t vaddr)
{
	struct insn insn;

	while (vaddr < walk->goal_vaddr) {
		if (walk->visited[vaddr - walk->code->vaddr])
			vaddr++;
		else if (insn_decode(walk->code, vaddr, &insn) == 0 && insn.is_padding)
			vaddr += insn.length;
		else
			break;
	}
	return vaddr;
}

/* Code that no branch reaches is a case of a switch, or another function. */
static bool search(struct walk *walk, struct frame_path *path)
{
	for (uint64_t vaddr = walk->code->vaddr; vaddr <= walk->goal_vaddr;
	     vaddr = next_unvisited(walk, vaddr + ARCH_INSN_ALIGNMENT)) {
		struct frame_path start = walk->resume;

		start.vaddr = vaddr;
		if (!start.function_vaddr || !passes_check(walk, &start)) {
			start = walk->resume = at_entry;
			start.function_vaddr = start.vaddr = vaddr;
			if (!passes_check(walk, &start))
				return false;
		}
		vec_push(&walk->pending, start);
		while (walk->pending.count) {
			*path = walk->pending.items[--walk->pending.count];
			if (follow(walk, path))
				return true;
		}
	}
	return false;
}

int frame_walk(const struct frame_effects *effects, const struct code *code, uint64_t vaddr,
	       struct frame_layout *layout)
{
	if (vaddr - code->vaddr >= code->size)
		return -ENOENT;
	AUTO_FREE uint8_t *visited = xcalloc(code->size, 1);
	struct walk walk = { .effects = effects,
			     .code = code,
			     .goal_vaddr = vaddr,
			     .visited = visited,
			     .resume = at_entry };
	struct frame_path path;
	bool found = search(&walk, &path);

	vec_free(&walk.pending);
	if (!found)
		return -ENOENT;
	/* The frame pointer is the safer base, for it survives pushes in a loop and alloca. */
	bool by_fp = path.fp_depth > 0 && path.saved_at[REG_FP] == -path.fp_depth;

	*layout = (struct frame_layout){
		.function_vaddr = path.function_vaddr,
		.is_outermost = path.is_outermost,
		.cfa_register = by_fp ? REG_FP : REG_SP,
		.cfa_offset = by_fp ? path.fp_depth : path.sp_depth,
	};
	memcpy(layout->saved_at, path.saved_at, sizeof(layout->saved_at));
	return layout->cfa_offset >= ARCH_CALL_PUSH_BYTES || layout->is_outermost ? 0 : -ENOENT;
}
