#include "wait/futex.h"

#include <inttypes.h>
#include <linux/futex.h>

#include "arch/syscall.h"
#include "elf/symbols.h"
#include "proc/memory.h"
#include "sym/demangle.h"

/* The 64-bit layouts, which are ABI: static initialisers and debuggers depend on them. */
#define GLIBC_MUTEX_OWNER_AT 8
#define GLIBC_MUTEX_CONTENDED 2
#define GLIBC_RWLOCK_PHASE_AT 8
#define GLIBC_RWLOCK_WRITER_AT 24
#define MUSL_MUTEX_WORD_AT 4
#define MUSL_MUTEX_TYPE_MASK 15
#define LOCK_MAX_BYTES 64

static void read_call(const char *name, const uint64_t *arguments, struct futex_wait *wait)
{
	uint32_t operation = arguments[1] & FUTEX_CMD_MASK;

	if (streq(name, "futex_waitv")) {
		wait->is_timed = arguments[3];
		return;
	}
	wait->word_address = arguments[0];
	if (streq(name, "futex_wait")) {
		wait->expected = arguments[1];
		wait->is_timed = arguments[4];
		wait->is_shared = !(arguments[3] & FUTEX_PRIVATE_FLAG);
		return;
	}
	wait->expected = arguments[2];
	wait->is_timed = arguments[3];
	wait->is_shared = !(arguments[1] & FUTEX_PRIVATE_FLAG);
	wait->inherits_priority = operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2;
	/* pthread_cond_wait() locks its mutex again inline, so only the futex call shows that. */
	if (wait->primitive.maker == MAKER_GLIBC && wait->primitive.kind == LOCK_CONDVAR &&
	    operation == FUTEX_WAIT && wait->expected == GLIBC_MUTEX_CONTENDED)
		wait->primitive.kind = LOCK_MUTEX;
	if (wait->inherits_priority)
		wait->primitive.kind = LOCK_MUTEX;
}

/* Some primitives wait on one of two neighbouring words. */
static uint64_t lock_address_of(const struct futex_wait *wait)
{
	struct primitive primitive = wait->primitive;

	if (primitive.maker == MAKER_GLIBC && primitive.kind == LOCK_RWLOCK)
		return (wait->word_address & ~7ULL) - GLIBC_RWLOCK_PHASE_AT;
	if (primitive.maker == MAKER_GLIBC && primitive.kind == LOCK_CONDVAR)
		return wait->word_address & ~7ULL;
	if (primitive.maker == MAKER_MUSL && primitive.kind == LOCK_MUTEX)
		return wait->word_address - MUSL_MUTEX_WORD_AT;
	return wait->word_address;
}

uint64_t futex_slept_on(const struct stack_record *stack)
{
	uint64_t arguments[SYSCALL_ARGUMENT_COUNT];

	if (!streq(syscall_name(stack->syscall) ?: "", "futex"))
		return 0;
	syscall_arguments(stack->syscall, stack->registers, arguments);
	uint32_t operation = arguments[1] & FUTEX_CMD_MASK;

	return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ? arguments[0] : 0;
}

bool futex_wait_read(struct primitives *primitives, const struct event *event,
		     const struct stack_record *stack, const unwound_vec *frames,
		     struct futex_wait *wait)
{
	const char *name = syscall_name(stack->syscall);
	uint64_t arguments[SYSCALL_ARGUMENT_COUNT];

	if (!name || !after_prefix(name, "futex") || streq(name, "futex_wake") ||
	    streq(name, "futex_requeue"))
		return false;
	*wait = (struct futex_wait){ .pid = event->pid, .tid = event->tid };
	if (!(stack->syscall & SYSCALL_IS_32_BIT))
		wait->primitive = primitive_waited_on(primitives, frames, &wait->depth);
	syscall_arguments(stack->syscall, stack->registers, arguments);
	read_call(name, arguments, wait);
	wait->lock_address = lock_address_of(wait);
	return true;
}

