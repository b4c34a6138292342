#include "source/syscalls/constants.h"

/* The C library's fcntl.h has 0 for O_LARGEFILE, which some programs do pass. */
#include <linux/fadvise.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* The C library keeps these to itself. */
#define KERNEL_SA_RESTORER 0x04000000
#define KERNEL_SIGRTMIN 32
#define KERNEL_SIGRTMAX 64

/* clang-format off */
#define N(name) { (name), #name }
#define LIST(...) ((const struct constant[]){ __VA_ARGS__, { 0 } })
/* clang-format on */

const struct constant_set open_flags = {
	.choices = LIST(N(O_RDONLY), N(O_WRONLY), N(O_RDWR)),
	.choice_mask = O_ACCMODE,
	.flags = LIST(N(O_CREAT), N(O_EXCL), N(O_NOCTTY), N(O_TRUNC), N(O_APPEND), N(O_NONBLOCK),
		      N(O_SYNC), N(O_DSYNC), N(O_DIRECT), N(O_LARGEFILE), N(O_NOFOLLOW),
		      N(O_NOATIME), N(O_CLOEXEC), N(O_PATH), N(O_TMPFILE), N(O_DIRECTORY),
		      N(FASYNC)),
};

const struct constant_set fd_flags = { .flags = LIST(N(O_NONBLOCK), N(O_DIRECT), N(O_CLOEXEC)) };

const struct constant_set epoll_flags = { .flags = LIST(N(EPOLL_CLOEXEC)) };

const struct constant_set eventfd_flags = { .flags = LIST(N(EFD_SEMAPHORE), N(EFD_CLOEXEC),
							  N(EFD_NONBLOCK)) };

const struct constant_set descriptor_flags = { .flags = LIST(N(FD_CLOEXEC)) };

const struct constant_set at_flags = {
	.flags = LIST(N(AT_SYMLINK_NOFOLLOW), N(AT_SYMLINK_FOLLOW), N(AT_NO_AUTOMOUNT),
		      N(AT_EMPTY_PATH), N(AT_RECURSIVE)),
};

const struct constant_set unlink_flags = { .flags = LIST(N(AT_REMOVEDIR)) };

const struct constant_set access_flags = {
	.flags = LIST(N(AT_SYMLINK_NOFOLLOW), N(AT_EACCESS), N(AT_EMPTY_PATH)),
};

const struct constant_set access_modes = {
	.flags = LIST(N(R_OK), N(W_OK), N(X_OK)),
	.none = "F_OK",
};

const struct constant_set rename_flags = {
	.flags = LIST(N(RENAME_NOREPLACE), N(RENAME_EXCHANGE), N(RENAME_WHITEOUT)),
};

const struct constant_set statx_flags = {
	.choices = LIST(N(AT_STATX_SYNC_AS_STAT), N(AT_STATX_FORCE_SYNC), N(AT_STATX_DONT_SYNC)),
	.choice_mask = AT_STATX_SYNC_TYPE,
	.flags = LIST(N(AT_SYMLINK_NOFOLLOW), N(AT_NO_AUTOMOUNT), N(AT_EMPTY_PATH)),
};

const struct constant_set statx_fields = {
	.flags = LIST(N(STATX_ALL), N(STATX_BASIC_STATS), N(STATX_TYPE), N(STATX_MODE),
		      N(STATX_NLINK), N(STATX_UID), N(STATX_GID), N(STATX_ATIME), N(STATX_MTIME),
		      N(STATX_CTIME), N(STATX_INO), N(STATX_SIZE), N(STATX_BLOCKS), N(STATX_BTIME),
		      N(STATX_MNT_ID)),
};

const struct constant_set file_types = {
	.choices = LIST(N(S_IFREG), N(S_IFDIR), N(S_IFLNK), N(S_IFCHR), N(S_IFBLK), N(S_IFIFO),
			N(S_IFSOCK)),
	.choice_mask = S_IFMT,
	.flags = LIST(N(S_ISUID), N(S_ISGID), N(S_ISVTX)),
};

