#include "base/spool.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/bytes.h"

#define QUEUE_MAX_BYTES MIB
#define STREAM_BUFFER_BYTES (64 * KIB)
#define THREAD_STACK_BYTES (256 * KIB)
#define SIGNAL_CHECK_NS (100 * NS_PER_MS)

struct spool {
	int fd;
	enum spool_policy policy;
	_Atomic uint64_t *dropped;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	byte_vec queue;
	size_t written_bytes; /* of the queue, from its start */
	uint64_t progress_ns; /* when the reader last took some, or the queue was last empty */
	uint64_t untold_drops;
	int error; /* an errno, after which nothing more is written */
	bool is_closed; /* the thread then frees the spool */

	char buffer[STREAM_BUFFER_BYTES];
};

static atomic_bool took_exit_signal;

void spool_note_exit_signal(void)
{
	took_exit_signal = true;
}

bool spool_has_exit_signal(void)
{
	sigset_t pending;

	return took_exit_signal || (sigpending(&pending) == 0 && (sigismember(&pending, SIGINT) ||
								  sigismember(&pending, SIGTERM) ||
								  sigismember(&pending, SIGHUP)));
}

static size_t queued_bytes(const struct spool *spool)
{
	return spool->error ? 0 : spool->queue.count - spool->written_bytes;
}

/*
 * Called with the lock, which it releases meanwhile. Pieces are small so that a slow reader shows
 * progress, and end with a line where they can, so that other writers to the pipe do not split one.
 */
static void write_piece(struct spool *spool)
{
	char piece[PIPE_BUF];
	size_t size = MIN(queued_bytes(spool), sizeof(piece));

	memcpy(piece, spool->queue.items + spool->written_bytes, size);
	const char *line_end = size < queued_bytes(spool) ? memrchr(piece, '\n', size) : NULL;

	pthread_mutex_unlock(&spool->lock);
	ssize_t written = write(spool->fd, piece, line_end ? (size_t)(line_end - piece) + 1 : size);
	int error = written < 0 ? errno : 0;

	if (error == EAGAIN)
		poll(&(struct pollfd){ .fd = spool->fd, .events = POLLOUT }, 1, -1);
	pthread_mutex_lock(&spool->lock);
	if (written > 0) {
		spool->written_bytes += written;
		spool->progress_ns = now_ns();
	} else if (error != EAGAIN && error != EINTR) {
		spool->error = spool->error ?: error ?: EIO;
	}
}

static void spool_free(struct spool *spool)
{
	close_at(&spool->fd);
	vec_free(&spool->queue);
	free(spool);
}

DEFINE_CLEANUP(struct spool *, spool_free)

static void *write_until_closed(void *argument)
{
	struct spool *spool = argument;

	pthread_mutex_lock(&spool->lock);
	while (!spool->is_closed) {
		if (queued_bytes(spool)) {
			write_piece(spool);
		} else {
			pthread_cond_broadcast(&spool->changed);
			pthread_cond_wait(&spool->changed, &spool->lock);
		}
	}
	pthread_mutex_unlock(&spool->lock);
	spool_free(spool);
	return NULL;
}

static void enqueue(struct spool *spool, const char *bytes, size_t size)
{
	size_t left = queued_bytes(spool);

	if (!left)
		spool->progress_ns = now_ns();
	else if (spool->written_bytes)
		memmove(spool->queue.items, spool->queue.items + spool->written_bytes, left);
	spool->queue.count = left;
	spool->written_bytes = 0;
	bytes_put(&spool->queue, bytes, size);
	pthread_cond_broadcast(&spool->changed);
}

/* Waits until the queue is empty, or until tracer wants to exit and the reader has stalled. */
static void await_reader(struct spool *spool)
{
	while (queued_bytes(spool)) {
		struct timespec deadline = ns_timespec(now_ns() + SIGNAL_CHECK_NS);

		pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, &deadline);
		if (queued_bytes(spool) && now_ns() > spool->progress_ns + SPOOL_STALL_MAX_NS &&
		    (spool->policy == SPOOL_DROP || spool_has_exit_signal()))
			spool->error = ETIMEDOUT;
	}
}

