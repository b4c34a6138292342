/* The files that targets map: opened at first sight, and shared by all who map them. */
#pragma once

#include "elf/object.h"
#include "proc/procfs.h"

/* A process's root folder, held so that its files can be found after it is gone. */
struct root {
	int fd;
	int references;
	uint64_t mount_id, inode;
};

/* The root of a live thread. That is likely, if the two are the same or the thread is gone. */
struct root *root_open(pid_t tid, struct root *likely);
struct root *root_ref(struct root *root);
void root_unref(struct root *root);

/* The path of a mapped file, without the kernel's mark for one that was deleted. */
char *file_path_of(const struct mapping_record *record);

struct file_cache;

struct file_cache *file_cache_new(void);
void file_cache_free(struct file_cache *cache);

/*
 * A new reference to the very file that a thread mapped at time_ns (0: it is mapped now), never to
 * one that has taken its path since. -ENOEXEC if it is not ELF. root may be NULL.
 */
int file_cache_open(struct file_cache *cache, pid_t tid, const struct root *root,
		    const struct mapping_record *record, uint64_t time_ns, struct object **object);

/* A new reference to the vDSO, which is the same in every 64-bit process; or NULL. */
struct object *file_cache_vdso(struct file_cache *cache);

/* Closes files that nothing has mapped for a while. */
void file_cache_trim(struct file_cache *cache, uint64_t now_ns);
