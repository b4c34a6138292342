#include "sym/downloads.h"

#include <signal.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/worker.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"

#define WORKER_COUNT 4
#define DOWNLOADS_MAX_COUNT 4096
#define UNUSED_MAX_NS (600 * NS_PER_S)
/* Once the run has ended: how long servers may be silent, and how long all may take. */
#define SILENCE_MAX_NS (8 * NS_PER_S)
#define WAIT_MAX_NS (60 * NS_PER_S)
#define POLL_US 5000

struct download {
	char build_id[2 * BUILD_ID_MAX_BYTES + 1];
	struct download_control *control;
	atomic_int status; /* the next two are the worker's while this is -EINPROGRESS */
	struct object *debug, *shared;
	struct namer *namer;
	uint64_t asked_ns;
	UT_hash_handle hh;
};

struct downloads {
	struct download *all;
	struct download_control control;
	struct worker *workers[WORKER_COUNT];
};

struct downloads *downloads_new(void)
{
	return debuginfod_is_wanted() ? xcalloc(1, sizeof(struct downloads)) : NULL;
}

static void download_free(struct download *download)
{
	namer_free(download->namer);
	object_unref(download->debug);
	object_unref(download->shared);
	free(download);
}

void downloads_free(struct downloads *downloads)
{
	if (!downloads)
		return;
	downloads->control.is_cancelled = true;
	for (int i = 0; i < WORKER_COUNT; i++)
		worker_free(downloads->workers[i]);
	hash_release_all(downloads->all, download_free);
	free(downloads);
}

static void fetch(void *task)
{
	struct download *download = task;
	char shared_id[2 * BUILD_ID_MAX_BYTES + 1];
	int error = debuginfod_fetch(download->build_id, download->control, &download->debug);

	if (!error && !(download->shared = debug_file_shared(download->debug, shared_id)))
		debuginfod_fetch(shared_id, download->control, &download->shared);
	download->status = error == -EINPROGRESS ? -EIO : error;
}

/* The worker with the shortest queue, or NULL if none can be started. */
static struct worker *choose_worker(struct downloads *downloads)
{
	struct worker *best = NULL;

	for (int i = 0; i < WORKER_COUNT && (!best || worker_backlog(best)); i++) {
		struct worker **worker = &downloads->workers[i];

		if (!*worker && worker_new("tracer-fetch", worker))
			break;
		if (!best || worker_backlog(*worker) < worker_backlog(best))
			best = *worker;
	}
	return best;
}

static struct download *start(struct downloads *downloads, const char *build_id)
{
	struct worker *worker = choose_worker(downloads);

	if (!worker || HASH_COUNT(downloads->all) == DOWNLOADS_MAX_COUNT)
		return NULL;
	struct download *download = xcalloc(1, sizeof(*download));

	snprintf(download->build_id, sizeof(download->build_id), "%s", build_id);
	download->control = &downloads->control;
	download->status = -EINPROGRESS;
	HASH_ADD_STR(downloads->all, build_id, download);
	worker_submit(worker, fetch, download);
	return download;
}

int downloads_ask(struct downloads *downloads, const char *build_id, struct namer **namer)
{
	struct download *download;

	HASH_FIND_STR(downloads->all, build_id, download);
	if (!download && !(download = start(downloads, build_id)))
		return -ENOMEM;
	int status = download->status;

	download->asked_ns = now_ns();
	if (status)
		return status == -EINPROGRESS && downloads->control.is_cancelled ? -ETIME : status;
	*namer = download->namer = download->namer ?: namer_new(download->debug, download->shared);
	return 0;
}

static size_t count_pending(const struct downloads *downloads)
{
	size_t count = 0;

	for (const struct download *download = downloads->all; download;
	     download = download->hh.next)
		count += download->status == -EINPROGRESS;
	return count;
}

/*
 * Whether the user has pressed Ctrl-C again. SIGINT and SIGTERM are blocked, and the one that ended
 * the run has been consumed, so a pending one is new.
 */
static bool is_interrupted(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

void downloads_await(struct downloads *downloads)
{
	uint64_t began_ns = now_ns(), moved_ns = began_ns,
		 bytes = downloads->control.received_bytes;
	size_t pending;

	for (int polls = 1; (pending = count_pending(downloads)); polls++) {
		if (bytes != downloads->control.received_bytes)
			moved_ns = now_ns();
		bytes = downloads->control.received_bytes;
		if (now_ns() > MIN(moved_ns + SILENCE_MAX_NS, began_ns + WAIT_MAX_NS) ||
		    is_interrupted()) {
			downloads->control.is_cancelled = true;
			break;
		}
		if (polls % 20 == 0 && isatty(STDERR_FILENO))
			log_status("debuginfod: %zu to go, %.1f MB so far; Ctrl-C reports without "
				   "them",
				   pending, (double)bytes / 1e6);
		usleep(POLL_US);
	}
	log_status_clear();
}

void downloads_trim(struct downloads *downloads)
{
	struct download *download, *next;

	HASH_ITER(hh, downloads->all, download, next) {
		if (download->status != -EINPROGRESS &&
		    now_ns() > download->asked_ns + UNUSED_MAX_NS) {
			HASH_DEL(downloads->all, download);
			download_free(download);
		}
	}
}