/* The reader is told of the gap where it is, in the stream itself. */
static void tell_of_drops(struct spool *spool)
{
	if (!spool->untold_drops)
		return;
	AUTO_FREE char *line = xasprintf(
		"tracer: messages dropped here because this output was not being read: %lu\n",
		spool->untold_drops);

	enqueue(spool, line, strlen(line));
	spool->untold_drops = 0;
}

static ssize_t write_or_drop(void *cookie, const char *bytes, size_t size)
{
	struct spool *spool = cookie;

	pthread_mutex_lock(&spool->lock);
	/* An empty queue takes a message of any size. */
	if (spool->error || (queued_bytes(spool) && queued_bytes(spool) + size > QUEUE_MAX_BYTES)) {
		spool->untold_drops++;
		if (spool->dropped)
			++*spool->dropped;
	} else {
		tell_of_drops(spool);
		enqueue(spool, bytes, size);
	}
	pthread_mutex_unlock(&spool->lock);
	return (ssize_t)size;
}

static ssize_t write_and_wait(void *cookie, const char *bytes, size_t size)
{
	struct spool *spool = cookie;

	pthread_mutex_lock(&spool->lock);
	for (size_t done = 0; done < size && !spool->error; done += QUEUE_MAX_BYTES) {
		enqueue(spool, bytes + done, MIN(size - done, QUEUE_MAX_BYTES));
		await_reader(spool);
	}
	int error = spool->error;

	pthread_mutex_unlock(&spool->lock);
	errno = error ?: errno;
	return error ? 0 : (ssize_t)size;
}

static int close_spool(void *cookie)
{
	struct spool *spool = cookie;

	pthread_mutex_lock(&spool->lock);
	tell_of_drops(spool);
	await_reader(spool);
	spool->is_closed = true;
	pthread_cond_broadcast(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
	return 0;
}

/* With all signals blocked, the thread takes none that is meant for the signalfd. */
static int start_thread(struct spool *spool)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	int error = pthread_create(&thread, &attributes, write_until_closed, spool);

	pthread_attr_destroy(&attributes);
	if (error)
		return -error;
	pthread_setname_np(thread, "tracer-output");
	pthread_detach(thread);
	return 0;
}

FILE *spool_open(int fd, enum spool_policy policy, _Atomic uint64_t *dropped)
{
	CLEANUP(spool_free_at) struct spool *owned = xcalloc(1, sizeof(*owned));

	owned->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	owned->policy = policy;
	owned->dropped = dropped;
	pthread_mutex_init(&owned->lock, NULL);
	pthread_cond_init(&owned->changed, NULL);
	int error = owned->fd < 0 ? last_error() : start_thread(owned);

	if (error) {
		errno = -error;
		return NULL;
	}
	struct spool *spool = take(owned);
	FILE *stream =
		fopencookie(spool, "w",
			    (cookie_io_functions_t){ .write = policy == SPOOL_DROP ? write_or_drop :
										     write_and_wait,
						     .close = close_spool });

	if (!stream)
		close_spool(spool);
	else if (policy == SPOOL_DROP || fd == STDERR_FILENO)
		setvbuf(stream, NULL, _IONBF, 0);
	else
		setvbuf(stream, spool->buffer, _IOFBF, sizeof(spool->buffer));
	return stream;
}

bool spool_is_needed(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 &&
	       (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(fd));
}

void spool_replace_standard(FILE **stream, enum spool_policy policy, _Atomic uint64_t *dropped)
{
	int fd = fileno(*stream);

	fflush(*stream);
	/* Without a thread to spare, plain output is better than none. */
	if (spool_is_needed(fd))
		*stream = spool_open(fd, policy, dropped) ?: *stream;
}

void spool_restore_standard(FILE **stream, FILE *original)
{
	FILE *spool = *stream;

	*stream = original;
	if (spool != original)
		fclose(spool);
}
