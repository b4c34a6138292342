#include "kernel/kernel.h"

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

#include "base/fs.h"
#include "base/log.h"
#include "proc/limits.h"
#include "proc/procfs.h"

#define VERSION(major, minor, patch) ((major)*100000000L + (minor)*100000L + (patch))
#define SYSCALL_URETPROBE 335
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

/* The kernel itself would find fault with the arguments. */
static bool is_filtered_out(long number)
{
	return prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER &&
	       syscall(number, -1L, -1L, -1L, -1L, -1L) && (errno == EPERM || errno == ENOSYS);
}

/* Debian's and Ubuntu's kernels have a level of paranoia at which CAP_PERFMON is not enough. */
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

/* Makes the trampoline's call in a child. Returns its errno; 0 if it ran, which from anywhere else
 * raises SIGILL. */
static int try_trampoline_call(bool is_filtered)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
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
		_exit(syscall(SYSCALL_URETPROBE) ? errno : 0);
	}
	return pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status) ?
		       WEXITSTATUS(status) :
		       EPERM;
}

bool kernel_trampoline_meets_seccomp(void)
{
	/* Older kernels have no such call, and newer ones let it pass every filter. */
	return try_trampoline_call(true) == EPERM && try_trampoline_call(false) != ENOSYS;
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

int kernel_explain(int error, const char *step)
{
	const char *remedy = "Linux 6.1 or later is needed; -v shows the kernel's reason";

	if (error == -EPERM || error == -EACCES)
		remedy = "run as root, or see what `tracer doctor` finds missing; -v shows the "
			 "kernel's reason";
	else if (error == -EMFILE)
		remedy = REMEDY_FOR_DESCRIPTORS;
	else if (error == -ENOMEM)
		remedy = "free some memory, or lower --buffer-size";
	return log_error(error, "cannot %s: %s; %s", step, strerror(-error), remedy);
}
