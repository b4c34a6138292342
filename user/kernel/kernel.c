#include "kernel/kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "arch/architecture.h"
#include "base/fs.h"
#include "base/log.h"
#include "proc/limits.h"
#include "proc/procfs.h"

#define VERSION(major, minor, patch) ((major)*100000000L + (minor)*100000L + (patch))
#define BTF_PATH "/sys/kernel/btf/vmlinux"

bool kernel_has_capability(int capability)
{
	struct process_status status;

	return procfs_status(getpid(), &status) == 0 && (status.capabilities >> capability & 1);
}

const struct capability_need kernel_capability_needs[] = {
	{ "other users", "CAP_SYS_PTRACE", CAP_SYS_PTRACE, CAP_SYS_PTRACE,
	  "other users' processes and containers may get no names and no probes" },
	{ "private files", "CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE,
	  "programs and perf maps that only their owner may read give no names" },
	{ "deleted files", "CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, CAP_SYS_ADMIN,
	  "libraries that were deleted or replaced give no names" },
	{ 0 },
};

bool kernel_meets_need(const struct capability_need *need)
{
	return kernel_has_capability(need->capability) || kernel_has_capability(need->stand_in);
}

static const char *missing_basics(void)
{
	bool has_bpf = kernel_has_capability(CAP_BPF),
	     has_perfmon = kernel_has_capability(CAP_PERFMON);

	if ((has_bpf && has_perfmon) || kernel_has_capability(CAP_SYS_ADMIN))
		return NULL;
	if (has_bpf || has_perfmon)
		return has_bpf ? "CAP_PERFMON" : "CAP_BPF";
	return "CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE";
}

/* Makes a system call with invalid arguments. The kernel would fail it with another errno. */
static bool is_filtered_out(long number)
{
	return prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER &&
	       syscall(number, -1L, -1L, -1L, -1L, -1L) && (errno == EPERM || errno == ENOSYS);
}

/* With perf_event_paranoid above 2, Debian's and Ubuntu's kernels need more than CAP_PERFMON. */
static bool refuses_perf_events(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY };
	AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, -1, sched_getcpu(), -1,
					 PERF_FLAG_FD_CLOEXEC);

	return fd < 0 && errno == EACCES;
}

char *kernel_check_privilege(void)
{
	AUTO_FREE char *uid_map = fs_read_text("/proc/self/uid_map");

	if (uid_map && !strstr(uid_map, "4294967295"))
		return xstrdup("no privilege to trace from inside a user namespace; run tracer as "
			       "the host's root");
	const char *missing = missing_basics();

	if (missing)
		return xasprintf("no privilege to trace; run it as root with sudo, or grant %s",
				 missing);
	if (is_filtered_out(SYS_bpf) || is_filtered_out(SYS_perf_event_open))
		return xstrdup(
			"a seccomp filter forbids bpf or perf_event_open; allow both, or grant "
			"CAP_SYS_ADMIN, without which podman's default profile forbids them");
	if (!kernel_has_capability(CAP_SYS_ADMIN) && refuses_perf_events())
		return xstrdup("no privilege to open perf events; grant CAP_SYS_ADMIN, or lower "
			       "kernel.perf_event_paranoid to 2");
	return NULL;
}

char *kernel_check_btf(void)
{
	struct stat status;

	if (stat(BTF_PATH, &status) == 0 && status.st_size > 0)
		return NULL;
	return xstrdup("the kernel's BTF is missing (" BTF_PATH
		       "); mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

static bool has_helper(const struct btf *btf, const struct btf_type *helpers, const char *name)
{
	for (int i = 0; i < btf_vlen(helpers); i++)
		if (streq(btf__name_by_offset(btf, btf_enum(helpers)[i].name_off), name))
			return true;
	return false;
}

/* A kernel's BTF lists its BPF helpers, backported ones too, and anyone may read it. */
char *kernel_check_features(void)
{
	/* The newest of those that our programs call: from Linux 5.17, 5.18 and 5.19. */
	static const char *const needed[] = { "loop", "copy_from_user_task",
					      "ringbuf_reserve_dynptr" };
	struct btf *btf = btf__parse_raw(BTF_PATH);
	int id = btf ? btf__find_by_name_kind(btf, "bpf_func_id", BTF_KIND_ENUM) : -ENOENT;
	struct utsname name = { 0 };
	char *problem = NULL;

	uname(&name);
	for (size_t i = 0; id > 0 && !problem && i < ARRAY_SIZE(needed); i++) {
		AUTO_FREE char *enumerator = xasprintf("BPF_FUNC_%s", needed[i]);

		if (!has_helper(btf, btf__type_by_id(btf, id), enumerator))
			problem =
				xasprintf("kernel %s is too old: it lacks the BPF helper bpf_%s(); "
					  "upgrade to Linux 6.1 or later",
					  name.release, needed[i]);
	}
	btf__free(btf);
	return problem;
}

/* Loads a program that only calls a helper, which takes a buffer, its size and an address. */
static bool may_call(enum bpf_func_id helper)
{
	const struct bpf_insn steps[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10 },
		{ BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ BPF_JMP | BPF_CALL, .imm = helper },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", steps,
					  ARRAY_SIZE(steps), NULL);

	return fd >= 0;
}

/* securityfs, which tells the mode, is rarely mounted in a container. So we test its effect. */
char *kernel_check_lockdown(void)
{
	if (may_call(BPF_FUNC_probe_read_kernel) || !may_call(BPF_FUNC_probe_read_user))
		return NULL;
	return xstrdup("kernel lockdown forbids BPF programs to read kernel memory; boot with "
		       "lockdown=integrity in place of lockdown=confidentiality");
}

int kernel_require(void)
{
	AUTO_FREE char *problem = kernel_check_privilege() ?: kernel_check_btf();
	const struct capability_need *ptrace = kernel_capability_needs;

	if (problem)
		return log_error(-EPERM, "%s", problem);
	if (!kernel_meets_need(ptrace))
		log_info("%s; grant %s", ptrace->loss, ptrace->name);
	return 0;
}

static long parse_version(const char *text)
{
	long parts[3] = { 0 };
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++, text = end + 1) {
		parts[i] = strtol(text, &end, 10);
		if (*end != '.')
			break;
	}
	return VERSION(parts[0], parts[1], parts[2]);
}

