#include "runtime/go/critical.h"

#include "arch/architecture.h"

#define FUNCTION_MAX_BYTES (256 * KIB)

/* The fast paths are nearly always inlined, which leaves calls of the slow ones. */
static const char *const lockers[] = { "(*Mutex).Lock",
				       "(*Mutex).lockSlow",
				       "(*RWMutex).Lock",
				       "(*RWMutex).RLock",
				       "runtime_SemacquireMutex",
				       "runtime_SemacquireRWMutexR",
				       NULL };
static const char *const unlockers[] = { "(*Mutex).Unlock", "(*RWMutex).Unlock",
					 "(*RWMutex).RUnlock", NULL };

struct walk {
	struct go_table *table;
	struct code code;
	u64_vec pending; /* addresses that are reached with a lock held */
	source_frame_vec inlined;
};

/* From Go 1.24, sync.Mutex wraps one in internal/sync. */
static bool matches(const char *const *names, const char *function)
{
	const char *name = after_prefix(after_prefix(function, "internal/") ?: function, "sync.");

	while (name && *names && !streq(*names, name))
		names++;
	return name && *names;
}

static bool calls(struct walk *walk, const struct insn *insn, const char *const *names)
{
	struct go_function callee;

	return insn->flow == FLOW_CALL && insn->target_vaddr &&
	       go_table_find(walk->table, insn->target_vaddr, &callee) &&
	       matches(names, callee.name);
}

/* An inlined Unlock has a branch around its slow path. */
static bool unlocks(struct walk *walk, uint64_t elf_vaddr, const struct insn *insn)
{
	if (insn->flow != FLOW_BRANCH && insn->flow != FLOW_CALL)
		return false;
	walk->inlined.count = 0;
	go_table_frames_at(walk->table, elf_vaddr, &walk->inlined);
	vec_each(&walk->inlined, frame)
		if (matches(unlockers, frame->symbol))
			return true;
	return calls(walk, insn, unlockers);
}

static bool reaches(struct walk *walk, uint64_t goal_vaddr)
{
	AUTO_FREE bool *is_seen = xcalloc(walk->code.size + 1, sizeof(bool));
	struct insn insn;

	while (walk->pending.count) {
		uint64_t at = walk->pending.items[--walk->pending.count];

		if (insn_decode(&walk->code, at, &insn) || is_seen[at - walk->code.vaddr])
			continue;
		is_seen[at - walk->code.vaddr] = true;
		if (goal_vaddr - at < insn.length)
			return true;
		if (unlocks(walk, at, &insn))
			continue;
		if (insn.flow == FLOW_BRANCH || insn.flow == FLOW_JUMP)
			vec_push(&walk->pending, insn.target_vaddr);
		if (insn.flow == FLOW_NEXT || insn.flow == FLOW_BRANCH || insn.flow == FLOW_CALL)
			vec_push(&walk->pending, at + insn.length);
	}
	return false;
}

bool go_is_in_critical_section(struct go_table *table, const struct object *object,
			       uint64_t elf_vaddr, u64_vec *references)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct go_function function;
	struct insn insn;

	if (!go_table_find(table, elf_vaddr, &function) || after_prefix(function.name, "runtime."))
		return false;
	uint32_t size = go_function_size(table, &function);

	if (size > FUNCTION_MAX_BYTES || object_read_vaddr(object, function.elf_vaddr, size, &blob))
		return false;
	struct walk walk = { table, .code = { blob.bytes, blob.size, function.elf_vaddr } };

	for (uint64_t at = function.elf_vaddr; !insn_decode(&walk.code, at, &insn);
	     at += insn.length) {
		if (calls(&walk, &insn, lockers))
			vec_push(&walk.pending, at + insn.length);
		if (insn.is_relative && (insn.taken_vaddr || insn.slot_vaddr))
			vec_push(references, insn.taken_vaddr ?: insn.slot_vaddr);
	}
	bool is_inside = reaches(&walk, elf_vaddr);

	if (!is_inside)
		vec_free(references);
	vec_free(&walk.pending);
	vec_free(&walk.inlined);
	return is_inside;
}
