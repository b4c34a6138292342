#include "proc/moved_code.h"

#include "proc/memory.h"

#define SAMPLE_COUNT 4
#define SAMPLE_BYTES 256
/* The copy is mapped, filled and protected in turn, and each step can replace a mapping. */
#define RECENT_MAX_COUNT 8

/* One sample may differ, since the file may have been mapped with a breakpoint in it. */
static bool has_same_bytes(pid_t tid, const struct object *object, uint64_t bias, uint64_t start,
			   uint64_t end)
{
	size_t size = MIN(end - start, SAMPLE_BYTES), differing = 0;

	for (size_t i = 0; i < SAMPLE_COUNT && differing <= 1; i++) {
		uint64_t elf_vaddr = start + (end - start - size) * i / (SAMPLE_COUNT - 1);
		CLEANUP(blob_free) struct blob blob = { 0 };
		uint8_t bytes[SAMPLE_BYTES];

		differing += object_read_vaddr(object, elf_vaddr, size, &blob) ||
			     memory_read(tid, bias + elf_vaddr, bytes, size) ||
			     memcmp(bytes, blob.bytes, blob.size) != 0;
	}
	return differing <= 1;
}

bool moved_code_match(pid_t tid, struct object *object, uint64_t bias, struct mapping *mapping)
{
	vec_each(&object->segments, segment) {
		uint64_t start = MAX(segment->p_vaddr, mapping->start - bias);
		uint64_t end = MIN(segment->p_vaddr + segment->p_filesz, mapping->end - bias);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end ||
		    !has_same_bytes(tid, object, bias, start, end))
			continue;
		mapping->kind = MAPPING_FILE;
		mapping->object = object_ref(object);
		mapping->file_offset = mapping->start - bias - segment->p_vaddr + segment->p_offset;
		return true;
	}
	return false;
}

static bool match_covering(const struct process *process, const struct mapping *old,
			   struct mapping *mapping)
{
	uint64_t bias;

	return old->start <= mapping->start && mapping->start < old->end &&
	       !mapping_bias(old, &bias) &&
	       moved_code_match(process->live_tid, old->object, bias, mapping);
}

bool moved_code_find(const struct process *process, struct mapping *mapping)
{
	size_t rank = vec_rank(&process->mappings, start, mapping->start);
	size_t count = process->replaced.count;

	if (rank && match_covering(process, &process->mappings.items[rank - 1], mapping))
		return true;
	for (size_t i = count - MIN(count, RECENT_MAX_COUNT); i < count; i++)
		if (match_covering(process, &process->replaced.items[i], mapping))
			return true;
	return false;
}
