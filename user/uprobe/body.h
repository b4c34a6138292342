/* Reading the functions of one file, to learn where a probe may go. For one thread's use. */
#pragma once

#include "arch/architecture.h"
#include "elf/dynamic.h"
#include "runtime/probes.h"
#include "unwind/cfi.h"

struct body_insn {
	uint64_t vaddr;
	struct insn insn;
};

/* The decoded code of a function, or of a piece of one such as a .cold part. It lists only
 * addresses that are proven to start instructions. */
struct body {
	struct vaddr_range range;
	VEC(struct body_insn) insns; /* sorted */
	bool is_whole; /* no path ran into bytes that could not be decoded */
	/* What safety.c has found out about it. */
	enum {
		SAFETY_UNKNOWN,
		SAFETY_PENDING,
		SAFETY_KNOWN
	} safety;
	const char *hazard;
	const struct body *rejoined; /* the function that this piece jumps back into, or NULL */
};

struct code_reader;

struct code_reader *code_reader_new(struct object *object);
void code_reader_free(struct code_reader *reader);
DEFINE_CLEANUP(struct code_reader *, code_reader_free)

struct object *code_reader_object(const struct code_reader *reader);
/* How the file's compiler differs from C's. Never NULL. */
const struct runtime_probes *code_reader_runtime(const struct code_reader *reader);

/* The body that covers an address, by a symbol or an unwind entry; or NULL. The reader owns it. */
struct body *code_reader_body(struct code_reader *reader, uint64_t elf_vaddr);
const struct body_insn *body_insn_at(const struct body *body, uint64_t elf_vaddr);

int code_reader_rule(struct code_reader *reader, uint64_t elf_vaddr, struct rule *rule);

/* The name of what a call or jump reaches through the PLT or GOT; NULL if it goes elsewhere. */
const char *code_reader_import(struct code_reader *reader, const struct insn *insn);

/* Whether any code of the file may jump to an address in a body. It errs toward yes. */
bool code_reader_is_jumped_to(struct code_reader *reader, const struct body *body,
			      uint64_t elf_vaddr);
