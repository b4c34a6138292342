/* The files that targets map: opened at first sight, and shared by all who map them. */
#pragma once

#include "elf/object.h"
#include "proc/procfs.h"

/* The path of a mapped file, without the kernel's mark for one that was deleted. */
char *file_path_of(const struct mapping_record *record);

/* A descriptor for a mapped file of any kind, found as file_cache_open() finds it. */
int file_open_mapped(pid_t tid, const struct root *root, const struct mapping_record *record,
		     uint64_t time_ns);

struct file_cache;

/* The folders must outlive its files. */
struct file_cache *file_cache_new(const word_vec *debug_dirs);
void file_cache_free(struct file_cache *cache);

/*
 * A new reference to the very file that a thread mapped at time_ns (0: it is mapped now), never to
 * one that has taken its path since. -ENOEXEC if it is not ELF. root may be NULL.
 */
int file_cache_open(struct file_cache *cache, pid_t tid, struct root *root,
		    const struct mapping_record *record, uint64_t time_ns, struct object **object);

/* A new reference to the vDSO, which is the same in every 64-bit process; or NULL. */
struct object *file_cache_vdso(struct file_cache *cache);

/* Closes files that nothing has mapped for a while, and at once those that were also deleted. */
void file_cache_trim(struct file_cache *cache, uint64_t now_ns);
