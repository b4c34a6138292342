#include "uprobe/uprobe_link.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/syscall.h>

#include "base/fs.h"
#include "proc/procfs.h"

/* Newer than the libbpf and the headers that we build with. */
#define ATTACH_UPROBE_MULTI 48
#define ATTACH_UPROBE_SESSION 57
#define MULTI_FLAG_RETURN 1
#define KERNEL_ENOTSUPP 524

#define PERF_CONFIG_RETURN 1
#define PERF_CONFIG_SEMAPHORE_SHIFT 32
#define CLOSERS_MAX_COUNT 64

struct multi_link_attr {
	uint32_t program_fd, target_fd, attach_type, flags;
	uint64_t path, offsets, semaphore_offsets, cookies;
	uint32_t count, multi_flags, pid, unused;
};

static uint32_t attach_type_of(enum uprobe_kind kind)
{
	return kind == UPROBE_SESSION ? ATTACH_UPROBE_SESSION : ATTACH_UPROBE_MULTI;
}

static int create_multi_link(const struct multi_link_attr *attr)
{
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, attr, sizeof(*attr));

	return fd < 0 ? last_error() : fd;
}

static int load_empty_program(uint32_t attach_type)
{
	const struct bpf_insn returns_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						 { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", returns_zero,
			     ARRAY_SIZE(returns_zero), &options);
}

int uprobe_load_empty_program(bool uses_multi)
{
	return load_empty_program(uses_multi ? ATTACH_UPROBE_MULTI : 0);
}

/* Asks for a link on a directory. A kernel that knows the type of link refuses that with EBADF,
 * and an older one with EINVAL. */
static bool has_link_type(uint32_t attach_type)
{
	AUTO_CLOSE int fd = load_empty_program(attach_type);
	uint64_t offset = 0;
	struct multi_link_attr attr = { fd, .attach_type = attach_type, .path = (uintptr_t) "/",
					.offsets = (uintptr_t)&offset, .count = 1 };

	if (fd < 0 || create_multi_link(&attr) != -EBADF)
		return false;
	/* At first, such a link for a pid covered only one thread of the process. The commit that
	 * fixed that also made a negative pid EINVAL, so we test for this. */
	attr.pid = UINT32_MAX;
	return create_multi_link(&attr) == -EINVAL;
}

struct uprobe_features uprobe_features_probe(void)
{
	bool has_multi = has_link_type(ATTACH_UPROBE_MULTI);

	return (struct uprobe_features){ has_multi,
					 has_multi && has_link_type(ATTACH_UPROBE_SESSION) };
}

void uprobe_prepare(struct bpf_program *program, enum uprobe_kind kind,
		    struct uprobe_features features)
{
	if (features.has_multi)
		bpf_program__set_expected_attach_type(program, attach_type_of(kind));
}

static int attach_multi(const struct uprobe_request *request, const char *path,
			const struct uprobe *probes, size_t count)
{
	AUTO_FREE uint64_t *columns = xcalloc(3 * count, sizeof(*columns));

	for (size_t i = 0; i < count; i++) {
		columns[i] = probes[i].file_offset;
		columns[count + i] = probes[i].semaphore_file_offset;
		columns[2 * count + i] = probes[i].cookie;
	}
	return create_multi_link(&(struct multi_link_attr){
		.program_fd = request->program_fd,
		.attach_type = attach_type_of(request->kind),
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)columns,
		.semaphore_offsets = (uintptr_t)(columns + count),
		.cookies = (uintptr_t)(columns + 2 * count),
		.count = count,
		.multi_flags = request->kind == UPROBE_RETURN ? MULTI_FLAG_RETURN : 0,
		.pid = request->pid,
	});
}

static int attach_one(const struct uprobe_request *request, const char *path,
		      const struct uprobe *probe)
{
	AUTO_FREE char *type = fs_read_text("/sys/bus/event_source/devices/uprobe/type");

	if (!type)
		return -EOPNOTSUPP;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = strtoul(type, NULL, 10),
		.config = probe->semaphore_file_offset << PERF_CONFIG_SEMAPHORE_SHIFT |
			  (request->kind == UPROBE_RETURN ? PERF_CONFIG_RETURN : 0),
		.uprobe_path = (uintptr_t)path,
		.probe_offset = probe->file_offset,
	};
	/* It covers the whole process for as long as this thread lives. */
	pid_t tid = request->pid ? procfs_live_thread(request->pid) : -1;

	if (!tid)
		return -ESRCH;
	AUTO_CLOSE int event_fd = (int)syscall(SYS_perf_event_open, &attr, tid,
					       request->pid ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC);
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = probe->cookie);

	return event_fd < 0 ?
		       last_error() :
		       bpf_link_create(request->program_fd, event_fd, BPF_PERF_EVENT, &options);
}

int uprobe_attach(const struct uprobe_request *request, struct uprobe *probes, size_t count,
		  fd_vec *links)
{
	char path[32];

	if (!count)
		return 0;
	/* Either way, a breakpoint could land in the middle of an instruction. */
	if (!request->object->is_native)
		return -ENOEXEC;
	if (object_was_rewritten(request->object))
		return -ESTALE;
	/* This reaches the file even if it is deleted, in a container, or a memfd. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", request->object->fd);
	if (request->uses_multi || count == 1) {
		int fd = request->uses_multi ? attach_multi(request, path, probes, count) :
					       attach_one(request, path, probes);

		if (fd >= 0)
			vec_push(links, fd);
		if (fd != -KERNEL_ENOTSUPP && fd != -ENOEXEC)
			return MIN(fd, 0);
		probes->is_refused = count == 1;
	}
	/*
	 * One instruction that the kernel refuses fails a whole link, so we halve until we find it.
	 */
	if (count == 1)
		return 0;
	return uprobe_attach(request, probes, count / 2, links) ?:
		       uprobe_attach(request, probes + count / 2, count - count / 2, links);
}

struct closing {
	const fd_vec *links;
	atomic_size_t next;
};

static void *close_links(void *opaque)
{
	struct closing *closing = opaque;

	for (size_t i; (i = closing->next++) < closing->links->count;)
		close(closing->links->items[i]);
	return NULL;
}

void uprobe_detach(fd_vec *links)
{
	struct closing closing = { .links = links };
	pthread_t closers[CLOSERS_MAX_COUNT];
	size_t count = 0;

	while (count + 1 < MIN(links->count, CLOSERS_MAX_COUNT) &&
	       !pthread_create(&closers[count], NULL, close_links, &closing))
		count++;
	close_links(&closing);
	while (count)
		pthread_join(closers[--count], NULL);
	vec_free(links);
}
