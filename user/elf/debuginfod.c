#include "elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "base/log.h"

#define PATIENCE_NS (5 * NS_PER_S)
/* A server that kept one caller waiting would do so for each of a hundred libraries. */
#define RETRY_AFTER_NS (60 * NS_PER_S)

/* It brings curl and TLS along, which take longer to load than all the rest of tracer. */
static struct {
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_debuginfo) *find_debuginfo;
	__typeof__(debuginfod_set_progressfn) *set_progressfn;
	__typeof__(debuginfod_set_user_data) *set_user_data;
	__typeof__(debuginfod_get_user_data) *get_user_data;
	bool is_loaded;
} client;

static void load_client(void)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);

#define LOAD(name) (client.name = dlsym(library, "debuginfod_" #name))
	client.is_loaded = library && LOAD(begin) && LOAD(end) && LOAD(find_debuginfo) &&
			   LOAD(set_progressfn) && LOAD(set_user_data) && LOAD(get_user_data);
#undef LOAD
}

bool debuginfod_is_wanted(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS") ?: "";

	return urls[strspn(urls, " ")];
}

struct transfer {
	struct download_control *control;
	long bytes;
	uint64_t moved_ns;
	bool was_ended;
};

static int on_progress(debuginfod_client *session, long bytes, long total)
{
	struct transfer *transfer = client.get_user_data(session);
	struct download_control *control = transfer->control;

	if (bytes > transfer->bytes) {
		control->received_bytes += bytes - transfer->bytes;
		transfer->bytes = bytes;
		transfer->moved_ns = now_ns();
	}
	transfer->was_ended =
		control->is_cancelled ||
		(control->patience_ns && now_ns() > transfer->moved_ns + control->patience_ns);
	return transfer->was_ended;
}

int debuginfod_fetch(const char *build_id, struct download_control *control, struct object **result)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	CLEANUP(object_unref_at) struct object *debug = NULL;
	struct transfer transfer = { control, .moved_ns = now_ns() };
	AUTO_FREE char *path = NULL;

	/* It becomes part of a path and of a URL. */
	if (!*build_id || build_id[strspn(build_id, "0123456789abcdef")])
		return -ENOENT;
	if (control->is_cancelled)
		return -ETIME;
	pthread_once(&once, load_client);
	debuginfod_client *session = client.is_loaded ? client.begin() : NULL;

	if (!session)
		return -ELIBACC;
	client.set_user_data(session, &transfer);
	client.set_progressfn(session, on_progress);
	int fd = client.find_debuginfo(session, (const unsigned char *)build_id, 0, &path);

	client.end(session);
	if (fd < 0)
		return transfer.was_ended ? -ETIME : fd;
	if (object_new(fd, path, &debug) || !streq(debug->build_id, build_id))
		return -EBADMSG;
	log_debug("debuginfod gave %s", path);
	*result = take(debug);
	return 0;
}

struct object *debuginfod_fetch_now(const char *build_id, const char *module)
{
	static atomic_uint_fast64_t retry_ns;
	struct download_control control = { .patience_ns = PATIENCE_NS };
	struct object *debug = NULL;

	if (!debuginfod_is_wanted() || now_ns() < retry_ns)
		return NULL;
	if (isatty(STDERR_FILENO))
		log_status("asking debuginfod for the symbols of %s", build_id);
	int error = debuginfod_fetch(build_id, &control, &debug);

	log_status_clear();
	if (error && error != -ENOENT) {
		log_info("no debug file for %s: %s", module, debuginfod_explain(error));
		retry_ns = now_ns() + RETRY_AFTER_NS;
	}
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
		return "DEBUGINFOD_URLS is set, but libdebuginfod is not installed";
	case -EBADMSG:
		return "debuginfod sent another file";
	default:
		return "debuginfod could not be reached; check DEBUGINFOD_URLS";
	}
}
