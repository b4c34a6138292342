#include "source/memory/attribution.h"

#include <fnmatch.h>

#include "elf/symbols.h"

/* An allocator's frames are looked for among this many of the innermost. */
#define ALLOCATOR_MAX_FRAMES 16

static const struct probe_plan *plan_of(struct probe_plans *plans,
					const struct unwound_frame *frame)
{
	const struct object *object = frame->mapping ? frame->mapping->object : NULL;

	return object ? probe_plans_find(plans, object) : NULL;
}

/* The frames of malloc, new and their like, with all inside them. */
static size_t count_allocator_frames(struct probe_plans *plans, const unwound_vec *frames)
{
	size_t count = 0;

	for (size_t i = 0; i + 1 < frames->count && i < ALLOCATOR_MAX_FRAMES; i++) {
		const struct probe_plan *plan = plan_of(plans, &frames->items[i]);

		/* Code that an allocator calls back, such as a new-handler, is the user's. */
		if (!plan)
			break;
		if (u64_vec_has(&plan->function_vaddrs, frames->items[i].function_vaddr))
			count = i + 1;
	}
	return count;
}

/* Between windows, and in its own threads, only the stack shows that an allocator is the caller. */
static bool is_inside_allocator(const struct allocator *allocator, const unwound_vec *frames)
{
	struct object *object = frames->items[0].mapping->object;

	if (!object_is_program(object))
		return !allocator->maps_large_blocks;
	for (size_t i = 0; allocator->own_glob && i < MIN(frames->count, ALLOCATOR_MAX_FRAMES);
	     i++) {
		const struct unwound_frame *frame = &frames->items[i];
		const struct symbol *symbol =
			frame->mapping && frame->mapping->object == object ?
				symbols_find(object_symbols(object), frame->elf_vaddr) :
				NULL;

		if (symbol && fnmatch(allocator->own_glob, symbol->name, FNM_EXTMATCH) == 0)
			return true;
	}
	return false;
}

static bool maps_a_file(const struct account *account, const struct allocation *allocation)
{
	uint64_t page_bytes = getpagesize();
	AUTO_FREE char *path =
		xasprintf("/proc/%d/map_files/%lx-%lx", account->inspector.tid, allocation->address,
			  (allocation->address + allocation->size + page_bytes - 1) / page_bytes *
				  page_bytes);
	struct stat status;

	return lstat(path, &status) == 0;
}

/*
 * What an allocator or a runtime maps is counted as the blocks that it cuts from that, unless the
 * mapping is one block. Returns whether the mapping counts.
 */
static bool classify_mapping(const struct account *account, struct probe_plans *plans,
			     struct allocation_key key, const struct stack_capture *stack,
			     struct allocation *allocation)
{
	const unwound_vec *frames = stack->frames;
	const struct probe_plan *caller = frames->count ? plan_of(plans, frames->items) : NULL;
	const struct allocator *allocator = caller ? caller->allocator : NULL;
	bool is_allocators = key.is_nested || (allocator && is_inside_allocator(allocator, frames));

	is_allocators |= stack->hidden_count > 0;
	allocation->is_mapping = true;
	allocation->is_always_seen = !account->news.has_lost_mappings;
	allocation->holds_one_block = is_allocators && allocator && allocator->maps_large_blocks;
	if (is_allocators)
		return allocation->holds_one_block;
	if (caller && key.is_private && allocation->size == caller->pools.arena_bytes)
		return false;
	return key.news == NEWS_MAPPED || !maps_a_file(account, allocation);
}

/* The class becomes the innermost frame, so that every view divides by it first. */
static uint32_t add_class(struct account *account, const struct stack_capture *stack, uint32_t row,
			  uint64_t class_address)
{
	for (size_t i = 0; class_address && i < stack->strand_count; i++) {
		struct runtime_process *process = stack->strands[i].stack.process;
		const struct runtime_allocation *allocation = process->runtime->allocation;
		AUTO_FREE char *name =
			process->is_attached && allocation && allocation->name_class ?
				allocation->name_class(process, class_address) :
				NULL;

		if (!name)
			continue;
		const char *unseen = allocation->unseen_at_sites && !account->has_asked_runtime ?
					     allocation->unseen_at_sites(process) :
					     NULL;

		account->has_asked_runtime = true;
		if (unseen)
			report_add_note(account->job->batch->report, "%s", unseen);
		struct report *report = account->archive->report;
		struct frame frame = {
			.kind = FRAME_JIT,
			.function = report_add_string(report, name),
			.module = report_add_string(report, "[class]"),
			.language = report_add_string(report, process->runtime->language),
			.runtime = report_add_string(report, process->runtime->frame_runtime),
		};
		uint32_t id = batch_add_frame(account->archive, &frame);

		return account_extend_row(account, row, &(u32_vec){ &id, 1, 1 }, NULL);
	}
	return row;
}

/* The site's amounts come later, so the event has a row in this batch and adds nothing to it. */
static void list_event(const struct collector *collector, struct job *job, struct sample *sample,
		       uint64_t size)
{
	struct event event = *sample->event;

	event.duration_ns = event.depth = 0;
	sample->event = &event;
	sample->value = key_integer(size);
	collect_add(collector, job, sample);
	sample->event = NULL;
}

void attribution_add(struct account *account, const struct watch_settings *settings,
		     const struct collector *collector, const struct event *event,
		     struct cursor *record)
{
	struct allocation_key key = allocation_key_of(event);
	struct allocation allocation = { .address = event->depth,
					 .size = event->duration_ns,
					 .time_ns = event->time_ns,
					 .weight = (double)(1ULL << key.weight_bits),
					 .span = key.span,
					 .origin = key.origin,
					 .replaces = key.replaces,
					 .is_followed = settings->follows_blocks &&
							key.news != NEWS_COUNTED };
	struct sample sample;

	if (!collect_read(collector, account->job, event, record, &sample) || !sample.has_stack)
		return;
	collect_unwind(collector, &sample);
	const unwound_vec *frames = sample.stack.frames;

	sample.stack.hidden_count = count_allocator_frames(settings->plans, frames);
	if (key.news == NEWS_MAPPED || key.news == NEWS_REMAPPED) {
		if (!classify_mapping(account, settings->plans, key, &sample.stack, &allocation))
			return;
	} else if (key.origin == ORIGIN_RUNTIME && key.news == NEWS_ALLOCATED &&
		   !account->inspector.pools && frames->count) {
		const struct probe_plan *plan = plan_of(settings->plans, frames->items);

		account->inspector.runtime = plan ? plan->runtime : NULL;
		account->inspector.pools = plan && plan->runtime ? &plan->pools : NULL;
	}
	uint32_t row = account_archive(account, collector, &sample);

	if (row == INTERN_NONE)
		return;
	if (key.news == NEWS_COUNTED)
		row = add_class(account, &sample.stack, row, event->depth);
	allocation.site = account_site(account, row);
	/* A runtime reports only the allocations that have filled one of its buffers. */
	allocation.site->is_estimated |= key.news == NEWS_COUNTED;
	ledger_allocate(&account->ledger, &allocation);
	if (account->job->request.query->lists_events && !allocation.holds_one_block)
		list_event(collector, account->job, &sample, allocation.size);
}
