#include "proc/memory.h"

#include <sys/uio.h>

#define SPANS_PER_CALL 128

int memory_read(pid_t tid, uint64_t address, void *out, size_t size)
{
	ssize_t got = process_vm_readv(tid, &(struct iovec){ out, size }, 1,
				       &(struct iovec){ (void *)address, size }, 1, 0);

	return got < 0 ? last_error() : (size_t)got == size ? 0 : -EFAULT;
}

void memory_read_spans(pid_t tid, struct memory_span *spans, size_t count)
{
	struct iovec here[SPANS_PER_CALL], there[SPANS_PER_CALL];

	for (size_t done = 0; done < count;) {
		size_t asked = MIN(count - done, SPANS_PER_CALL), end = done + asked;

		for (size_t i = 0; i < asked; i++) {
			const struct memory_span *span = &spans[done + i];

			here[i] = (struct iovec){ span->out, span->size };
			there[i] = (struct iovec){ (void *)span->address, span->size };
		}
		ssize_t got = process_vm_readv(tid, here, asked, there, asked, 0);
		size_t left = got < 0 ? 0 : got;

		/* The kernel stops at the first span that fails, so we go on after that. */
		for (bool is_read = true; done < end && is_read; done++) {
			is_read = spans[done].is_read = spans[done].size <= left;
			left -= is_read ? spans[done].size : 0;
		}
	}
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