void futex_wait_explain(struct futex_wait *wait, const struct runtime_wait *explained)
{
	wait->explained = *explained;
	wait->primitive = (struct primitive){ .kind = explained->global_lock ?
							      LOCK_INTERPRETER :
							      lock_kind_named(explained->kind) };
	wait->lock_address = explained->address ?: wait->lock_address;
	wait->is_timed &= !explained->global_lock && !explained->never_times_out;
}

char *futex_lock_name(const struct futex_wait *wait, const struct process *process)
{
	uint64_t elf_vaddr;
	struct object *object =
		process ? process_object_at(process, wait->lock_address, &elf_vaddr) : NULL;

	if (wait->explained.global_lock || *wait->explained.name)
		return xstrdup(wait->explained.global_lock ?: wait->explained.name);
	if (!object)
		return xasprintf("0x%" PRIx64, wait->lock_address);
	const symbol_vec *data = &object_symbols(object)->data;
	size_t rank = vec_rank(data, elf_vaddr, elf_vaddr);

	while (rank && data->items[rank - 1].kind != SYMBOL_DATA)
		rank--;
	const struct symbol *symbol = rank ? &data->items[rank - 1] : NULL;

	if (!symbol || elf_vaddr - symbol->elf_vaddr >= symbol->size)
		return xasprintf("%s+0x%" PRIx64, path_base(object->path), elf_vaddr);
	AUTO_FREE char *demangled = demangle(symbol->name);
	bool is_inner_word = wait->primitive.kind == LOCK_CONDVAR ||
			     wait->primitive.kind == LOCK_BARRIER ||
			     wait->primitive.kind == LOCK_RWLOCK;

	if (elf_vaddr == symbol->elf_vaddr || (is_inner_word && symbol->size <= LOCK_MAX_BYTES))
		return xstrdup(demangled ?: symbol->name);
	return xasprintf("%s+0x%" PRIx64, demangled ?: symbol->name, elf_vaddr - symbol->elf_vaddr);
}

bool futex_records_owner(const struct futex_wait *wait)
{
	struct primitive primitive = wait->primitive;

	return wait->inherits_priority || (primitive.maker && primitive.kind == LOCK_MUTEX) ||
	       (primitive.maker == MAKER_GLIBC && primitive.kind == LOCK_RWLOCK);
}

static uint32_t word_at(const struct futex_wait *wait, uint64_t address)
{
	uint32_t word;

	return memory_read((pid_t)wait->tid, address, &word, sizeof(word)) ? 0 : word;
}

static bool is_unchanged(const struct futex_wait *wait, const struct lock_evidence *evidence)
{
	uint64_t value = 0;

	return !memory_read((pid_t)wait->tid, evidence->address, &value, evidence->size) &&
	       value == evidence->value;
}

uint32_t futex_read_owner(const struct futex_wait *wait)
{
	const struct runtime_wait *explained = &wait->explained;

	if (explained->owner && is_unchanged(wait, &explained->evidence[0]) &&
	    is_unchanged(wait, &explained->evidence[1]))
		return explained->owner;
	if (!futex_records_owner(wait))
		return 0;
	uint32_t word = word_at(wait, wait->word_address);

	if (wait->inherits_priority)
		return word & FUTEX_TID_MASK;
	if (wait->primitive.kind == LOCK_RWLOCK)
		return word_at(wait, wait->lock_address + GLIBC_RWLOCK_WRITER_AT);
	/* musl's plain mutex holds only EBUSY. */
	if (wait->primitive.maker == MAKER_MUSL)
		return word_at(wait, wait->lock_address) & MUSL_MUTEX_TYPE_MASK ?
			       word & FUTEX_TID_MASK :
			       0;
	return word ? word_at(wait, wait->lock_address + GLIBC_MUTEX_OWNER_AT) : 0;
}
