/* The memory of a live process. Reading it neither stops the process nor attaches to it. */
#pragma once

#include "proc/process.h"

/* Reads exactly size bytes. tid is any live thread of the process. */
int memory_read(pid_t tid, uint64_t address, void *out, size_t size);

struct memory_span {
	uint64_t address;
	size_t size;
	void *out;
	bool is_read;
};

/* Reads many spans with few system calls, and sets is_read in each. */
void memory_read_spans(pid_t tid, struct memory_span *spans, size_t count);

/* The load bias: what to add to an ELF address of the mapped file to get its address in memory. */
int mapping_bias(const struct mapping *mapping, uint64_t *bias);

/* The mapped file whose code or data holds an address, or NULL. */
struct object *process_object_at(const struct process *process, uint64_t address,
				 uint64_t *elf_vaddr);
