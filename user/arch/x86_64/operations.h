/* The functions that fill the table of x86-64. arch/architecture.h says what each must do. */
#pragma once

#include "arch/architecture.h"
#include "arch/operand.h"

/* decode.c */
int x86_decode(const struct code *code, uint64_t vaddr, struct insn *insn);
bool x86_ends_with_call(const struct code *code);
void x86_find_entries(const struct code *code, uint64_t low, uint64_t high, u64_vec *entries);

/* effects.c */
void x86_find_calls(const struct code *code, const u64_vec *targets, u64_vec *return_vaddrs);
void x86_mark_far_jumps(const struct code *code, uint8_t *targets);
uint64_t x86_short_jump_target(const struct code *code, uint64_t vaddr);
void x86_emulated_sample(void);
void x86_stepped_sample(void);

/* frame.c */
int x86_infer_frame(const struct code *code, uint64_t vaddr, struct frame_layout *layout);
struct frame_layout x86_usual_frame(const struct code *next);
struct frame_layout x86_frame_of_size(int32_t frame_bytes);
struct frame_layout x86_frame_of_pushes(int32_t size, uint64_t fp_above_sp);
struct frame_layout x86_signal_frame(void);
size_t x86_sigreturn_bytes(const struct code *code);

/* patterns.c */
bool x86_read_access(const uint8_t *bytes, struct memory_access *access);
bool x86_read_bit_getter(const struct code *code, struct bit_getter *getter);

/* operand.c */
const char *x86_parse_operand(const char *text, const struct operand_symbols *symbols,
			      struct operand *operand);

/* syscall.c */
const char *x86_syscall_name(uint32_t id);
void x86_syscall_arguments(uint32_t id, const __u64 *registers,
			   uint64_t arguments[SYSCALL_ARGUMENT_COUNT]);
