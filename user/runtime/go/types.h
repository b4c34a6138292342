/*
 * The layout of a Go structure, from the descriptor that the compiler emits for the collector and
 * for reflection. Stripping leaves these, and they name each field, so no table of versions is
 * needed. They are read from a live process, in which their pointers are relocated.
 */
#pragma once

#include "base/vec.h"

#define GO_FIELD_NAME_BYTES 32

struct go_field {
	char name[GO_FIELD_NAME_BYTES]; /* cut short if need be */
	uint32_t offset;
};

typedef VEC(struct go_field) go_field_vec;

/* Replaces fields. Returns false if no descriptor of a structure lies at that address. */
bool go_struct_read(pid_t tid, uint64_t address, go_field_vec *fields);
/* -1 if it has no such field. */
int32_t go_field_offset(const go_field_vec *fields, const char *name);
