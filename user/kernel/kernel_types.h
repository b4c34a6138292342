/*
 * The kernel's BTF, reduced to the types that one BPF object uses. Otherwise libbpf would parse all
 * of it for each object and search all of it for each type, which would take most of our start-up
 * time.
 */
#pragma once

struct bpf_object;
struct bpf_object_open_opts;
struct kernel_types;

int kernel_types_new(struct kernel_types **types);
void kernel_types_free(struct kernel_types *types);

/* Open a BPF object with these options, and call kernel_types_prepare() just before loading it. */
const struct bpf_object_open_opts *kernel_types_open_options(const struct kernel_types *types);
int kernel_types_prepare(struct kernel_types *types, const struct bpf_object *object);