bool kernel_deadlocks_in_interrupts(const char *release, const char *version)
{
	/* Debian calls every 6.1 kernel 6.1.0, and gives the true release here. */
	const char *debian = strstr(version, "Debian ");
	long running = parse_version(debian ? debian + strlen("Debian ") : release);

	/* "mm: Fix copy_from_user_nofault()" reached 6.1.36, 6.3.10 and 6.4. */
	return (running >= VERSION(5, 19, 0) && running < VERSION(6, 1, 36)) ||
	       (running >= VERSION(6, 2, 0) && running < VERSION(6, 3, 10));
}

char *kernel_check_interrupt_reads(void)
{
	struct utsname name;

	if (uname(&name) || !kernel_deadlocks_in_interrupts(name.release, name.version))
		return NULL;
	return xasprintf("kernel %s can deadlock when a sampler reads user memory; upgrade to "
			 "6.1.36, 6.3.10 or later, or pass --unsafe-kernel if yours has the fix",
			 name.release);
}

static void exit_quietly(int signal_number)
{
	_exit(0);
}

/*
 * Makes the uretprobe system call in a child process, and returns its errno. Returns 0 if the call
 * ran, which raises SIGILL when it does not come from the kernel's trampoline.
 */
static int try_trampoline_call(bool is_filtered)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, arch.trampoline_syscall, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();
	int status = 0;

	if (pid == 0) {
		signal(SIGILL, exit_quietly);
		if (is_filtered && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
				    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
					  &(struct sock_fprog){ ARRAY_SIZE(steps), steps })))
			_exit(EPERM);
		_exit(syscall(arch.trampoline_syscall) ? errno : 0);
	}
	return pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status) ?
		       WEXITSTATUS(status) :
		       EPERM;
}

bool kernel_trampoline_meets_seccomp(void)
{
	/* Older kernels have no such system call, and newer ones exempt it from seccomp. */
	return arch.trampoline_syscall && try_trampoline_call(true) == EPERM &&
	       try_trampoline_call(false) != ENOSYS;
}

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list args)
{
	return log_is_verbose() && level == LIBBPF_WARN ? vfprintf(stderr, format, args) : 0;
}

void kernel_route_logs(void)
{
	libbpf_set_print(print_libbpf);
}

static const char *remedy_for(int error)
{
	switch (error) {
	case -EMFILE:
		return REMEDY_FOR_DESCRIPTORS;
	case -ENOMEM:
		return "free some memory, or lower --buffer-size";
	/* kernel_require() has found the usual privileges, so to run as root would not help. */
	case -EPERM:
	case -EACCES:
		return "-v shows the kernel's reason; if there is none, look for a denial by "
		       "SELinux or AppArmor";
	default:
		return "-v shows the kernel's reason, and `tracer doctor` what this kernel lacks";
	}
}

int kernel_explain(int error, const char *step)
{
	if (error == -ELOCKED_MEMORY)
		return log_error(error, "cannot %s: they exceed the limit on locked memory; %s",
				 step, REMEDY_FOR_LOCKED_MEMORY);
	/* These take too long to check before every run. */
	AUTO_FREE char *cause = error == -EMFILE || error == -ENOMEM ? NULL :
				kernel_check_features()		     ?:
								       kernel_check_lockdown();

	if (cause)
		return log_error(error, "cannot %s: %s", step, cause);
	return log_error(error, "cannot %s: %s; %s", step, strerror(-error), remedy_for(error));
}
