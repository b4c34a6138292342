/* `tracer doctor`: checks each thing that tracer needs, and says how to get what is missing. */
#include <linux/capability.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/args.h"
#include "elf/obstacle.h"
#include "kernel/kernel.h"
#include "proc/cgroup.h"
#include "proc/limits.h"
#include "proc/sideband.h"
#include "proc/tracker.h"
#include "runtime/stacks.h"
#include "session/session.h"
#include "source/profile/source.h"
#include "sym/all_symbols.h"
#include "unwind/cfi.h"
#include "uprobe/uprobe_link.h"

#define PROCESSES_MAX_COUNT 1000
#define SHOWN_PROCESSES_MAX_COUNT 20
#define LISTED_FILES_MAX_COUNT 4

#define HAS_SYMBOLS "all symbols"
#define IS_STRIPPED "stripped, so only exported functions have names"
#define HAS_NO_RULES "no unwind rules, so they are inferred from the code"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE,
	VERDICT_FAIL,
};

/* Files of which the same is to be said. */
struct file_list {
	size_t count;
	char names[512]; /* of the first few */
};

/* What has been found of a target so far. */
struct survey {
	struct interner seen; /* files */
	struct file_list whole, stripped, without_rules;
	size_t shown, alike; /* processes; the second kind has nothing that the first has not */
};

