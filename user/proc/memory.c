#include "proc/memory.h"

#include <sys/uio.h>

int memory_read(pid_t tid, uint64_t address, void *out, size_t size)
{
	ssize_t got = process_vm_readv(tid, &(struct iovec){ out, size }, 1,
				       &(struct iovec){ (void *)address, size }, 1, 0);

	return got < 0 ? last_error() : (size_t)got == size ? 0 : -EFAULT;
}

int mapping_bias(const struct mapping *mapping, uint64_t *bias)
{
	if (!mapping->object)
		return -ENOENT;
	vec_each(&mapping->object->segments, segment) {
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    segment->p_offset < mapping->file_offset + (mapping->end - mapping->start) &&
		    mapping->file_offset < segment->p_offset + segment->p_filesz) {
			*bias = mapping->start - mapping->file_offset + segment->p_offset -
				segment->p_vaddr;
			return 0;
		}
	}
	return -ENOENT;
}

struct object *process_object_at(const struct process *process, uint64_t address,
				 uint64_t *elf_vaddr)
{
	vec_each(&process->mappings, mapping) {
		uint64_t bias;

		if (mapping_bias(mapping, &bias))
			continue;
		*elf_vaddr = address - bias;
		vec_each(&mapping->object->segments, segment)
			if (segment->p_type == PT_LOAD &&
			    *elf_vaddr - segment->p_vaddr < segment->p_memsz)
				return mapping->object;
	}
	return NULL;
}
