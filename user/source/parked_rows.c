#include "source/parked_rows.h"

#include "report/tasks.h"
#include "wait/futex.h"

static const char *const state_names[] = {
	[TASK_PARKED] = "parked", [TASK_RUNNABLE] = "runnable", [TASK_IN_SYSCALL] = "syscall"
};
static const char *const class_names[] = { [TASK_WAITS] = TASK_CLASS_OTHER,
					   [TASK_WAITS_FOR_LOCK] = TASK_CLASS_LOCK,
					   [TASK_IS_IDLE] = TASK_CLASS_IDLE };

struct lock {
	const struct lock_claim *claim; /* the strongest, or NULL */
	const struct parked_task *owner;
	const struct lock *reached_from; /* in the search for cycles */
};

struct conversion {
	const struct parked_rows *rows;
	const struct runtime_process *runtime;
	const struct task_list *list;
	struct batch *batch;

	u32_vec stacks; /* for each of the list's, the batch's; 0 until it is needed */
	struct interner lock_addresses, owner_ids;
	VEC(struct lock) locks;
	struct plan_value inputs[INPUT_COUNT];
	u32_vec frames;
	u64_vec awaiters;
};

static const char *string_of(const struct conversion *conversion, uint32_t id)
{
	return intern_bytes(&conversion->list->strings, id);
}

static uint32_t import_string(const struct conversion *conversion, uint32_t id)
{
	return id ? report_add_string(conversion->batch->report, string_of(conversion, id)) : 0;
}

static uint32_t import_frame(const struct conversion *conversion, const struct task_frame *frame)
{
	const struct runtime *runtime = conversion->runtime->runtime;
	struct batch *batch = conversion->batch;

	if (frame->object)
		return batch_add_place(batch,
				       &(struct place){ .kind = PLACE_FILE,
							.object = frame->object,
							.address = frame->elf_vaddr,
							.function_vaddr = frame->function_vaddr },
				       0, frame->is_plumbing);
	/* Only an interpreter has a loop. */
	bool is_script = runtime->reader && runtime->reader->find_loops;
	const char *module = is_script && frame->file ? string_of(conversion, frame->file) :
							conversion->runtime->file->object->path;

	return batch_add_frame(
		batch, &(struct frame){
			       .kind = is_script ? FRAME_INTERPRETED : FRAME_NATIVE,
			       .flags = frame->is_plumbing ? FRAME_PLUMBING : 0,
			       .language = report_add_string(batch->report, runtime->language),
			       .runtime = report_add_string(batch->report, runtime->frame_runtime),
			       .function = import_string(conversion, frame->function),
			       .module = report_add_string(batch->report, module),
			       .file = import_string(conversion, frame->file),
			       .line = frame->line });
}

static uint32_t import_stack(struct conversion *conversion, uint32_t id)
{
	const struct task_frame *frames = intern_bytes(&conversion->list->stacks, id);

	if (!id || conversion->stacks.items[id])
		return conversion->stacks.items[id];
	conversion->frames.count = 0;
	for (size_t i = 0; i < intern_size(&conversion->list->stacks, id) / sizeof(*frames); i++)
		vec_push(&conversion->frames, import_frame(conversion, &frames[i]));
	return conversion->stacks.items[id] =
		       report_add_stack(conversion->batch->report, &conversion->frames);
}

/* NULL unless the task waits for a lock whose address is known. */
static struct lock *lock_of(const struct conversion *conversion, uint64_t address)
{
	uint32_t id = intern_find(&conversion->lock_addresses, &address, sizeof(address));

	return id == INTERN_NONE ? NULL : &conversion->locks.items[id];
}

static void find_owners(struct conversion *conversion)
{
	const struct task_list *list = conversion->list;
	VEC(const struct parked_task *) owners = { 0 };

	vec_each(&list->tasks, task)
		if (task->class == TASK_WAITS_FOR_LOCK && task->wait_address)
			intern(&conversion->lock_addresses, &task->wait_address, sizeof(uint64_t));
	vec_extend(&conversion->locks, intern_count(&conversion->lock_addresses));
	vec_each(&list->claims, claim) {
		struct lock *lock = lock_of(conversion, claim->lock_address);

		if (lock && (!lock->claim || claim->strength > lock->claim->strength))
			lock->claim = claim;
	}
	vec_each(&conversion->locks, lock)
		if (lock->claim)
			intern(&conversion->owner_ids, &lock->claim->task, sizeof(uint64_t));
	vec_extend(&owners, intern_count(&conversion->owner_ids));
	vec_each(&list->tasks, task) {
		uint32_t id = intern_find(&conversion->owner_ids, &task->id, sizeof(task->id));

		if (id != INTERN_NONE)
			owners.items[id] = task;
	}
	vec_each(&conversion->locks, lock)
		if (lock->claim)
			lock->owner = owners.items[intern_find(
				&conversion->owner_ids, &lock->claim->task, sizeof(uint64_t))];
	vec_free(&owners);
}

