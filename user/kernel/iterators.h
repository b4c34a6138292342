/*
 * Loads task iterators without a second copy of the kernel's BTF.
 *
 * To load an iterator, the kernel wants the BTF id of its function bpf_iter_task(). libbpf would
 * read and parse all of the kernel's types to find it, for each object, which is a sixth of our
 * start-up time. It does so for every program that has the type BPF_PROG_TYPE_TRACING when loading
 * begins. So we handle these sections ourselves, and set that type only at the last moment.
 */
#pragma once

struct btf;

/* Call this before opening an object. If it cannot help, libbpf's own handling remains. */
void iterators_register(const struct btf *kernel_btf);
