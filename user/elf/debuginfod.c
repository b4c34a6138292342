#include "elf/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <sys/stat.h>

#include "base/library.h"
#include "base/log.h"

#define SILENCE_MAX_NS (5 * NS_PER_S)
/* A server that kept one caller waiting would do so for each of a hundred libraries. */
#define RETRY_AFTER_NS (60 * NS_PER_S)
#define POLL_NS (20 * NS_PER_MS)
/* The client looks at our progress callback once a second while a server is silent. */
#define CANCEL_WAIT_NS (1500 * NS_PER_MS)

#define CLIENT_FUNCTIONS(each)                                                      \
	each(debuginfod_begin) each(debuginfod_end) each(debuginfod_find_debuginfo) \
		each(debuginfod_set_progressfn) each(debuginfod_set_user_data)      \
			each(debuginfod_get_user_data)

/* libdebuginfod brings curl and TLS along, which take longer to load than the rest of tracer. */
static struct {
	CLIENT_FUNCTIONS(LIBRARY_MEMBER)
} client;
static char *client_problem; /* why it could not be loaded, or NULL */

static void load_client(void)
{
	static const char *const files[] = { "libdebuginfod.so.1", NULL };
	static const char *const symbols[] = { CLIENT_FUNCTIONS(LIBRARY_SYMBOL) NULL };
	AUTO_FREE char *problem = library_load(files, "libdebuginfod1", symbols, &client);

	if (problem)
		client_problem = xasprintf("debuginfod needs %s", problem);
}

bool debuginfod_is_wanted(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS") ?: "";

	return urls[strspn(urls, " ")];
}

/* The folder that the client chooses, as debuginfod-client-config(7) describes. */
static char *cache_dir(void)
{
	const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *xdg = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ?: "/";
	AUTO_FREE char *legacy = xasprintf("%s/.debuginfod_client_cache", home);

	if (chosen && *chosen)
		return xstrdup(chosen);
	if (access(legacy, F_OK) == 0)
		return take(legacy);
	return xdg && *xdg ? xasprintf("%s/debuginfod_client", xdg) :
			     xasprintf("%s/.cache/debuginfod_client", home);
}

static bool is_cache_writable(void)
{
	AUTO_FREE char *dir = cache_dir(), *inside = xasprintf("%s/.", dir);

	return access(inside, W_OK) == 0;
}

/*
 * An empty file in the cache records that no server has the build id, and stops the client from
 * asking again for ten minutes. elfutils 0.188 also leaves one when a lookup is cancelled.
 */
static void forget_cached_miss(const char *build_id)
{
	AUTO_FREE char *dir = cache_dir(), *path = xasprintf("%s/%s/debuginfo", dir, build_id);
	struct stat status;

	if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size)
		unlink(path);
}

/*
 * One call of debuginfod_find_debuginfo(). It runs on a thread of its own, which the caller can
 * leave behind: newer clients make no progress callback until a server has answered, so there is no
 * way to cancel them while it is silent. Whichever of the two finishes last frees the lookup.
 */
struct lookup {
	atomic_int owners;
	char *build_id;
	atomic_bool is_cancelled;
	atomic_uint_fast64_t received_bytes;
	long last_progress;
	int fd; /* or a negative errno */
	char *path;
};

static void lookup_unref(struct lookup *lookup)
{
	if (--lookup->owners)
		return;
	close_at(&lookup->fd);
	free(lookup->build_id);
	free(lookup->path);
	free(lookup);
}

DEFINE_CLEANUP(struct lookup *, lookup_unref)

/*
 * Only during a download is progress a number of bytes. While the client cleans its cache or waits
 * for an answer, total is 0 and progress is a loop counter.
 */
static int on_progress(debuginfod_client *session, long progress, long total)
{
	struct lookup *lookup = client.debuginfod_get_user_data(session);
	long step = progress - lookup->last_progress;

	if (step > (total > 0 ? 0 : 1))
		lookup->received_bytes += step;
	lookup->last_progress = progress;
	return lookup->is_cancelled;
}

static void *look_up(void *argument)
{
	CLEANUP(lookup_unref_at) struct lookup *lookup = argument;
	debuginfod_client *session = client.debuginfod_begin();

	if (!session)
		return NULL;
	client.debuginfod_set_user_data(session, lookup);
	client.debuginfod_set_progressfn(session, on_progress);
	lookup->fd = client.debuginfod_find_debuginfo(
		session, (const unsigned char *)lookup->build_id, 0, &lookup->path);
	client.debuginfod_end(session);
	if (lookup->fd < 0 && lookup->is_cancelled)
		forget_cached_miss(lookup->build_id);
	return NULL;
}

