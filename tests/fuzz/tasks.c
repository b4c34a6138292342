/* CPython's objects, from its modules to the frames of its tasks, all read from a target's memory.
 */
#include "../unit/runtime/fake_python.h"
#include "fuzz.h"

/*
 * An input damages a sound heap. Each five bytes are the index of a word, and then either a number
 * to put there, or the index of the word that it is to point at.
 */
FUZZ(python_tasks)
{
	struct cursor input = cursor_over(bytes, size);
	CLEANUP(fake_python_free_at) struct fake_python *python = fake_python_new();
	CLEANUP(task_list_free) struct task_list list;

	while (cursor_left(&input) >= 5) {
		uint64_t *word =
			&python->words[cursor_unsigned(&input, 2) % ARRAY_SIZE(python->words)];
		bool is_pointer = cursor_u8(&input) & 1;
		int64_t value = cursor_signed(&input, 2);

		*word = is_pointer ? (uintptr_t)&python->words[(size_t)value % python->used_words] :
				     (uint64_t)value;
	}
	fake_python_list(python, &list);
	vec_each(&list.tasks, task)
		fuzz_touch(intern_bytes(&list.strings, task->name));
	return list.tasks.count == 2;
}
