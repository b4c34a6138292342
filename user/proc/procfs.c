#include "proc/procfs.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/fs.h"
#include "base/parse.h"

#define ENVIRONMENT_MAX_BYTES (8 * MIB)

/* The nth number in text, or the last one if there are fewer. */
static long long nth_number(const char *text, int n)
{
	long long value = 0;

	for (char *end; n-- >= 0; text = end) {
		long long next = strtoll(text, &end, 10);

		if (end == text)
			break;
		value = next;
	}
	return value;
}

int procfs_status(pid_t pid, struct process_status *status)
{
	AUTO_FREE char *text = fs_read_text("/proc/%d/status", pid);
	char *rest = text;

	if (!text)
		return last_error();
	*status = (struct process_status){ .innermost_pid = pid };
	for (const char *line, *value; (line = text_next_line(&rest));) {
		if ((value = after_prefix(line, "Name:\t"))) {
			snprintf(status->comm, sizeof(status->comm), "%s", value);
		} else if ((value = after_prefix(line, "State:\t"))) {
			status->state = *value;
		} else if ((value = after_prefix(line, "Tgid:"))) {
			status->tgid = (pid_t)nth_number(value, 0);
		} else if ((value = after_prefix(line, "PPid:"))) {
			status->parent = (pid_t)nth_number(value, 0);
		} else if ((value = after_prefix(line, "NStgid:"))) {
			status->innermost_pid = (pid_t)nth_number(value, 32);
		} else if ((value = after_prefix(line, "Uid:"))) {
			status->real_uid = nth_number(value, 0);
			status->fs_uid = nth_number(value, 3);
		} else if ((value = after_prefix(line, "CapEff:"))) {
			status->capabilities = strtoull(value, NULL, 16);
		}
	}
	return 0;
}

/* A field of /proc/PID/stat, as proc(5) numbers them. It must be one of those after the state. */
static int read_stat_field(pid_t pid, int field, uint64_t *value)
{
	AUTO_FREE char *text = fs_read_text("/proc/%d/stat", pid);
	const char *after_name = text ? strrchr(text, ')') : NULL;

	if (!after_name || strlen(after_name) < 4)
		return -ESRCH;
	*value = nth_number(after_name + 4, field - 4);
	return 0;
}

uint64_t procfs_number(const char *text, const char *label, uint64_t otherwise)
{
	const char *found = text ? strstr(text, label) : NULL;

	return found ? strtoull(found + strlen(label), NULL, 10) : otherwise;
}

pid_t procfs_parent(pid_t pid)
{
	uint64_t parent;

	return read_stat_field(pid, 4, &parent) ? 0 : (pid_t)parent;
}

int procfs_start_time(pid_t pid, uint64_t *unix_ns)
{
	uint64_t ticks;

	if (read_stat_field(pid, 22, &ticks))
		return -ESRCH;
	*unix_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
		   ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
	return 0;
}

void procfs_list(const char *folder, u32_vec *numbers)
{
	AUTO_CLOSEDIR DIR *dir = opendir(folder);
	uint64_t number;

	for (const struct dirent *entry; dir && (entry = readdir(dir));)
		if (parse_unsigned(entry->d_name, 1, INT32_MAX, &number) == 0)
			vec_push(numbers, number);
}

static bool is_live(pid_t tid)
{
	struct process_status status;

	return procfs_status(tid, &status) == 0 && status.state != 'Z' && status.state != 'X';
}

pid_t procfs_live_thread(pid_t pid)
{
	CLEANUP(u32_vec_free) u32_vec tids = { 0 };
	char folder[32];

	if (is_live(pid))
		return pid;
	snprintf(folder, sizeof(folder), "/proc/%d/task", pid);
	procfs_list(folder, &tids);
	vec_each(&tids, tid)
		if (is_live((pid_t)*tid))
			return (pid_t)*tid;
	return 0;
}

int procfs_rank(pid_t tid, int64_t *rank)
{
	/*
	 * Slurm comes last: under sbatch, every rank that mpirun starts inherits one value of it.
	 */
	static const char *const names[] = {
		"OMPI_COMM_WORLD_RANK=", "PMI_RANK=",	 "PMIX_RANK=",
		"MV2_COMM_WORLD_RANK=",	 "PALS_RANKID=", "SLURM_PROCID="
	};
	AUTO_CLOSE int fd = fs_open(O_RDONLY, "/proc/%d/environ", tid);
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;

	if (fd < 0 || fs_read_all(fd, ENVIRONMENT_MAX_BYTES, &bytes, &size) || !size)
		return fd == -EACCES ? -ENOENT : -EAGAIN;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		for (const char *entry = bytes; entry < bytes + size; entry += strlen(entry) + 1) {
			const char *value = after_prefix(entry, names[i]);
			uint64_t number;

			if (value && parse_unsigned(value, 0, INT64_MAX, &number) == 0) {
				*rank = (int64_t)number;
				return 0;
			}
		}
	}
	return -ENOENT;
}

char *procfs_cmdline(pid_t tid)
{
	AUTO_CLOSE int fd = fs_open(O_RDONLY, "/proc/%d/cmdline", tid);
	char text[CMDLINE_MAX_BYTES + 1];
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof(text));

	for (ssize_t i = 0; i < size; i++)
		text[i] = (char)(text[i] ?: ' ');
	/* A title is padded to the length of the arguments that it overwrote. */
	while (size > 0 && text[size - 1] == ' ')
		size--;
	if (size <= 0)
		return NULL;
	return xasprintf("%.*s%s", (int)MIN(size, CMDLINE_MAX_BYTES), text,
			 size > CMDLINE_MAX_BYTES ? "..." : "");
}

/* Reads a number and passes over the separator that follows it. */
static uint64_t next_field(char **text, int base)
{
	uint64_t value = strtoull(*text, text, base);

	*text += **text != '\0';
	return value;
}

bool procfs_next_any_mapping(char **text, struct mapping_record *record)
{
	for (char *line; (line = text_next_line(text));) {
		record->start = next_field(&line, 16);
		record->end = next_field(&line, 16);
		if (strnlen(line, 5) < 5)
			continue;
		record->is_executable = line[2] == 'x';
		record->is_writable = line[1] == 'w';
		record->is_shared = line[3] == 's';
		line += 5;
		record->file_offset = next_field(&line, 16);
		uint64_t major = next_field(&line, 16);

		record->device = makedev(major, next_field(&line, 16));
		record->inode = next_field(&line, 10);
		record->path = line + strspn(line, " ");
		return true;
	}
	return false;
}

bool procfs_next_mapping(char **text, struct mapping_record *record)
{
	while (procfs_next_any_mapping(text, record))
		if (record->is_executable)
			return true;
	return false;
}