/* Owners can be inferred, and are not read at one moment, so this is no more than a note. */
static void note_deadlock(struct conversion *conversion)
{
	vec_each(&conversion->locks, first) {
		struct lock *lock = first;

		while (lock && lock->owner && !lock->reached_from) {
			lock->reached_from = first;
			lock = lock_of(conversion, lock->owner->wait_address);
		}
		if (lock && lock->reached_from == first) {
			report_add_leading_note(conversion->batch->report,
						"pid %d probably has a deadlock: some of its %ss "
						"wait for each other's locks",
						conversion->runtime->process->pid,
						lock->owner->noun);
			return;
		}
	}
}

/* NULL if it is not known. The caller frees it. */
static char *name_object(const struct conversion *conversion, const struct parked_task *task)
{
	if (task->wait_object)
		return xstrdup(string_of(conversion, task->wait_object));
	if (!task->wait_address)
		return NULL;
	return futex_lock_name(&(struct futex_wait){ .lock_address = task->wait_address },
			       conversion->runtime->process);
}

static struct plan_value string_input(const char *text)
{
	return (struct plan_value){ { 0, CELL_STRING }, text, strlen(text) };
}

/* The sample's value and keys of its own must be set. Returns INTERN_NONE if it is filtered out. */
static uint32_t add_row(struct conversion *conversion, const struct parked_task *task,
			const char *name, const char *state, struct sample *sample)
{
	const struct parked_rows *rows = conversion->rows;
	const struct job_environment *environment = rows->job->environment;
	struct collector collector = { .tracker = environment->tracker,
				       .stacks = environment->stacks,
				       .start_ns = rows->start_ns };
	struct process *process = conversion->runtime->process;
	const struct expr *filter = rows->job->request.query->filter;

	conversion->inputs[INPUT_STATE] = string_input(state);
	sample->input = (struct plan_input){ .given = conversion->inputs,
					     .probe = name,
					     .container = process->container,
					     .cmdline = process_cmdline(process, rows->time_ns),
					     .rank = process->rank };
	if (filter && !cell_is_true(plan_evaluate(&rows->job->plan, filter, &sample->input).cell))
		return INTERN_NONE;
	sample->first_ns = rows->since_ns;
	sample->time_ns = rows->time_ns;
	sample->of_tasks = &(struct row_id){
		.stack = import_stack(conversion, task->stack),
		.cut_reason = report_add_string(conversion->batch->report, task->cut_reason),
		.flags = ROW_HAS_STACK | (rows->mode == PARKED_LIST ? ROW_TASKS : 0),
	};
	/* In a list of events or a timeline, a task is an instant of its process, on no thread. */
	struct event event = { .time_ns = rows->time_ns, .pid = process->pid };

	memcpy(event.comm, process->status.comm, sizeof(event.comm));
	sample->event = rows->job->request.query->lists_events ? &event : NULL;
	uint32_t row = collect_add(&collector, rows->job, sample);

	sample->of_tasks = NULL;
	sample->event = NULL;
	return row;
}

static void find_awaiters(struct conversion *conversion, uint64_t id)
{
	const struct task_list *list = conversion->list;

	conversion->awaiters.count = 0;
	for (size_t i = vec_rank(&list->links, awaited, id - 1);
	     i < list->links.count && list->links.items[i].awaited == id; i++)
		vec_push(&conversion->awaiters, list->links.items[i].awaiter);
}

static void list_task(struct conversion *conversion, const struct parked_task *task)
{
	struct report *report = conversion->batch->report;
	uint32_t row = add_row(conversion, task, task->noun, state_names[task->state],
			       &(struct sample){ .count = 1 });

	if (row == INTERN_NONE || !(report_row_id(report, row)->flags & ROW_TASKS))
		return;
	const struct lock *lock = lock_of(conversion, task->wait_address);
	AUTO_FREE char *object = name_object(conversion, task);
	bool is_parked = task->state == TASK_PARKED;

	find_awaiters(conversion, task->id);
	report_add_task(
		report,
		&(struct report_task){
			.id = task->id,
			.parent = task->parent,
			.owner = lock && lock->owner ? lock->owner->id : 0,
			.is_owner_inferred = lock && lock->owner && lock->claim->is_inferred,
			.waited_ns = task->waited_ns,
			.row = row,
			.name = import_string(conversion, task->name),
			.wait_kind = report_add_string(report, task->wait_kind),
			.wait_reason = import_string(conversion, task->wait_reason),
			.wait_object = report_add_string(report, object),
			.wait_class =
				is_parked ? report_add_string(report, class_names[task->class]) : 0,
			.site = import_stack(conversion, task->site),
			.creator = import_stack(conversion, task->creator),
			.awaiter_count = conversion->awaiters.count,
		},
		conversion->awaiters.items);
}

