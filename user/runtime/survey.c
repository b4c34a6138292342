#include "runtime/survey.h"

#include "base/fs.h"
#include "runtime/runtime.h"

static uint16_t survey_process(struct file_cache *files, pid_t tid)
{
	AUTO_FREE char *text = fs_read_text("/proc/%d/maps", tid);
	struct root *root = root_open(tid, NULL);
	struct mapping_record record;
	uint16_t kinds = 0;

	for (char *rest = text; procfs_next_mapping(&rest, &record);) {
		CLEANUP(object_unref_at) struct object *object = NULL;

		if (!record.inode || file_cache_open(files, tid, root, &record, 0, &object))
			continue;
		const struct interpreter_file *file = interpreter_file_of(object);

		kinds |= file && file->is_known ? 1U << file->interpreter.kind : 0;
	}
	root_unref(root);
	return kinds;
}

uint16_t interpreters_running_in(const struct target *target)
{
	struct file_cache *files = file_cache_new(&target->debug_dirs);
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };
	uint16_t kinds = 0;

	target_list(target, true, &pids);
	vec_each(&pids, pid)
		kinds |= survey_process(files, procfs_live_thread((pid_t)*pid));
	file_cache_free(files);
	return kinds;
}