/* Prints one line of the result. Returns whether the verdict is a failure. */
PRINTF(3) static bool say(enum verdict verdict, const char *topic, const char *format, ...)
{
	static const char *const words[] = { "ok", "note", "FAIL" };
	char text[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	AUTO_FREE char *safe = text_printable(text);

	printf("%-5s %-14s %s\n", words[verdict], topic, safe);
	fflush(stdout);
	return verdict == VERDICT_FAIL;
}

/* Prints problem as a failure and frees it, or prints all_well if it is NULL. */
static bool say_unless(char *problem, const char *topic, const char *all_well)
{
	bool failed = say(problem ? VERDICT_FAIL : VERDICT_OK, topic, "%s", problem ?: all_well);

	free(problem);
	return failed;
}

/* Loads and attaches a profile of our own process, but never starts it. */
static bool check_sampling(void)
{
	CLEANUP(target_free) struct target target = { .kind = TARGET_PIDS };
	CLEANUP(query_free) struct query query = { .has_stack = true };
	CLEANUP(session_free_at) struct session *session = NULL;
	struct session_options options = { .target = &target,
					   .stack_max_bytes = STACK_DEFAULT_BYTES };
	struct job_request request = { &source_profile, &(struct profile_options){ 0 }, &query };

	vec_push(&target.pids, getpid());
	if (target_resolve(&target) || session_new(&options, &request, 1, &session))
		return say(VERDICT_FAIL, "sampling",
			   "cannot start, for the reason in the error above");
	return say(VERDICT_OK, "sampling", "the BPF program loads and attaches");
}

static void check_events(void)
{
	for (int is_missing = 0; is_missing < 2; is_missing++) {
		char list[512] = "";

		for (const struct profile_event *event = profile_events; event->name; event++)
			if ((profile_event_probe(event) != 0) == is_missing)
				snprintf(list + strlen(list), sizeof(list) - strlen(list), "%s%s",
					 *list ? ", " : "", event->name);
		if (*list)
			say(is_missing ? VERDICT_NOTE : VERDICT_OK, "events",
			    is_missing ? "no %s; in a virtual machine, have the host expose its "
					 "counters" :
					 "%s",
			    list);
	}
}

static void check_uprobes(void)
{
	struct uprobe_features features = uprobe_features_probe();

	if (access("/sys/bus/event_source/devices/uprobe", F_OK))
		say(VERDICT_NOTE, "uprobes",
		    "this kernel has none, so usdt and func cannot work; boot one built with "
		    "CONFIG_UPROBE_EVENTS=y");
	else if (!features.has_multi && !kernel_has_capability(CAP_SYS_ADMIN))
		say(VERDICT_NOTE, "uprobes",
		    "usdt and func cannot attach on this kernel; grant CAP_SYS_ADMIN, or use Linux "
		    "6.6");
	else if (!features.has_multi)
		say(VERDICT_NOTE, "uprobes",
		    "attached one by one, and slow to remove; Linux 6.6 attaches them in bulk");
	else
		say(VERDICT_OK, "uprobes", "attached in bulk");
	if (kernel_trampoline_meets_seccomp())
		say(VERDICT_NOTE, "returns",
		    "func always probes return instructions, which is slower, because on this "
		    "kernel seccomp could kill a process in the return trampoline; Linux 6.14 "
		    "fixes that");
	else if (!features.has_sessions)
		say(VERDICT_NOTE, "returns",
		    "func uses the kernel's return trampoline only with plain -p, and otherwise "
		    "probes return instructions, which is slower; Linux 6.13 removes that limit");
	else
		say(VERDICT_OK, "returns",
		    "func uses the kernel's return trampoline wherever that is safe");
}

/*
 * Perf buffers are charged first to an allowance that all of a user's processes share
 * (kernel.perf_event_mlock_kb for each CPU), and then to the process's own limit.
 */
static void check_locked_memory(void)
{
	struct rlimit limit;

	if (!kernel_has_capability(CAP_IPC_LOCK) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
	    limit.rlim_cur < sideband_locked_bytes())
		say(VERDICT_NOTE, "locked memory",
		    "the perf buffers take %llu KiB and the limit is %llu KiB, so beside other "
		    "profilers they shrink or do not fit; %s",
		    sideband_locked_bytes() / KIB, limit.rlim_cur / KIB, REMEDY_FOR_LOCKED_MEMORY);
}

static void check_extras(void)
{
	AUTO_FREE char *dir = NULL, *name = NULL;

	if (cgroup_find_mount(&dir, &name))
		say(VERDICT_NOTE, "cgroups",
		    "v2 is not mounted, so --cgroup and --container cannot work; use -p PID -f");
	else
		say(VERDICT_OK, "cgroups", "v2 at %s", dir);
	for (const struct capability_need *need = kernel_capability_needs; need->topic; need++)
		if (!kernel_meets_need(need))
			say(VERDICT_NOTE, need->topic, "%s; grant %s", need->loss, need->name);
}

static void list_file(struct file_list *list, const struct object *object)
{
	size_t used = strlen(list->names);

	if (list->count++ < LISTED_FILES_MAX_COUNT)
		snprintf(list->names + used, sizeof(list->names) - used, "%s%s", used ? ", " : "",
			 path_base(object->path));
}

static void say_of_files(enum verdict verdict, const struct file_list *list, const char *finding)
{
	if (list->count > LISTED_FILES_MAX_COUNT)
		say(verdict, "files", "%s and %zu more (-v lists them): %s", list->names,
		    list->count - LISTED_FILES_MAX_COUNT, finding);
	else if (list->count)
		say(verdict, "files", "%s: %s", list->names, finding);
}

static void check_file(struct object *object, struct survey *survey)
{
	CLEANUP(cfi_free_at) struct cfi *cfi = NULL;
	bool has_rules =
		!cfi_open(object, CFI_EH_FRAME, &cfi) || !cfi_open(object, CFI_DEBUG_FRAME, &cfi);
	bool has_symtab = object_all_symbols(object)->has_symtab;
	AUTO_FREE char *obstacle = object_obstacle(object);

	if (!object->is_64_bit) {
		say(VERDICT_NOTE, "  file",
		    "%s: 32-bit, so stacks have only their innermost function, and it cannot be "
		    "probed",
		    object->path);
	} else if (obstacle) {
		say(VERDICT_NOTE, "  file", "%s: %s", object->path, obstacle);
	} else if (log_is_verbose()) {
		say(has_symtab && has_rules ? VERDICT_OK : VERDICT_NOTE, "  file", "%s: %s%s",
		    object->path, has_symtab ? HAS_SYMBOLS : IS_STRIPPED,
		    has_rules ? "" : "; " HAS_NO_RULES);
	} else {
		list_file(has_symtab ? &survey->whole : &survey->stripped, object);
		if (!has_rules)
			list_file(&survey->without_rules, object);
	}
}

static void check_jit(struct process *process)
{
	struct jit_space *space = jit_space_new(process);

	jit_space_catch_up(space, process, now_ns());
	AUTO_FREE char *advice = jit_space_advice(space);

	if (jit_space_has_map(space))
		say(VERDICT_OK, "  JIT code", "named by its runtime");
	else
		say(VERDICT_NOTE, "  JIT code", "%s", advice);
	jit_space_unref(space);
}

/* Returns whether tracer itself names the runtime's generated code. */
static bool check_runtime(const struct runtime_file *file)
{
	const struct runtime *runtime = file->runtime;
	bool names_frames = runtime->stacks && runtime->stacks->name_frame;
	bool has_frames = names_frames || (runtime->reader && runtime->reader->find_loops);
	AUTO_FREE char *name =
		xasprintf("%s%s%s", runtime->name, *file->version ? " " : "", file->version);

	if (has_frames && file->is_readable)
		say(VERDICT_OK, "  runtime", "%s: tracer reads its frames", name);
	else if (has_frames)
		say(VERDICT_NOTE, "  runtime",
		    "%s: tracer cannot read the frames of this version; docs/runtimes.md lists the "
		    "versions that it can",
		    name);
	else if (file->unread_entries.count)
		say(VERDICT_NOTE, "  runtime",
		    "%s: tracer cannot read its frames, so stacks show the interpreter's C "
		    "functions and not the script's",
		    name);
	return file->is_readable && names_frames;
}

static bool check_runtimes(const struct process *process)
{
	const struct object *previous = NULL;
	bool names_generated_code = false;

	vec_each(&process->mappings, mapping) {
		if (!mapping->object || mapping->object == previous)
			continue;
		const runtime_file_vec *files = runtime_files_of(mapping->object);

		previous = mapping->object;
		vec_each(files, file)
			names_generated_code |= check_runtime(file);
	}
	return names_generated_code;
}

static bool is_new_file(const struct mapping *mapping, const struct survey *survey)
{
	return mapping->object && *mapping->object->path == '/' &&
	       intern_find(&survey->seen, &mapping->object->id, sizeof(uint64_t)) == INTERN_NONE;
}

static bool is_lost_file(const struct mapping *mapping)
{
	return mapping->kind == MAPPING_LOST_FILE && *mapping->lost_path == '/';
}

static void check_process(struct tracker *tracker, pid_t pid, struct survey *survey)
{
	struct process *process = tracker_adopt(tracker, pid);
	bool has_news = process->has_generated_code || log_is_verbose();

	process_read_status(process);
	if (!process->mappings.count)
		return;
	vec_each(&process->mappings, mapping)
		has_news |= is_new_file(mapping, survey) || is_lost_file(mapping);
	if (!has_news) {
		survey->alike++;
		return;
	}
	survey->shown++;
	say(VERDICT_OK, "process", "%d (%s)", pid, process->status.comm);
	vec_each(&process->mappings, mapping) {
		if (is_new_file(mapping, survey)) {
			intern(&survey->seen, &mapping->object->id, sizeof(uint64_t));
			check_file(mapping->object, survey);
		} else if (is_lost_file(mapping)) {
			say(VERDICT_NOTE, "  file",
			    "%s: cannot be opened; a deleted file needs CAP_SYS_ADMIN or "
			    "CAP_CHECKPOINT_RESTORE",
			    mapping->lost_path);
		}
	}
	if (!check_runtimes(process) && process->has_generated_code)
		check_jit(process);
}

static bool check_target(struct target *target)
{
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };
	struct survey survey = { 0 };
	size_t checked = 0;

	if (target_resolve(target))
		return true;
	struct tracker *tracker = tracker_new(target, (struct tracker_listener){ 0 }, false);

	target_list(target, true, &pids);
	while (checked < pids.count && survey.shown < SHOWN_PROCESSES_MAX_COUNT &&
	       survey.alike < PROCESSES_MAX_COUNT)
		check_process(tracker, (pid_t)pids.items[checked++], &survey);
	tracker_free(tracker);
	interner_free(&survey.seen);
	if (survey.alike)
		say(VERDICT_OK, "processes", "%zu more, with the same files", survey.alike);
	say_of_files(VERDICT_OK, &survey.whole, HAS_SYMBOLS);
	say_of_files(VERDICT_NOTE, &survey.stripped, IS_STRIPPED "; debug packages name the rest");
	say_of_files(VERDICT_NOTE, &survey.without_rules, HAS_NO_RULES);
	if (checked < pids.count)
		say(VERDICT_NOTE, "target",
		    "%zu more processes were not checked; narrow it with --comm",
		    pids.count - checked);
	return !survey.shown &&
	       say(VERDICT_FAIL, "target",
		   "it has no process that can be read; check the target, and run with sudo");
}

static int doctor_run(struct args *args)
{
	struct utsname name = { 0 };

	if (args_need_no_operands(args))
		return EXIT_USAGE;
	uname(&name);
	char *problem = kernel_check_features()		?:
				kernel_check_lockdown() ?:
							  kernel_check_interrupt_reads();
	bool failed = say_unless(problem, "kernel", name.release);

	failed |= say_unless(kernel_check_privilege(), "privilege", "may load BPF programs");
	failed |= say_unless(kernel_check_btf(), "BTF", "present");
	failed = failed || check_sampling();
	if (!failed) {
		check_events();
		check_uprobes();
	}
	check_locked_memory();
	check_extras();
	if (args->target.kind)
		failed |= check_target(&args->target);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_doctor = {
	.name = "doctor",
	.operands = "[TARGET]",
	.summary = "What works here and for this target, and how to get the rest.",
	.examples = "  sudo tracer doctor\n"
		    "  sudo tracer doctor -p 1234\n",
	.option_groups = OPTIONS_TARGET | OPTIONS_GENERAL,
	.run = doctor_run,
};
