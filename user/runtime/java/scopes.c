/*
 * To be able to deoptimise, the compilers record the state of the Java program at every call and
 * safepoint. A PcDesc maps the address after the instruction to a scope. A scope starts with three
 * UNSIGNED5 numbers: the offset of its caller's scope, its method as an index into the nmethod's
 * metadata, and the bytecode index plus one. With price() inlined into total():
 *
 *	PcDesc { pc 0x54, scope 9 }	scope 9: { caller 1, Basket.price, bytecode 12 }
 *					scope 1: { no caller, Basket.total, bytecode 31 }
 *
 * So the scopes of a return address are exact. An interrupted instruction has no record, and we
 * take the next one. Code that was inlined and has no call or safepoint leaves no trace at all.
 */
#include "runtime/java/scopes.h"

/* Three numbers of up to five bytes. */
#define SCOPE_HEAD_BYTES 15

/* The first PcDesc at or after an address; it may be the end of the table. */
static const struct pc_desc *pc_desc_from(const struct code_blob *blob, uint64_t pc)
{
	uint64_t offset = pc - blob->code_start;

	return blob->pc_descs.items +
	       (offset ? vec_rank(&blob->pc_descs, pc_offset, offset - 1) : 0);
}

bool scopes_describe_exactly(const struct code_blob *blob, uint64_t pc)
{
	if (!blob->pc_descs.count)
		return false;
	const struct pc_desc *desc = pc_desc_from(blob, pc);

	return desc <= vec_last(&blob->pc_descs) && desc->pc_offset == pc - blob->code_start;
}

static const struct scope *find_scope(struct code_cache *cache, struct code_blob *blob,
				      uint32_t offset, uint64_t time_ns)
{
	const struct vm *vm = cache->vm;
	size_t rank = vec_rank(&blob->scopes, offset, offset);
	uint8_t bytes[SCOPE_HEAD_BYTES];
	struct cursor head = cursor_over(bytes, sizeof(bytes));
	struct scope scope = { .offset = offset };

	if (rank && blob->scopes.items[rank - 1].offset == offset)
		return &blob->scopes.items[rank - 1];
	if (vm_read(vm, blob->scopes_address + offset, bytes, sizeof(bytes)))
		return NULL;
	scope.caller_offset = vm_unsigned5(vm, &head);
	uint64_t index = vm_unsigned5(vm, &head);

	scope.bytecode_index = (int32_t)(vm_unsigned5(vm, &head) - 1);
	/* A caller's scope is written first. Metadata is numbered from 1. */
	if (head.failed || scope.caller_offset >= offset || !index)
		return NULL;
	uint64_t method = vm_number(vm, blob->metadata_address + (index - 1) * sizeof(uint64_t),
				    sizeof(uint64_t));

	/* Its methods last as long as the nmethod, but both may have gone since the sample. */
	scope.method = methods_find(&cache->methods, method, blob->first_seen_ns);
	if (!scope.method ||
	    !unloading_rules_out_reuse(&cache->unloading, scope.method->first_seen_ns, time_ns))
		return NULL;
	scope.line = java_method_line(scope.method, scope.bytecode_index);
	vec_insert(&blob->scopes, rank, scope);
	cache->bytes += sizeof(scope);
	return &blob->scopes.items[rank];
}

int scopes_at(struct code_cache *cache, struct code_blob *blob, uint64_t pc, uint64_t time_ns,
	      struct scope scopes[static SCOPES_MAX_DEPTH])
{
	if (!blob->pc_descs.count)
		return 0;
	const struct pc_desc *desc = pc_desc_from(blob, pc), *last = vec_last(&blob->pc_descs);
	int count = 0;

	while (desc <= last && !desc->scope_offset)
		desc++;
	for (uint32_t offset = desc <= last ? desc->scope_offset : 0; offset;) {
		const struct scope *scope = find_scope(cache, blob, offset, time_ns);

		if (!scope || count == SCOPES_MAX_DEPTH)
			return -ESTALE;
		scopes[count++] = *scope;
		offset = scope->caller_offset;
	}
	/* Scopes are read on first use, by when the nmethod may have been replaced. */
	if (count && !(blob->method && streq(scopes[count - 1].method->name, blob->method->name)))
		return -ESTALE;
	return count;
}
