/*
 * Loads task iterators without a second copy of the kernel's BTF.
 *
 * To load an iterator, the kernel wants the BTF id of its function bpf_iter_task(). libbpf would
 * read and parse all of the kernel's types to find it, for each object, which is a sixth of our
 * start-up time. It does so for every program that has the type BPF_PROG_TYPE_TRACING when loading
 * begins. So we handle these sections ourselves, and set that type only at the last moment.
 */
#pragma once

struct bpf_link;
struct bpf_program;
struct btf;

/* Call this before opening an object. If it cannot help, libbpf's own handling remains. */
void iterators_register(const struct btf *kernel_btf);

/*
 * As bpf_program__attach(), for iterators too. A skeleton does not attach those, because libbpf
 * forgets a program's section when its type is set.
 */
struct bpf_link *iterators_attach_any(const struct bpf_program *program);
