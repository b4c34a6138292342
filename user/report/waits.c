#include "report/waits.h"

#include <ctype.h>
#include <fnmatch.h>

#include "report/view.h"

/* How many helpers for waiting can lie between a system call and the code that has a reason. */
#define HELPERS_MAX_COUNT 10
/* In a stripped file, a frame without a name is passed over if one this near has a name. */
#define UNNAMED_MAX_COUNT 3

#define LOCK_WORDS "lock locks mutex rwlock"
#define CONDITION_WORDS "cond condition condvar"
#define HELPER_WORDS                                                                            \
	LOCK_WORDS " acquire cond epoll futex latch nanosleep notify park poll release select " \
		   "sem semaphore sleep syscall unlock unpark usleep wait wake wakeup"

static const struct {
	const char *kinds;
	enum wait_class class;
} classes[] = {
	{ "mutex rwlock once libc_lock interpreter_lock monitor file_lock", WAIT_LOCK },
	{ "condvar join barrier park poll timer child signal accept terminal event", WAIT_IDLE },
};

/* The kinds on which programs build locks of their own. */
#define KINDS_UNDER_LOCKS "poll condvar semaphore futex park"

/* The innermost kernel frame that matches gives the kind. */
static const struct {
	const char *functions, *kind;
} kernel_waits[] = {
	{ "locks_lock_inode_wait fcntl_setlk do_lock_file_wait __do_sys_flock", "file_lock" },
	{ "ep_poll do_epoll_wait do_sys_poll do_poll do_select core_sys_select", "poll" },
	{ "do_nanosleep hrtimer_nanosleep timerfd_read timerfd_read_iter", "timer" },
	{ "do_wait kernel_wait4 kernel_waitid wait_for_vfork_done", "child" },
	{ "sigsuspend do_sigtimedwait __do_sys_pause signalfd_read signalfd_read_iter", "signal" },
	{ "inet_csk_accept unix_accept do_accept", "accept" },
	{ "n_tty_read", "terminal" },
	{ "eventfd_read inotify_read io_cqring_wait worker_thread smpboot_thread_fn", "event" },
	{ "pipe_read pipe_write anon_pipe_read anon_pipe_write fifo_open", "pipe" },
	{ "sock_recvmsg sock_read_iter sock_write_iter __sys_recvfrom __sys_sendto ____sys_recvmsg "
	  "____sys_sendmsg __sys_connect",
	  "socket" },
	{ "do_semtimedop __do_semtimedop", "semaphore" },
	{ "handle_mm_fault lock_mm_and_find_vma", "page_fault" },
};

/* Whether a list of words that spaces separate holds the first `length` bytes of a text. */
static bool lists(const char *list, const char *text, size_t length)
{
	for (size_t size; *list; list += size + (list[size] != 0)) {
		size = strcspn(list, " ");
		if (size == length && !strncasecmp(list, text, length))
			return true;
	}
	return false;
}

static bool lists_name(const char *list, const char *name)
{
	return lists(list, name, strlen(name));
}

/* Words end at punctuation, and before a capital that starts one: LW, Lock, Acquire. */
static size_t word_length(const char *text, const char *end)
{
	const char *at = text + 1;

	while (at < end && isalpha((uint8_t)*at) &&
	       !(isupper((uint8_t)*at) && (islower((uint8_t)at[-1]) || islower((uint8_t)at[1]))))
		at++;
	return at - text;
}

static bool has_word(const char *start, const char *end, const char *words)
{
	for (size_t length; start < end; start += length) {
		length = isalpha((uint8_t)*start) ? word_length(start, end) : 1;
		if (lists(words, start, length))
			return true;
	}
	return false;
}

/* Looks only at the function's own name, and not at its class, its module or its arguments. */
static bool name_has_word(const char *name, const char *words)
{
	const char *start = name;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!depth && strchr(":.#", *at))
			start = at + 1;
	}
	return has_word(start, start + strcspn(start, "<("), words);
}

bool frame_is_own(const struct report *report, const struct frame *frame)
{
	const char *name = report_string(report, frame->function);
	const char *file = report_string(report, frame->file);

	if (frame->kind == FRAME_KERNEL || (frame->flags & FRAME_PLUMBING) || *name == '[')
		return false;
	if (frame->kind != FRAME_NATIVE)
		return true;
	/* Inlined from a standard library, it lies in the program and may have a bare name. */
	if (after_prefix(file, "/usr/include/") || after_prefix(file, "/rustc/") ||
	    streq(name, "_start"))
		return false;
	return !after_prefix(name, "__") && !after_prefix(name, "std::") &&
	       !after_prefix(name, "core::") && !after_prefix(name, "pthread_") &&
	       fnmatch("@(lib@(c|m|pthread|stdc++|c++|gcc_s)[.-]*|ld-*|\\[vdso])",
		       path_base(report_string(report, frame->module)), FNM_EXTMATCH);
}

struct place_frames {
	const struct frame *caller, *helper; /* either may be NULL */
	bool names_lock, names_condition; /* one of the helpers does */
};