static bool join_within(pthread_t thread, uint64_t duration_ns)
{
	struct timespec deadline = ns_timespec(clock_ns(CLOCK_REALTIME) + duration_ns);

	return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

/* Returns whether the thread has ended. If it has not, it is detached. */
static bool await_lookup(struct lookup *lookup, pthread_t thread, struct download_control *control)
{
	uint64_t moved_ns = now_ns();

	while (!control->is_cancelled &&
	       (!control->silence_max_ns || now_ns() < moved_ns + control->silence_max_ns)) {
		if (join_within(thread, POLL_NS))
			return true;
		uint64_t bytes = atomic_exchange(&lookup->received_bytes, 0);

		control->received_bytes += bytes;
		moved_ns = bytes ? now_ns() : moved_ns;
	}
	lookup->is_cancelled = true;
	if (join_within(thread, CANCEL_WAIT_NS))
		return true;
	pthread_detach(thread);
	return false;
}

/* The client passes on any errno that its cache gives, even ENOENT, so the cache is checked. */
static int classify_failure(const struct lookup *lookup)
{
	if (lookup->is_cancelled)
		return -ETIME;
	if (!is_cache_writable())
		return -EROFS;
	/* EIO is its code for a download that it could not write. */
	return lookup->fd == -EIO || lookup->fd == -EDQUOT ? -ENOSPC : lookup->fd;
}

int debuginfod_fetch(const char *build_id, struct download_control *control, struct object **result)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	CLEANUP(object_unref_at) struct object *debug = NULL;
	pthread_t thread;

	/* It becomes part of a path and of a URL. */
	if (!*build_id || build_id[strspn(build_id, "0123456789abcdef")])
		return -ENOENT;
	if (control->is_cancelled)
		return -ETIME;
	pthread_once(&once, load_client);
	if (client_problem)
		return -ELIBACC;
	CLEANUP(lookup_unref_at) struct lookup *lookup = xcalloc(1, sizeof(*lookup));

	*lookup = (struct lookup){ .owners = 2, .build_id = xstrdup(build_id), .fd = -ENOMEM };
	if (pthread_create(&thread, NULL, look_up, lookup)) {
		lookup->owners = 1;
		return -ENOMEM;
	}
	if (!await_lookup(lookup, thread, control))
		return -ETIME;
	if (lookup->fd < 0)
		return classify_failure(lookup);
	if (object_new(take_fd(&lookup->fd), lookup->path, &debug) ||
	    !streq(debug->build_id, build_id))
		return -EBADMSG;
	log_debug("debuginfod gave %s", lookup->path);
	*result = take(debug);
	return 0;
}

struct object *debuginfod_fetch_now(const char *build_id, const char *module)
{
	static atomic_uint_fast64_t retry_ns;
	struct download_control control = { .silence_max_ns = SILENCE_MAX_NS };
	struct object *debug = NULL;

	if (!debuginfod_is_wanted() || now_ns() < retry_ns)
		return NULL;
	if (isatty(STDERR_FILENO))
		log_status("asking debuginfod for the symbols of %s", build_id);
	int error = debuginfod_fetch(build_id, &control, &debug);

	log_status_clear();
	if (error && error != -ENOENT)
		log_info("no debug file for %s: %s", module, debuginfod_explain(error));
	/* These three concern one file, and say nothing about the next. */
	if (error && error != -ENOENT && error != -EFBIG && error != -EBADMSG)
		retry_ns = now_ns() + RETRY_AFTER_NS;
	return debug;
}

const char *debuginfod_explain(int error)
{
	switch (error) {
	case -ENOENT:
		return "debuginfod does not have it";
	case -ETIME:
		return "debuginfod was too slow; try again, or unset DEBUGINFOD_URLS";
	case -ELIBACC:
		return client_problem;
	case -EBADMSG:
		return "debuginfod sent another file";
	case -EFBIG:
		return "debuginfod's file is over the size limit; raise or unset "
		       "DEBUGINFOD_MAXSIZE";
	case -EROFS:
		return "debuginfod cannot write to its cache folder; set DEBUGINFOD_CACHE_PATH to "
		       "a folder that tracer may write to";
	case -ENOSPC:
		return "debuginfod's cache folder is full; make room, or set DEBUGINFOD_CACHE_PATH";
	case -ENOMEM:
		return "debuginfod could not be asked, because memory ran short";
	case -EMFILE:
		return "debuginfod could not be asked; raise the limit on open files (ulimit -n)";
	default:
		return "debuginfod could not be reached; check DEBUGINFOD_URLS";
	}
}
