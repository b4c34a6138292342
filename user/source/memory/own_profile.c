#include "source/memory/own_profile.h"

#include "proc/memory.h"

#define READ_EVERY_NS (250 * NS_PER_MS)
/* Readings between intervals take at most one part in this many of a CPU. */
#define READING_SPACING 200
/* A runtime that has just started may not have turned its profile on yet. */
#define STARTING_NS (200 * NS_PER_MS)

/* One record of the profile, as of the run's start and of the last reading. */
struct profile_line {
	uint64_t id;
	struct site *site; /* NULL until it changes, or if a filter drops it */
	bool has_site;
	double first_held_count, first_held_bytes;
	double held_count, allocated_count, allocated_bytes;
	UT_hash_handle hh;
};

struct profile_reading {
	struct account *account;
	struct account_runtime *runtime;
	bool is_baseline;
	uint64_t time_ns;
};

void own_profile_open(struct account_runtime *runtime, uint64_t bias)
{
	const struct runtime_allocation *allocation = runtime->file->runtime->allocation;

	if (allocation && allocation->open_profile)
		runtime->profile = allocation->open_profile(runtime->file, bias);
}

static void line_free(struct profile_line *line)
{
	if (line->site)
		line->site->references--;
	free(line);
}

void own_profile_close(struct account_runtime *runtime)
{
	hash_release_all(runtime->lines, line_free);
	if (runtime->profile)
		runtime->file->runtime->allocation->close_profile(take(runtime->profile));
}

/* No event has brought the keys. Those that are of the process are filled in, and the rest null. */
static void fill_cells(const struct plan *plan, const struct process *process, uint8_t *cells)
{
	vec_each(&plan->fields, field) {
		bool is_input = field->expr->code == STEP_INPUT;
		struct cell cell = cell_null();

		if (is_input && field->expr->detail == INPUT_PID)
			cell = cell_signed(process->pid);
		if (is_input && field->expr->detail == INPUT_COMM) {
			cell = (struct cell){ 0, CELL_STRING };
			memcpy(cells + field->offset + sizeof(cell), process->status.comm,
			       COMM_BYTES);
		}
		memcpy(cells + field->offset, &cell, sizeof(cell));
	}
}

static struct site *make_site(const struct profile_reading *reading, const struct heap_record *held)
{
	struct account *account = reading->account;
	const struct job_environment *environment = account->job->environment;
	struct collector collector = { environment->tracker, environment->stacks,
				       reading->time_ns };
	struct process *process = tracker_find(collector.tracker, account->pid, reading->time_ns);
	size_t cell_bytes = account->job->plan.program.sent_bytes;
	AUTO_FREE uint8_t *cells = xcalloc(1, cell_bytes + 1);
	struct event event = { .time_ns = reading->time_ns, .pid = account->pid };
	struct cursor record = cursor_over(cells, cell_bytes);
	CLEANUP(u32_vec_free) u32_vec frames = { 0 };
	struct sample sample;

	process_read_status(process);
	fill_cells(&account->job->plan, process, cells);
	if (!collect_read(&collector, account->job, &event, &record, &sample))
		return NULL;
	uint32_t row = account_archive(account, &collector, &sample);

	if (row == INTERN_NONE)
		return NULL;
	for (const uint64_t *address = held->callers; address < held->callers + held->depth;
	     address++) {
		struct unwound_frame frame = {
			.mapping = process_find_mapping(process, *address, reading->time_ns),
			.address = *address,
		};
		uint64_t bias = 0;

		if (frame.mapping)
			mapping_bias(frame.mapping, &bias);
		frame.elf_vaddr = frame.function_vaddr = *address - bias;
		struct place place = place_of(&frame, process, reading->time_ns);

		vec_push(&frames, batch_add_place(account->archive, &place, frames.count, false));
	}
	struct site *site =
		account_site(account, account_extend_row(account, row, &frames,
							 held->is_cut ? "frame_limit" : NULL));

	site->references++;
	site->is_stated = true;
	return site;
}