static struct place_frames find_place(const struct report *report, uint32_t id)
{
	struct stack stack = report_stack(report, id);
	struct place_frames place = { 0 };
	size_t helpers = 0, unnamed = 0;

	for (size_t i = 0; i < stack.depth && unnamed <= UNNAMED_MAX_COUNT; i++) {
		const struct frame *frame = report_frame(report, stack.frames[i]);
		const char *name = report_string(report, frame->function);

		if (!frame_is_own(report, frame))
			continue;
		if (*name || !unnamed++)
			place.caller = frame;
		if (!*name)
			continue;
		if (helpers++ == HELPERS_MAX_COUNT || !name_has_word(name, HELPER_WORDS))
			break;
		place.helper = take(place.caller);
		/* A language's own locks are known to its runtime, and its queues use them too. */
		place.names_lock |= frame->kind == FRAME_NATIVE && name_has_word(name, LOCK_WORDS);
		place.names_condition |=
			has_word(name, name + strcspn(name, "<("), CONDITION_WORDS);
		unnamed = 0;
	}
	return place;
}

char *wait_place(const struct report *report, uint32_t id)
{
	struct place_frames place = find_place(report, id);
	struct stack stack = report_stack(report, id);

	if (place.caller && place.helper) {
		AUTO_FREE char *caller = frame_label(report, place.caller);

		return xasprintf("%s > %s", caller, report_string(report, place.helper->function));
	}
	if (place.caller || place.helper)
		return frame_label(report, place.caller ?: place.helper);
	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = report_frame(report, stack.frames[i]);

		if (frame->kind != FRAME_KERNEL)
			return frame_label(report, frame);
	}
	return stack.depth ? frame_label(report, report_frame(report, stack.frames[0])) :
			     xstrdup("");
}

/* NULL if the kernel's frames do not tell. */
static const char *kind_in_kernel(const struct report *report, uint32_t id)
{
	struct stack stack = report_stack(report, id);

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = report_frame(report, stack.frames[i]);
		const char *name = report_string(report, frame->function);

		if (frame->kind != FRAME_KERNEL)
			break;
		/* The compiler adds suffixes such as .constprop.0. */
		for (size_t j = 0; j < ARRAY_SIZE(kernel_waits); j++)
			if (lists(kernel_waits[j].functions, name, strcspn(name, ".")))
				return kernel_waits[j].kind;
	}
	return NULL;
}

static const char *text_of(const struct report *report, struct key key)
{
	return key.type == KEY_STRING ? report_string(report, key.bits) : "";
}

static const char *fact_of(const struct report *report, uint32_t row, const char *name)
{
	return text_of(report, report_fact(report, row, "wait", name));
}

static const char *key_of(const struct report *report, uint32_t row, const char *name)
{
	int index = report_key_index(report, name);

	return index < 0 ? "" : text_of(report, report_row_id(report, row)->keys[index]);
}

static const char *kind_of(const struct report *report, uint32_t row, const struct report *named,
			   uint32_t stack)
{
	const char *state = key_of(report, row, "state"), *known = fact_of(report, row, "kind");

	if (report->layout == LAYOUT_LOCKS)
		return report_string(report, report_row_id(report, row)->name);
	if (streq(state, "running"))
		return "";
	if (streq(state, "runnable"))
		return "CPU";
	if (streq(state, "stopped"))
		return "stopped";
	if (streq(state, "io"))
		return "disk";
	if (*fact_of(report, row, "file_lock"))
		return "file_lock";
	return kind_in_kernel(named, stack) ?: *known ? known : fact_of(report, row, "syscall");
}

struct wait_view wait_view_with_stack(const struct report *report, uint32_t row,
				      const struct report *named, uint32_t stack)
{
	struct wait_view view = { WAIT_OTHER, kind_of(report, row, named, stack),
				  key_of(report, row, "lock") };
	/* A runtime knows the class of its own kinds of wait. */
	const char *class = fact_of(report, row, "class");

	if (!*view.object)
		view.object = fact_of(report, row, "object");
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if (lists_name(classes[i].kinds, view.kind))
			view.class = classes[i].class;
	if (*class) {
		view.class = streq(class, "lock") ? WAIT_LOCK :
			     streq(class, "idle") ? WAIT_IDLE :
						    WAIT_OTHER;
		return view;
	}
	/* Without a script's frames, its interpreter's would make a lock of every queue. */
	if (!lists_name(KINDS_UNDER_LOCKS, view.kind) ||
	    streq(report_string(report, report_row_id(report, row)->cut_reason),
		  "interpreter_frames"))
		return view;
	struct place_frames place = find_place(named, stack);

	if (place.names_lock)
		return (struct wait_view){ WAIT_LOCK, "lock", key_of(report, row, "lock") };
	if (place.names_condition && view.class == WAIT_OTHER)
		return (struct wait_view){ WAIT_IDLE, "condvar", view.object };
	return view;
}

struct wait_view wait_view(const struct report *report, uint32_t row)
{
	return wait_view_with_stack(report, row, report, report_row_id(report, row)->stack);
}
