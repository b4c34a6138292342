#include <sys/sysmacros.h>

#include "unit.h"
#include "wait/file_lock.h"

TEST(lines_of_proc_locks_give_their_kind_process_and_file)
{
	struct file_lock lock;

	assert_true(file_lock_parse("12:  -> POSIX  ADVISORY  WRITE 345 fd:01:6789 10 19", &lock));
	assert_true(lock.number == 12 && lock.is_waiting && lock.kind == FILE_LOCK_POSIX);
	assert_true(lock.pid == 345 && lock.inode == 6789 && lock.first_byte == 10);
	assert_true(major(lock.device) == 0xfd && minor(lock.device) == 1);
	assert_true(file_lock_parse("\t1: OFDLCK ADVISORY  READ -1 00:1a:5 0 EOF", &lock));
	assert_true(!lock.is_waiting && lock.kind == FILE_LOCK_OFD && lock.pid == -1);
	assert_false(file_lock_parse("2: LEASE  ACTIVE    READ 7 08:01:5 0 EOF", &lock));
}

TEST(a_line_of_proc_locks_that_ends_before_its_file_is_refused)
{
	const char *line = "3: FLOCK  ADVISORY  WRITE 7 08:01:5 0 EOF";
	struct file_lock lock;

	for (size_t length = 0; length <= (size_t)(strstr(line, "08") - line); length++) {
		AUTO_FREE char *part = xstrndup(line, length);

		assert_false(file_lock_parse(part, &lock));
	}
}
