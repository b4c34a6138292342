#include "runtime/go/waits.h"

#include <fnmatch.h>

/* Where a goroutine sleeps in a sync.Mutex, and where writers and readers do in a sync.RWMutex. */
#define MUTEX_SEMAPHORE_AT 4
#define WRITER_SEMAPHORE_AT 8
#define READER_SEMAPHORE_AT 12

/* Functions through which a goroutine parks. Of several on one stack, the first here decides. */
static const struct parking {
	const char *function, *kind;
	enum task_class class;
	const char *takes_address; /* the function whose first argument lies in the object */
	uint32_t address_offset;
	bool is_usual_in_loops; /* a goroutine that does nothing else waits there for work */
} parkings[] = {
	{ "sync.(*RWMutex).RLock", "rwlock", TASK_WAITS_FOR_LOCK, "runtime.semacquire1",
	  READER_SEMAPHORE_AT, false },
	{ "sync.(*RWMutex).Lock", "rwlock", TASK_WAITS_FOR_LOCK, "runtime.semacquire1",
	  WRITER_SEMAPHORE_AT, false },
	{ "sync.(*Mutex).Lock", "mutex", TASK_WAITS_FOR_LOCK, "runtime.semacquire1",
	  MUTEX_SEMAPHORE_AT, false },
	{ "sync.(*WaitGroup).Wait", "waitgroup", .is_usual_in_loops = true },
	{ "sync.(*Cond).Wait", "condvar", .is_usual_in_loops = true },
	{ "runtime.semacquire1", .kind = "semaphore" },
	{ "runtime.chanrecv", "channel", .takes_address = "runtime.chanrecv",
	  .is_usual_in_loops = true },
	{ "runtime.chansend", "channel", .takes_address = "runtime.chansend" },
	{ "runtime.selectgo", "select", .is_usual_in_loops = true },
	{ "runtime.block", "select", .class = TASK_IS_IDLE },
	{ "internal/poll.(*FD).Accept", "poll", .class = TASK_IS_IDLE },
	{ "runtime.netpollblock", .kind = "poll" },
	{ "time.Sleep", "timer", .is_usual_in_loops = true },
};

/* Import paths of the standard library start with these. */
static bool is_standard(const char *function)
{
	return fnmatch("@(archive|bufio|bytes|cmp|compress|container|context|crypto|database|"
		       "encoding|errors|expvar|fmt|hash|html|image|internal|io|iter|log|maps|math|"
		       "mime|net|os|path|reflect|regexp|runtime|slices|sort|strconv|strings|sync|"
		       "syscall|testing|text|time|unique|vendor|weak)[./]*",
		       function, FNM_EXTMATCH) == 0;
}

/*
 * Returns the index of the function that the goroutine was started for. Outside that lie goexit or
 * runtime.main, and the closure of a go statement, which the compiler adds if there was none.
 */
static size_t find_entry(const struct go_call *calls, size_t count, size_t own)
{
	size_t entry = count - 1;

	while (entry && (streq(calls[entry].function, "runtime.goexit") ||
			 streq(calls[entry].function, "runtime.main")))
		entry--;
	bool is_closure = !fnmatch("*.@(func|gowrap)+([0-9])", calls[entry].function, FNM_EXTMATCH);

	return entry - (entry && is_closure && entry != own);
}

/* Returns its index among the first count calls, or count. */
static size_t find_call(const struct go_call *calls, size_t count, const char *function)
{
	size_t i = 0;

	while (i < count && !streq(calls[i].function, function))
		i++;
	return i;
}

static const struct parking *find_parking(const struct go_call *calls, size_t count)
{
	bool is_on_semaphore = find_call(calls, count, "runtime.semacquire1") < count;

	for (size_t i = 0; i < ARRAY_SIZE(parkings); i++)
		if (find_call(calls, count, parkings[i].function) < count &&
		    (is_on_semaphore || parkings[i].class != TASK_WAITS_FOR_LOCK))
			return &parkings[i];
	return NULL;
}

static void locate_address(const struct go_call *calls, size_t count, const struct parking *parking,
			   struct go_wait *wait)
{
	size_t taker = find_call(calls, count, parking->takes_address);
	/* Writers queue on the mutex with which an RWMutex starts. */
	bool is_on_mutex = find_call(calls, count, "sync.(*Mutex).Lock") < count;

	wait->has_address = taker < count;
	wait->address_frame = wait->has_address ? calls[taker].frame : 0;
	wait->address_offset = is_on_mutex && parking->address_offset ? MUTEX_SEMAPHORE_AT :
									parking->address_offset;
}

/* The runtime's innermost frames are folded, but for the one that the program itself has called. */
static size_t count_plumbing(const struct go_call *calls, size_t count)
{
	size_t outside = 0;

	while (outside < count && after_prefix(calls[outside].function, "runtime."))
		outside++;
	if (outside == count || !outside)
		return streq(calls[0].function, "runtime.gopark");
	return is_standard(calls[outside].function) ? calls[outside].frame :
						      calls[outside - 1].frame;
}

struct go_wait go_wait_classify(const struct go_call *calls, size_t count)
{
	struct go_wait wait = { .plumbing_frames = count_plumbing(calls, count) };
	size_t own = 0;

	while (own < count && is_standard(calls[own].function))
		own++;
	const struct parking *parking = find_parking(calls, own);
	size_t entry = find_entry(calls, count, own);

	wait.site = own < count ? own : entry;
	if (parking) {
		wait.kind = parking->kind;
		wait.class = parking->class;
	}
	if (parking && parking->takes_address)
		locate_address(calls, own, parking, &wait);
	/* The function that it was started for waits there itself, and not through a library. */
	bool is_loop = parking && parking->is_usual_in_loops && own == entry &&
		       own <= find_call(calls, own, parking->function) + 2;

	if (wait.class == TASK_WAITS && (own == count || is_loop))
		wait.class = TASK_IS_IDLE;
	return wait;
}