const struct constant_set seek_origins = {
	.choices = LIST(N(SEEK_SET), N(SEEK_CUR), N(SEEK_END), N(SEEK_DATA), N(SEEK_HOLE)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set file_advice = {
	.choices = LIST(N(POSIX_FADV_NORMAL), N(POSIX_FADV_RANDOM), N(POSIX_FADV_SEQUENTIAL),
			N(POSIX_FADV_WILLNEED), N(POSIX_FADV_DONTNEED), N(POSIX_FADV_NOREUSE)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set flock_operations = {
	.flags = LIST(N(LOCK_SH), N(LOCK_EX), N(LOCK_NB), N(LOCK_UN)),
};

const struct constant_set lock_types = {
	.choices = LIST(N(F_RDLCK), N(F_WRLCK), N(F_UNLCK)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set fcntl_commands = {
	.choices = LIST(N(F_DUPFD), N(F_DUPFD_CLOEXEC), N(F_GETFD), N(F_SETFD), N(F_GETFL),
			N(F_SETFL), N(F_GETLK), N(F_SETLK), N(F_SETLKW), N(F_OFD_GETLK),
			N(F_OFD_SETLK), N(F_OFD_SETLKW), N(F_GETOWN), N(F_SETOWN), N(F_GETSIG),
			N(F_SETSIG), N(F_GETLEASE), N(F_SETLEASE), N(F_NOTIFY), N(F_GETPIPE_SZ),
			N(F_SETPIPE_SZ), N(F_ADD_SEALS), N(F_GET_SEALS)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set ioctl_requests = {
	.choices =
		LIST(N(TCGETS), N(TCSETS), N(TCSETSW), N(TCSETSF), N(TCFLSH), N(TIOCGWINSZ),
		     N(TIOCSWINSZ), N(TIOCGPGRP), N(TIOCSPGRP), N(TIOCSCTTY), N(TIOCNOTTY),
		     N(TIOCOUTQ), N(TIOCGPTN), N(FIONREAD), N(FIONBIO), N(FIOASYNC), N(FIOCLEX),
		     N(FIONCLEX), N(FICLONE), N(FS_IOC_GETFLAGS), N(FS_IOC_SETFLAGS),
		     N(BLKGETSIZE64), N(BLKSSZGET), N(SIOCGIFCONF), N(SIOCGIFNAME), N(SIOCGIFINDEX),
		     N(SIOCGIFFLAGS), N(SIOCGIFADDR), N(SIOCGIFHWADDR), N(SIOCGIFMTU)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set mount_flags = {
	.flags = LIST(N(MS_RDONLY), N(MS_NOSUID), N(MS_NODEV), N(MS_NOEXEC), N(MS_SYNCHRONOUS),
		      N(MS_REMOUNT), N(MS_NOATIME), N(MS_NODIRATIME), N(MS_BIND), N(MS_MOVE),
		      N(MS_REC), N(MS_SILENT), N(MS_UNBINDABLE), N(MS_PRIVATE), N(MS_SLAVE),
		      N(MS_SHARED), N(MS_RELATIME), N(MS_STRICTATIME)),
};

const struct constant_set protections = {
	.flags = LIST(N(PROT_READ), N(PROT_WRITE), N(PROT_EXEC), N(PROT_GROWSDOWN)),
	.none = "PROT_NONE",
};

const struct constant_set map_flags = {
	.choices = LIST(N(MAP_SHARED), N(MAP_PRIVATE), N(MAP_SHARED_VALIDATE)),
	.choice_mask = MAP_TYPE,
	.flags = LIST(N(MAP_FIXED), N(MAP_ANONYMOUS), N(MAP_NORESERVE), N(MAP_POPULATE),
		      N(MAP_NONBLOCK), N(MAP_GROWSDOWN), N(MAP_DENYWRITE), N(MAP_EXECUTABLE),
		      N(MAP_LOCKED), N(MAP_STACK), N(MAP_HUGETLB), N(MAP_SYNC),
		      N(MAP_FIXED_NOREPLACE)),
};

const struct constant_set remap_flags = {
	.flags = LIST(N(MREMAP_MAYMOVE), N(MREMAP_FIXED), N(MREMAP_DONTUNMAP)),
};

const struct constant_set memory_advice = {
	.choices = LIST(N(MADV_NORMAL), N(MADV_RANDOM), N(MADV_SEQUENTIAL), N(MADV_WILLNEED),
			N(MADV_DONTNEED), N(MADV_FREE), N(MADV_REMOVE), N(MADV_DONTFORK),
			N(MADV_DOFORK), N(MADV_MERGEABLE), N(MADV_UNMERGEABLE), N(MADV_HUGEPAGE),
			N(MADV_NOHUGEPAGE), N(MADV_DONTDUMP), N(MADV_DODUMP), N(MADV_WIPEONFORK),
			N(MADV_KEEPONFORK), N(MADV_COLD), N(MADV_PAGEOUT), N(MADV_POPULATE_READ),
			N(MADV_POPULATE_WRITE)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set families = {
	.choices =
		LIST(N(AF_UNSPEC), N(AF_UNIX), N(AF_INET), N(AF_INET6), N(AF_NETLINK), N(AF_PACKET),
		     N(AF_VSOCK), N(AF_ALG), N(AF_XDP), N(AF_BLUETOOTH), N(AF_CAN)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set socket_types = {
	.choices = LIST(N(SOCK_STREAM), N(SOCK_DGRAM), N(SOCK_RAW), N(SOCK_SEQPACKET)),
	.choice_mask = 0xf,
	.flags = LIST(N(SOCK_CLOEXEC), N(SOCK_NONBLOCK)),
};

const struct constant_set socket_flags = { .flags = LIST(N(SOCK_CLOEXEC), N(SOCK_NONBLOCK)) };

const struct constant_set internet_protocols = {
	.choices = LIST(N(IPPROTO_IP), N(IPPROTO_ICMP), N(IPPROTO_TCP), N(IPPROTO_UDP),
			N(IPPROTO_ICMPV6), N(IPPROTO_SCTP), N(IPPROTO_RAW), N(IPPROTO_MPTCP)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set message_flags = {
	.flags = LIST(N(MSG_OOB), N(MSG_PEEK), N(MSG_DONTROUTE), N(MSG_CTRUNC), N(MSG_TRUNC),
		      N(MSG_DONTWAIT), N(MSG_EOR), N(MSG_WAITALL), N(MSG_CONFIRM), N(MSG_ERRQUEUE),
		      N(MSG_NOSIGNAL), N(MSG_MORE), N(MSG_WAITFORONE), N(MSG_ZEROCOPY),
		      N(MSG_FASTOPEN), N(MSG_CMSG_CLOEXEC)),
};

const struct constant_set shutdown_modes = {
	.choices = LIST(N(SHUT_RD), N(SHUT_WR), N(SHUT_RDWR)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set option_levels = {
	.choices = LIST(N(SOL_SOCKET), N(SOL_IP), N(SOL_TCP), N(SOL_IPV6), N(SOL_PACKET),
			N(SOL_NETLINK), N(SOL_TLS), { IPPROTO_UDP, "SOL_UDP" }),
	.choice_mask = UINT64_MAX,
};

const struct constant_set socket_options = {
	.choices = LIST(N(SO_REUSEADDR), N(SO_REUSEPORT), N(SO_TYPE), N(SO_ERROR), N(SO_BROADCAST),
			N(SO_SNDBUF), N(SO_RCVBUF), N(SO_KEEPALIVE), N(SO_LINGER), N(SO_PRIORITY),
			N(SO_PASSCRED), N(SO_PEERCRED), N(SO_RCVLOWAT), N(SO_RCVTIMEO),
			N(SO_SNDTIMEO), N(SO_BINDTODEVICE), N(SO_ATTACH_FILTER), N(SO_TIMESTAMP),
			N(SO_ACCEPTCONN), N(SO_MARK), N(SO_PROTOCOL), N(SO_DOMAIN), N(SO_ZEROCOPY)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set tcp_options = {
	.choices = LIST(N(TCP_NODELAY), N(TCP_MAXSEG), N(TCP_CORK), N(TCP_KEEPIDLE),
			N(TCP_KEEPINTVL), N(TCP_KEEPCNT), N(TCP_DEFER_ACCEPT), N(TCP_INFO),
			N(TCP_QUICKACK), N(TCP_CONGESTION), N(TCP_USER_TIMEOUT), N(TCP_FASTOPEN),
			N(TCP_NOTSENT_LOWAT), N(TCP_FASTOPEN_CONNECT), N(TCP_ULP)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set ip_options = {
	.choices = LIST(N(IP_TOS), N(IP_TTL), N(IP_OPTIONS), N(IP_PKTINFO), N(IP_MTU_DISCOVER),
			N(IP_RECVERR), N(IP_FREEBIND), N(IP_TRANSPARENT),
			N(IP_BIND_ADDRESS_NO_PORT), N(IP_ADD_MEMBERSHIP)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set ipv6_options = {
	.choices = LIST(N(IPV6_V6ONLY), N(IPV6_RECVERR), N(IPV6_RECVPKTINFO), N(IPV6_TCLASS),
			N(IPV6_UNICAST_HOPS), N(IPV6_MTU_DISCOVER)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set poll_events = {
	.flags = LIST(N(POLLIN), N(POLLPRI), N(POLLOUT), N(POLLERR), N(POLLHUP), N(POLLNVAL),
		      N(POLLRDNORM), N(POLLRDBAND), N(POLLWRNORM), N(POLLWRBAND), N(POLLRDHUP)),
};

const struct constant_set epoll_operations = {
	.choices = LIST(N(EPOLL_CTL_ADD), N(EPOLL_CTL_DEL), N(EPOLL_CTL_MOD)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set epoll_events = {
	.flags = LIST(N(EPOLLIN), N(EPOLLPRI), N(EPOLLOUT), N(EPOLLERR), N(EPOLLHUP),
		      N(EPOLLRDNORM), N(EPOLLRDBAND), N(EPOLLWRNORM), N(EPOLLWRBAND), N(EPOLLRDHUP),
		      N(EPOLLEXCLUSIVE), N(EPOLLWAKEUP), N(EPOLLONESHOT), N(EPOLLET)),
};

const struct constant_set futex_operations = {
	.choices =
		LIST(N(FUTEX_WAIT), N(FUTEX_WAKE), N(FUTEX_REQUEUE), N(FUTEX_CMP_REQUEUE),
		     N(FUTEX_WAKE_OP), N(FUTEX_LOCK_PI), N(FUTEX_LOCK_PI2), N(FUTEX_UNLOCK_PI),
		     N(FUTEX_TRYLOCK_PI), N(FUTEX_WAIT_BITSET), N(FUTEX_WAKE_BITSET),
		     N(FUTEX_WAIT_REQUEUE_PI), N(FUTEX_CMP_REQUEUE_PI), N(FUTEX_WAIT_PRIVATE),
		     N(FUTEX_WAKE_PRIVATE), N(FUTEX_REQUEUE_PRIVATE), N(FUTEX_CMP_REQUEUE_PRIVATE),
		     N(FUTEX_WAKE_OP_PRIVATE), N(FUTEX_LOCK_PI_PRIVATE), N(FUTEX_LOCK_PI2_PRIVATE),
		     N(FUTEX_UNLOCK_PI_PRIVATE), N(FUTEX_TRYLOCK_PI_PRIVATE),
		     N(FUTEX_WAIT_BITSET_PRIVATE), N(FUTEX_WAKE_BITSET_PRIVATE),
		     N(FUTEX_WAIT_REQUEUE_PI_PRIVATE), N(FUTEX_CMP_REQUEUE_PI_PRIVATE)),
	.choice_mask = UINT8_MAX,
	.flags = LIST(N(FUTEX_CLOCK_REALTIME)),
};

const struct constant_set clocks = {
	.choices =
		LIST(N(CLOCK_REALTIME), N(CLOCK_MONOTONIC), N(CLOCK_PROCESS_CPUTIME_ID),
		     N(CLOCK_THREAD_CPUTIME_ID), N(CLOCK_MONOTONIC_RAW), N(CLOCK_REALTIME_COARSE),
		     N(CLOCK_MONOTONIC_COARSE), N(CLOCK_BOOTTIME), N(CLOCK_TAI)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set timer_flags = { .flags = LIST(N(TIMER_ABSTIME)) };

const struct constant_set clone_flags = {
	.flags = LIST(N(CLONE_VM), N(CLONE_FS), N(CLONE_FILES), N(CLONE_SIGHAND), N(CLONE_PIDFD),
		      N(CLONE_PTRACE), N(CLONE_VFORK), N(CLONE_PARENT), N(CLONE_THREAD),
		      N(CLONE_NEWNS), N(CLONE_SYSVSEM), N(CLONE_SETTLS), N(CLONE_PARENT_SETTID),
		      N(CLONE_CHILD_CLEARTID), N(CLONE_UNTRACED), N(CLONE_CHILD_SETTID),
		      N(CLONE_NEWCGROUP), N(CLONE_NEWUTS), N(CLONE_NEWIPC), N(CLONE_NEWUSER),
		      N(CLONE_NEWPID), N(CLONE_NEWNET), N(CLONE_IO), N(CLONE_CLEAR_SIGHAND),
		      N(CLONE_INTO_CGROUP), N(CLONE_NEWTIME)),
};

const struct constant_set wait_types = {
	.choices = LIST(N(P_ALL), N(P_PID), N(P_PGID), N(P_PIDFD)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set wait_flags = {
	.flags = LIST(N(WNOHANG), N(WEXITED), N(WSTOPPED), N(WCONTINUED), N(WNOWAIT), N(__WCLONE),
		      N(__WALL), N(__WNOTHREAD)),
};

const struct constant_set mask_changes = {
	.choices = LIST(N(SIG_BLOCK), N(SIG_UNBLOCK), N(SIG_SETMASK)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set action_flags = {
	.flags = LIST({ KERNEL_SA_RESTORER, "SA_RESTORER" }, N(SA_ONSTACK), N(SA_RESTART),
		      N(SA_INTERRUPT), N(SA_NODEFER), N(SA_RESETHAND), N(SA_SIGINFO),
		      N(SA_NOCLDSTOP), N(SA_NOCLDWAIT)),
};

const struct constant_set resources = {
	.choices = LIST(N(RLIMIT_CPU), N(RLIMIT_FSIZE), N(RLIMIT_DATA), N(RLIMIT_STACK),
			N(RLIMIT_CORE), N(RLIMIT_RSS), N(RLIMIT_NPROC), N(RLIMIT_NOFILE),
			N(RLIMIT_MEMLOCK), N(RLIMIT_AS), N(RLIMIT_LOCKS), N(RLIMIT_SIGPENDING),
			N(RLIMIT_MSGQUEUE), N(RLIMIT_NICE), N(RLIMIT_RTPRIO), N(RLIMIT_RTTIME)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set prctl_options = {
	.choices = LIST(N(PR_SET_PDEATHSIG), N(PR_GET_PDEATHSIG), N(PR_GET_DUMPABLE),
			N(PR_SET_DUMPABLE), N(PR_SET_KEEPCAPS), N(PR_SET_NAME), N(PR_GET_NAME),
			N(PR_GET_SECCOMP), N(PR_SET_SECCOMP), N(PR_CAPBSET_READ),
			N(PR_CAPBSET_DROP), N(PR_SET_TIMERSLACK), N(PR_SET_CHILD_SUBREAPER),
			N(PR_SET_NO_NEW_PRIVS), N(PR_GET_NO_NEW_PRIVS), N(PR_SET_THP_DISABLE),
			N(PR_CAP_AMBIENT), N(PR_SET_VMA)),
	.choice_mask = UINT64_MAX,
};

const struct constant_set random_flags = {
	.flags = LIST(N(GRND_NONBLOCK), N(GRND_RANDOM), N(GRND_INSECURE)),
};

void line_add_constants(struct line *line, const char *label, const struct constant_set *set,
			uint64_t value)
{
	const char *separator = "";

	line_add(line, label);
	for (const struct constant *choice = set->choices; choice && choice->name; choice++) {
		if ((value & set->choice_mask) == choice->value) {
			line_add(line, choice->name);
			value &= ~set->choice_mask;
			separator = "|";
			break;
		}
	}
	for (const struct constant *flag = set->flags; value && flag && flag->name; flag++) {
		if ((value & flag->value) == flag->value) {
			line_add(line, separator);
			line_add(line, flag->name);
			value &= ~flag->value;
			separator = "|";
		}
	}
	if (value)
		line_add_hex(line, separator, value);
	else if (!*separator)
		line_add(line, set->none ?: "0");
}

void line_add_signal(struct line *line, const char *label, int number, bool is_short)
{
	const char *name = number == SIGIO ? "IO" : sigabbrev_np(number);

	line_add(line, label);
	if (number <= 0 || number > KERNEL_SIGRTMAX) {
		line_add_signed(line, "", number);
		return;
	}
	line_add(line, is_short ? "" : "SIG");
	if (number > KERNEL_SIGRTMIN)
		line_add_signed(line, "RT_", number - KERNEL_SIGRTMIN);
	else
		line_add(line, name ?: "RTMIN");
}
