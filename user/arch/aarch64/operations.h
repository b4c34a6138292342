/* The functions that fill the table of AArch64. arch/architecture.h says what each must do. */
#pragma once

#include "arch/architecture.h"
#include "arch/operand.h"

/* decode.c */
int a64_decode(const struct code *code, uint64_t vaddr, struct insn *insn);

/* effects.c */
void a64_emulated_sample(void);
void a64_stepped_sample(void);

/* frame.c */
int a64_infer_frame(const struct code *code, uint64_t vaddr, struct frame_layout *layout);
struct frame_layout a64_usual_frame(const struct code *next);
struct frame_layout a64_frame_of_size(int32_t frame_bytes);
struct frame_layout a64_frame_of_pushes(int32_t size, uint64_t fp_above_sp);
struct frame_layout a64_signal_frame(void);
size_t a64_sigreturn_bytes(const struct code *code);

/* operand.c */
const char *a64_parse_operand(const char *text, const struct operand_symbols *symbols,
			      struct operand *operand);

/* patterns.c */
bool a64_ends_with_call(const struct code *code);
bool a64_read_bit_getter(const struct code *code, struct bit_getter *getter);
bool a64_read_access(const uint8_t *bytes, struct memory_access *access);
void a64_find_entries(const struct code *code, uint64_t low, uint64_t high, u64_vec *entries);
void a64_find_calls(const struct code *code, const u64_vec *targets, u64_vec *return_vaddrs);
void a64_mark_far_jumps(const struct code *code, uint8_t *targets);