static struct profile_line *find_line(const struct profile_reading *reading,
				      const struct heap_record *record)
{
	struct profile_line *line;

	HASH_FIND(hh, reading->runtime->lines, &record->id, sizeof(record->id), line);
	if (line)
		return line;
	line = xcalloc(1, sizeof(*line));
	line->id = record->id;
	if (reading->is_baseline) {
		line->held_count = line->first_held_count = record->held_count;
		line->first_held_bytes = record->held_bytes;
		line->allocated_count = record->allocated_count;
		line->allocated_bytes = record->allocated_bytes;
	}
	HASH_ADD(hh, reading->runtime->lines, id, sizeof(line->id), line);
	return line;
}

static void enter_record(const struct profile_reading *reading, const struct heap_record *record)
{
	struct profile_line *line = find_line(reading, record);
	double count = record->allocated_count - line->allocated_count;
	double bytes = record->allocated_bytes - line->allocated_bytes;

	if (count > 0 && !line->has_site) {
		line->site = make_site(reading, record);
		line->has_site = true;
	}
	struct site *site = line->site;

	if (!site)
		return;
	double size = record->allocated_bytes / MAX(record->allocated_count, 1);
	double variance_per_block = (record->weight - 1) * size * size;

	site->is_estimated |= record->weight > 1;
	if (count > 0 && bytes >= 0) {
		site_add_allocated(site, (uint64_t)(bytes / count + 0.5), count);
		site->unsent_variance += count * variance_per_block;
		line->allocated_count = record->allocated_count;
		line->allocated_bytes = record->allocated_bytes;
		reading->runtime->has_allocated = true;
	}
	/* What is held changes only at a collection, so a trend can be judged up to the last. */
	if (record->held_count != line->held_count) {
		reading->account->ledger.last_allocation_ns = reading->time_ns;
		reading->runtime->has_changed_held = true;
		line->held_count = record->held_count;
	}
	site->stated_count += record->held_count - line->first_held_count;
	site->stated_bytes += record->held_bytes - line->first_held_bytes;
	site->stated_variance += (record->held_count + line->first_held_count) * variance_per_block;
}

/* Several records can have one site, so the figures of all are cleared and then added up. */
static void clear_stated(struct account *account, const struct account_runtime *runtime,
			 uint64_t time_ns)
{
	struct ledger *ledger = &account->ledger;

	ledger_advance(ledger, time_ns);
	for (const struct profile_line *line = runtime->lines; line; line = line->hh.next) {
		struct site *site = line->site;

		if (!site)
			continue;
		ledger_draw(ledger, site->curve, runtime->read_ns, time_ns,
			    MAX(site->stated_bytes, 0));
		site->stated_count = site->stated_bytes = site->stated_variance = 0;
	}
}

void own_profile_read(struct account *account, struct account_runtime *runtime, uint64_t time_ns)
{
	const struct runtime_allocation *allocation = runtime->file->runtime->allocation;

	if (!allocation || !allocation->open_profile || runtime->lacks_profile || !account->watch)
		return;
	struct profile_reading reading = { account, runtime,
					   !runtime->has_read && !account->born_ns, time_ns };
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	heap_record_vec records = { 0 };
	int error = runtime->profile ? allocation->read_profile(runtime->profile,
								account->inspector.tid, &records) :
				       -ENODATA;

	runtime->next_read_ns =
		time_ns +
		MAX(READ_EVERY_NS, READING_SPACING * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns));
	runtime->missed_ns = error == -ENODATA ? runtime->missed_ns ?: time_ns : 0;
	if (error == -ENODATA &&
	    (!account->born_ns || time_ns > runtime->missed_ns + STARTING_NS)) {
		runtime->lacks_profile = true;
		watch_add_file(account->watch, runtime->file->object, true);
	}
	/* A process that ends in the middle of a reading keeps the figures of the last. */
	if (!error) {
		clear_stated(account, runtime, time_ns);
		vec_each(&records, record)
			enter_record(&reading, record);
		runtime->has_read = true;
		runtime->is_profile_full = records.count == HEAP_RECORDS_MAX_COUNT;
		runtime->read_ns = time_ns;
	}
	vec_free(&records);
}
