/* A cache of the files that targets map. Each is opened once, and shared by all processes. */
#pragma once

#include "elf/object.h"
#include "proc/procfs.h"

/* Returns the path of a mapped file without the kernel's " (deleted)", for the caller to free. */
char *file_path_of(const struct mapping_record *record);

/* Opens a mapped file that need not be ELF, in the same way as file_cache_open(). */
int file_open_mapped(pid_t tid, const struct root *root, const struct mapping_record *record,
		     uint64_t time_ns);

struct file_cache;

/* debug_dirs must outlive every file that the cache opens. */
struct file_cache *file_cache_new(const word_vec *debug_dirs);
void file_cache_free(struct file_cache *cache);

/*
 * Gives a new reference to the file that a thread mapped at time_ns, or maps now if time_ns is 0.
 * It is never another file that has taken the path since. Returns -ENOEXEC if the file is not ELF.
 * root may be NULL.
 */
int file_cache_open(struct file_cache *cache, pid_t tid, struct root *root,
		    const struct mapping_record *record, uint64_t time_ns, struct object **object);

/* A new reference to the vDSO, which is the same in every 64-bit process; or NULL. */
struct object *file_cache_vdso(struct file_cache *cache);

/* Closes files that nothing has mapped for a while, and at once those that were also deleted. */
void file_cache_trim(struct file_cache *cache, uint64_t now_ns);
