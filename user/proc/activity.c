#include "proc/activity.h"

#include "base/fs.h"
#include "proc/procfs.h"

#define READINGS_MAX_COUNT 4

/* The fields of /proc/PID/stat that we use. */
struct stat_line {
	uint32_t pid, parent;
	char state;
	uint64_t own_ticks, reaped_ticks;
	bool is_given, is_descendant;
};

typedef VEC(struct stat_line) stat_line_vec;

/* The process's name can hold anything, so the fields are counted from the last parenthesis. */
static bool parse_stat(char *text, struct stat_line *line)
{
	enum {
		STATE = 3,
		PPID,
		UTIME = 14,
		STIME,
		CUTIME,
		CSTIME
	};
	char *rest = text ? strrchr(text, ')') : NULL;
	uint64_t numbers[CSTIME + 1] = { 0 };

	if (!rest || strlen(rest) < 4)
		return false;
	line->state = rest[2];
	rest += 3;
	for (int field = PPID; field <= CSTIME; field++)
		numbers[field] = strtoull(rest, &rest, 10);
	line->parent = numbers[PPID];
	line->own_ticks = numbers[UTIME] + numbers[STIME];
	line->reaped_ticks = numbers[CUTIME] + numbers[CSTIME];
	return true;
}

static int compare_pids(const void *left, const void *right)
{
	const struct stat_line *a = left, *b = right;

	return ORDER(a->pid, b->pid);
}

static struct stat_line *find_line(const stat_line_vec *lines, uint32_t pid)
{
	return lines->count ? bsearch(&(struct stat_line){ .pid = pid }, lines->items, lines->count,
				      sizeof(*lines->items), compare_pids) :
			      NULL;
}

static stat_line_vec read_all_processes(void)
{
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };
	stat_line_vec lines = { 0 };

	procfs_list("/proc", &pids);
	vec_each(&pids, pid) {
		AUTO_FREE char *text = fs_read_text("/proc/%u/stat", *pid);
		struct stat_line line = { .pid = *pid };

		/* We may be a descendant ourselves, as when a shell traces itself. */
		if ((pid_t)*pid != getpid() && parse_stat(text, &line))
			vec_push(&lines, line);
	}
	vec_sort(&lines, compare_pids);
	return lines;
}

/* A child usually has a higher pid than its parent, so this takes few rounds. */
static void mark_descendants(const stat_line_vec *lines)
{
	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		vec_each(lines, line) {
			const struct stat_line *parent = find_line(lines, line->parent);

			if (!line->is_given && !line->is_descendant && parent &&
			    (parent->is_given || parent->is_descendant))
				line->is_descendant = has_grown = true;
		}
	}
}

/* Reads the given processes and their descendants again. False if one has gone meanwhile: its time
 * has then moved to its parent, which may have been read before that. */
static bool add_up(const stat_line_vec *lines, struct cpu_use *use)
{
	uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
	bool is_consistent = true;

	*use = (struct cpu_use){ 0 };
	vec_each(lines, line) {
		if (!line->is_given && !line->is_descendant)
			continue;
		AUTO_FREE char *text = fs_read_text("/proc/%u/stat", line->pid);

		if (!parse_stat(text, line)) {
			line->is_given = line->is_descendant = is_consistent = false;
			continue;
		}
		*(line->is_given ? &use->own_ns : &use->descendants_ns) +=
			line->own_ticks * tick_ns;
		use->descendants_ns += line->reaped_ticks * tick_ns;
	}
	return is_consistent;
}

struct cpu_use activity_cpu_use(const u32_vec *pids)
{
	stat_line_vec lines = read_all_processes();
	struct cpu_use use = { 0 };

	vec_each(pids, pid) {
		struct stat_line *line = find_line(&lines, *pid);

		if (line)
			line->is_given = true;
	}
	mark_descendants(&lines);
	for (int tries = 1; !add_up(&lines, &use) && tries < READINGS_MAX_COUNT;)
		tries++;
	vec_free(&lines);
	return use;
}

uint64_t activity_reaped_ns(uint32_t pid)
{
	AUTO_FREE char *text = fs_read_text("/proc/%u/stat", pid);
	struct stat_line line;

	return parse_stat(text, &line) ? line.reaped_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK)) : 0;
}

bool activity_is_blocked(const u32_vec *pids)
{
	bool has_blocked_thread = false;

	vec_each(pids, pid) {
		AUTO_FREE char *folder = xasprintf("/proc/%u/task", *pid);
		CLEANUP(u32_vec_free) u32_vec tids = { 0 };

		procfs_list(folder, &tids);
		vec_each(&tids, tid) {
			AUTO_FREE char *text = fs_read_text("%s/%u/stat", folder, *tid);
			struct stat_line line;

			if (!parse_stat(text, &line) || line.state == 'Z' || line.state == 'X')
				continue;
			if (line.state == 'R')
				return false;
			has_blocked_thread = true;
		}
	}
	return has_blocked_thread;
}
