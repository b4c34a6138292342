#include "wait/primitive.h"

#include <fnmatch.h>

#include "elf/symbols.h"
#include "runtime/runtime.h"

/* Outside a C library, a primitive lies at most this many frames from its system call. */
#define PRIMITIVE_MAX_DEPTH 5
#define WRAPPER_MAX_BYTES 2048
#define FUNCTIONS_MAX_COUNT 1000000
/* Stands for the file itself, in the table of functions. */
#define WHOLE_FILE UINT64_MAX

/* Globs on symbols, so Rust's are mangled; both of its schemes spell names this way. */
static const struct {
	const char *glob;
	enum lock_kind kind;
	bool is_of_libc;
} rules[] = {
	{ "*(_)pthread_mutex_@(lock|timedlock|clocklock|cond_lock)*", LOCK_MUTEX, true },
	{ "*(_)mtx_?(timed)lock", LOCK_MUTEX, true },
	{ "*(_)pthread_rwlock_?(timed|clock)@(rd|wr)lock*", LOCK_RWLOCK, true },
	{ "*(_)@(pthread_once*|call_once)", LOCK_ONCE, true },
	{ "*(_)pthread_cond_?(timed|clock)wait*", LOCK_CONDVAR, true },
	{ "*(_)cnd_?(timed)wait", LOCK_CONDVAR, true },
	{ "*(_)pthread_barrier_wait", LOCK_BARRIER, true },
	{ "*(_)@(pthread_?(timed|clock)join*|thrd_join)", LOCK_JOIN, true },
	{ "*(_)?(new_)sem_?(timed|clock)wait*", LOCK_SEMAPHORE, true },
	{ "*(_)?(GI___)@(lll_lock_wait_private|lock|lockfile)", LOCK_LIBC, true },

	{ "__cxa_guard_acquire", LOCK_ONCE, false },
	{ "*@(atomic_futex_unsigned_base|atomic_wait|platform_wait)*", LOCK_PARK, false },
	{ "*5Mutex14lock_contended*", LOCK_MUTEX, false },
	{ "*6RwLock@(14read|15write)_contended*", LOCK_RWLOCK, false },
	{ "*4Once@(4call|10call_inner)*", LOCK_ONCE, false },
	{ "*7Condvar+([0-9])wait*", LOCK_CONDVAR, false },
	{ "*@(6Thread|6thread|6Parker|9functions)@(4park|12park_timeout)*", LOCK_PARK, false },
};

static const struct {
	const char *name, *state;
} kinds[LOCK_KIND_COUNT] = {
	[LOCK_FUTEX] = { "futex", "unknown" },
	[LOCK_MUTEX] = { "mutex", "contended" },
	[LOCK_RWLOCK] = { "rwlock", "contended" },
	[LOCK_ONCE] = { "once", "contended" },
	[LOCK_LIBC] = { "libc_lock", "contended" },
	[LOCK_INTERPRETER] = { "interpreter_lock", "contended" },
	[LOCK_MONITOR] = { "monitor", "contended" },
	/* It serves as a lock and as a queue alike. */
	[LOCK_SEMAPHORE] = { "semaphore", "unknown" },
	[LOCK_CONDVAR] = { "condvar", "idle" },
	[LOCK_BARRIER] = { "barrier", "idle" },
	[LOCK_JOIN] = { "join", "idle" },
	[LOCK_PARK] = { "park", "idle" },
};

const char *lock_kind_name(enum lock_kind kind)
{
	return kinds[kind].name;
}

enum lock_kind lock_kind_named(const char *name)
{
	for (enum lock_kind kind = 0; kind < LOCK_KIND_COUNT; kind++)
		if (streq(kinds[kind].name, name))
			return kind;
	return LOCK_FUTEX;
}

const char *lock_kind_state(enum lock_kind kind)
{
	return kinds[kind].state;
}

bool lock_kind_is_contended(enum lock_kind kind)
{
	return streq(kinds[kind].state, "contended");
}

void primitives_free(struct primitives *primitives)
{
	interner_free(&primitives->functions);
	vec_free(&primitives->found);
}

/* *is_new says that the entry has yet to be filled. */
static struct primitive *entry_of(struct primitives *primitives, const struct object *object,
				  uint64_t elf_vaddr, bool *is_new)
{
	uint32_t id = intern(&primitives->functions, (uint64_t[]){ object->id, elf_vaddr },
			     2 * sizeof(uint64_t));

	*is_new = id == primitives->found.count;
	vec_extend(&primitives->found, id + 1);
	return &primitives->found.items[id];
}

