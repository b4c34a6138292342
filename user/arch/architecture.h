/* The processor architecture that this build of tracer runs on. */
#pragma once

#include "arch.h"
#include "base/base.h"

struct architecture {
	const char *name; /* for messages */
	uint16_t elf_machine; /* e_machine of the files that it runs */

	/* Whether the kernel has put a uprobe into a process's memory, where the file has the
	 * original bytes. Both are ARCH_BREAKPOINT_BYTES long. */
	bool (*shows_uprobe)(const uint8_t *memory, const uint8_t *original);
};

extern const struct architecture arch;