static uint32_t add_holder(struct conversion *conversion, const struct parked_task *owner)
{
	struct report *report = conversion->batch->report;

	return report_add_waker(report,
				&(struct waker){
					.kind = WAKER_TRACED,
					.pid = conversion->runtime->process->pid,
					.comm = report_add_string(report, owner->noun),
					.stack = import_stack(conversion, owner->stack),
					.cut_reason = report_add_string(report, owner->cut_reason),
				});
}

static void add_text(struct report *report, uint32_t row, const char *name, const char *text)
{
	if (text)
		report_add_fact(report, row, "wait", name, key_string(report, text));
}

static void sample_task(struct conversion *conversion, const struct parked_task *task)
{
	const struct parked_rows *rows = conversion->rows;
	bool is_for_locks = rows->mode == PARKED_SAMPLE_LOCKS;
	bool is_on_lock = task->class == TASK_WAITS_FOR_LOCK;

	if (is_for_locks && !is_on_lock)
		return;
	/* A process that is new has not waited since the last look. */
	uint64_t born_ns = MIN(conversion->runtime->process->born_ns, rows->time_ns);
	uint64_t weight_ns = rows->time_ns - MAX(rows->since_ns, born_ns);
	const struct lock *lock = lock_of(conversion, task->wait_address);
	AUTO_FREE char *object = is_on_lock ? name_object(conversion, task) : NULL;
	const char *keys[] = { object, "contended" };
	struct sample sample = { .count = conversion->list->stride,
				 .value = key_integer(weight_ns),
				 .is_estimated = true,
				 .own_keys = is_for_locks ? keys : NULL };
	struct report *report = conversion->batch->report;

	sample.values = summary_of(weight_ns, sample.count, &sample.bucket);
	if (is_for_locks && lock && lock->owner)
		sample.holder = add_holder(conversion, lock->owner);
	uint32_t row = add_row(conversion, task, is_for_locks ? task->wait_kind : task->noun,
			       state_names[TASK_PARKED], &sample);

	if (row == INTERN_NONE || (report_row_id(report, row)->flags & ROW_OTHER))
		return;
	add_text(report, row, "kind", task->wait_kind);
	add_text(report, row, "object", object);
	add_text(report, row, "class", class_names[task->class]);
	add_text(report, row, "task", task->noun);
	if (task->site) {
		const struct task_frame *site = intern_bytes(&conversion->list->stacks, task->site);

		add_text(report, row, "site", string_of(conversion, site->function));
	}
}

static int compare_links(const void *left, const void *right)
{
	const struct task_link *a = left, *b = right;

	return ORDER(a->awaited, b->awaited) ?: ORDER(a->awaiter, b->awaiter);
}

void parked_rows_add(const struct parked_rows *rows, const struct runtime_process *runtime,
		     struct task_list *list)
{
	struct conversion conversion = { rows, runtime, list, .batch = rows->job->batch };
	struct process *process = runtime->process;

	process_read_status(process);
	process_read_labels(process);
	conversion.inputs[INPUT_PID].cell = cell_signed(process->pid);
	conversion.inputs[INPUT_COMM] = string_input(process->status.comm);
	vec_extend(&conversion.stacks, intern_count(&list->stacks));
	vec_sort(&list->links, compare_links);
	find_owners(&conversion);
	if (rows->mode == PARKED_LIST)
		note_deadlock(&conversion);
	vec_each(&list->tasks, task) {
		bool is_owner = intern_find(&conversion.owner_ids, &task->id, sizeof(task->id)) !=
				INTERN_NONE;

		if (rows->mode == PARKED_LIST && (task->state != TASK_IN_SYSCALL || is_owner))
			list_task(&conversion, task);
		else if (rows->mode != PARKED_LIST && task->state != TASK_IN_SYSCALL)
			sample_task(&conversion, task);
	}
	vec_free(&conversion.stacks);
	interner_free(&conversion.lock_addresses);
	interner_free(&conversion.owner_ids);
	vec_free(&conversion.locks);
	vec_free(&conversion.frames);
	vec_free(&conversion.awaiters);
}
