/* The kernel's text about a process, in which the process chooses the paths. */
#include "proc/procfs.h"
#include "fuzz.h"
#include "wait/file_lock.h"

FUZZ(procfs)
{
	AUTO_FREE char *text = fuzz_text(bytes, size);
	struct mapping_record record;
	struct file_lock lock;
	bool is_understood = file_lock_parse(text, &lock);

	require(!is_understood || lock.kind < FILE_LOCK_KIND_COUNT);
	for (char *rest = text; procfs_next_any_mapping(&rest, &record); is_understood = true)
		fuzz_touch(record.path);
	return is_understood;
}