static struct primitive primitive_named(const char *symbol, enum lock_maker libc)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if ((libc || !rules[i].is_of_libc) &&
		    fnmatch(rules[i].glob, symbol, FNM_EXTMATCH) == 0)
			return (struct primitive){ rules[i].kind,
						   rules[i].is_of_libc ? libc : MAKER_OTHER };
	runtime_each(runtime)
		for (const struct wait_function *at = runtime->wait_functions; at && at->glob; at++)
			if (fnmatch(at->glob, symbol, FNM_EXTMATCH) == 0)
				return (struct primitive){ .kind = lock_kind_named(at->lock_kind) };
	return (struct primitive){ .kind = LOCK_FUTEX };
}

/* pthread_once() and similar functions jump to their slow paths, which a stripped library does not
 * name. */
static void mark_slow_paths(struct primitives *primitives, struct object *object,
			    const struct symbol *wrapper, struct primitive primitive)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct insn insn;
	bool is_new;

	if (object_read_vaddr(object, wrapper->elf_vaddr, MIN(wrapper->size, WRAPPER_MAX_BYTES),
			      &blob))
		return;
	struct code code = { blob.bytes, blob.size, wrapper->elf_vaddr };

	for (uint64_t at = code.vaddr; insn_decode(&code, at, &insn) == 0; at += insn.length)
		if ((insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH) && insn.target_vaddr &&
		    !symbols_find(object_symbols(object), insn.target_vaddr))
			*entry_of(primitives, object, insn.target_vaddr, &is_new) = primitive;
}

static enum lock_maker maker_of(const struct symbols *symbols)
{
	enum lock_maker maker = MAKER_OTHER;

	vec_each(&symbols->code, symbol) {
		if (symbol->kind != SYMBOL_FUNCTION)
			continue;
		if (streq(symbol->name, "__lll_lock_wait_private") ||
		    streq(symbol->name, "__lll_lock_wait"))
			return MAKER_GLIBC;
		if (streq(symbol->name, "__dls2b") || streq(symbol->name, "__init_libc"))
			maker = MAKER_MUSL;
	}
	return maker;
}

/* Which C library a file is or holds. The first call for it finds its slow paths. */
static enum lock_maker survey(struct primitives *primitives, struct object *object)
{
	bool is_new;
	struct primitive *file = entry_of(primitives, object, WHOLE_FILE, &is_new);

	if (!is_new)
		return file->maker;
	const struct symbols *symbols = object_symbols(object);
	enum lock_maker libc = file->maker = maker_of(symbols);

	vec_each(&symbols->code, symbol) {
		if (!libc || (!strstr(symbol->name, "pthread_") && !strstr(symbol->name, "sem_")))
			continue;
		struct primitive primitive = primitive_named(symbol->name, libc);

		if (primitive.kind)
			mark_slow_paths(primitives, object, symbol, primitive);
	}
	return libc;
}

static struct object *object_of(const struct unwound_frame *frame)
{
	return frame->mapping ? frame->mapping->object : NULL;
}

static struct primitive primitive_at(struct primitives *primitives,
				     const struct unwound_frame *frame)
{
	struct object *object = object_of(frame);
	bool is_new;

	if (!object)
		return (struct primitive){ .kind = LOCK_FUTEX };
	if (primitives->found.count > FUNCTIONS_MAX_COUNT)
		primitives_free(primitives);
	enum lock_maker libc = survey(primitives, object);
	struct primitive *entry = entry_of(primitives, object, frame->function_vaddr, &is_new);
	const struct symbol *symbol =
		is_new ? symbols_find(object_symbols(object), frame->elf_vaddr) : NULL;

	if (symbol)
		*entry = primitive_named(symbol->name, libc);
	return *entry;
}

struct primitive primitive_waited_on(struct primitives *primitives, const unwound_vec *frames,
				     size_t *depth)
{
	bool has_left_first_file = false;

	for (*depth = 1; *depth <= MIN(frames->count, PRIMITIVE_MAX_DEPTH); ++*depth) {
		const struct unwound_frame *frame = &frames->items[*depth - 1];
		struct primitive primitive = primitive_at(primitives, frame);

		has_left_first_file |= object_of(frame) != object_of(frames->items);
		/* A pthread_once() whose callees leave its library, or lie deep, is running its
		 * initialiser, and is not waiting for another thread's. */
		if (primitive.kind == LOCK_ONCE &&
		    (primitive.maker ? has_left_first_file : *depth > 3))
			break;
		if (primitive.kind)
			return primitive;
	}
	*depth = 0;
	return (struct primitive){ .kind = LOCK_FUTEX };
}

bool primitive_is_in_once(struct primitives *primitives, const unwound_vec *frames, size_t depth)
{
	/* A wrapper and its slow path can both be there. */
	while (depth && depth < frames->count &&
	       primitive_at(primitives, &frames->items[depth - 1]).kind == LOCK_ONCE &&
	       primitive_at(primitives, &frames->items[depth]).kind == LOCK_ONCE)
		depth++;
	for (; depth < frames->count; depth++)
		if (primitive_at(primitives, &frames->items[depth]).kind == LOCK_ONCE)
			return true;
	return false;
}
