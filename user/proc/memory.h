/* The memory of a live process. Reading it neither stops the process nor attaches to it. */
#pragma once

#include "proc/process.h"

/* Reads exactly size bytes, through a thread of the process. */
int memory_read(pid_t tid, uint64_t address, void *out, size_t size);

/* What is added to the ELF addresses of a mapped file. */
int mapping_bias(const struct mapping *mapping, uint64_t *bias);

/* The mapped file whose code or data holds an address, or NULL. */
struct object *process_object_at(const struct process *process, uint64_t address,
				 uint64_t *elf_vaddr);
