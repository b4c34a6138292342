/* JSON, streamed row by row. docs/formats.md describes it. */
#include <inttypes.h>
#include <math.h>

#include "format/format.h"
#include "format/json/json.h"
#include "report/compare.h"
#include "report/declare.h"
#include "report/samples.h"
#include "report/tasks.h"
#include "report/view.h"
#include "report/wakers.h"

#define EXACT_IN_DOUBLE ((wide_int)1 << 53)

void json_string(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		if (*text >= ' ' && *text < 0x7f && *text != '"' && *text != '\\') {
			putc_unlocked(*text++, out);
			continue;
		}
		uint32_t code_point;
		size_t length = utf8_decode(text, &code_point);

		/* Spelled out, so that names that differ only in invalid bytes stay apart. */
		if (!length)
			fprintf(out, "\\\\x%02x", (uint8_t)*text);
		else if (code_point == '"' || code_point == '\\')
			fprintf(out, "\\%c", *text);
		else if (is_control_character(code_point))
			fprintf(out, "\\u%04x", code_point);
		else
			fwrite_unlocked(text, 1, length, out);
		text += MAX(length, 1);
	}
	putc_unlocked('"', out);
}

static void write_integer(FILE *out, wide_int value)
{
	bool is_exact = value >= -EXACT_IN_DOUBLE && value <= EXACT_IN_DOUBLE;

	fprintf(out, is_exact ? "%s" : "\"%s\"", format_integer(value).text);
}

static void integer_member(FILE *out, const char *name, wide_int value)
{
	fprintf(out, ",\"%s\":", name);
	write_integer(out, value);
}

/* Left out if it is empty. */
static void string_member(FILE *out, const char *name, const struct report *report, uint32_t id)
{
	if (id) {
		fprintf(out, ",\"%s\":", name);
		json_string(out, report_string(report, id));
	}
}

static void write_key(FILE *out, const struct report *report, struct key key)
{
	struct short_text buffer;

	if (key.type == KEY_SIGNED || key.type == KEY_UNSIGNED)
		write_integer(out, key_to_integer(key));
	else if (key.type == KEY_STRING ||
		 (key.type == KEY_DOUBLE && !isfinite(key_to_double(key))))
		json_string(out, key_text(report, key, &buffer));
	else
		fputs(key_text(report, key, &buffer), out);
}

static void write_frame(FILE *out, const struct report *report, const struct frame *frame)
{
	fputs("{\"function\":", out);
	if (frame->function)
		json_string(out, report_string(report, frame->function));
	else
		fputs("null", out);
	string_member(out, "symbol", report, frame->symbol);
	string_member(out, "module", report, frame->module);
	fputs(",\"kind\":", out);
	json_string(out, frame_kind_name(report, frame));
	string_member(out, "language", report, frame->language);
	string_member(out, "runtime", report, frame->runtime);
	string_member(out, "file", report, frame->file);
	if (frame->line)
		integer_member(out, "line", frame->line);
	fprintf(out, ",\"inlined\":%s", frame->flags & FRAME_INLINED ? "true" : "false");
	if (frame->flags & FRAME_PLUMBING)
		fputs(",\"plumbing\":true", out);
	if (!frame->function) {
		integer_member(out, "offset", frame->file_offset);
		if (frame->elf_vaddr)
			integer_member(out, "address", frame->elf_vaddr);
		if (!frame->build_id)
			fputs(",\"build_id\":null", out);
	}
	string_member(out, "build_id", report, frame->build_id);
	putc('}', out);
}

static void write_keys(FILE *out, const struct report *report, const struct row_id *id,
		       size_t key_count)
{
	fputs(",\"keys\":{", out);
	for (size_t i = 0; i < key_count; i++) {
		fputs(i ? "," : "", out);
		json_string(out, report_string(report, report->key_names.items[i]));
		putc(':', out);
		write_key(out, report, id->keys[i]);
	}
	putc('}', out);
}

void json_name_and_keys(FILE *out, const struct report *report, const struct row_id *id,
			size_t key_count)
{
	fputs("{\"name\":", out);
	json_string(out, report_string(report, id->name));
	write_keys(out, report, id, key_count);
}

/* A frame recurs in many stacks, so its text is made once. */
const char *json_frame_text(const struct report *report, uint32_t frame, string_vec *texts)
{
	size_t size;

	vec_extend(texts, frame + 1);
	if (!texts->items[frame]) {
		AUTO_FCLOSE FILE *text = open_memstream(&texts->items[frame], &size);

		if (text)
			write_frame(text, report, report_frame(report, frame));
	}
	return texts->items[frame] ?: "null";
}

static void write_stack(FILE *out, const struct report *report, const struct row_id *id,
			string_vec *texts)
{
	struct stack stack = report_stack(report, id->stack);

	if (!(id->flags & ROW_HAS_STACK))
		return;
	fputs(",\"stack\":[", out);
	for (size_t i = 0; i < stack.depth; i++) {
		fputs(i ? "," : "", out);
		fputs_unlocked(json_frame_text(report, stack.frames[i], texts), out);
	}
	fprintf(out, "],\"complete\":%s", id->cut_reason ? "false" : "true");
	string_member(out, "reason", report, id->cut_reason);
}

static void write_waker(FILE *out, const char *name, const struct report *report, uint32_t id,
			string_vec *frame_texts)
{
	const struct waker *waker = report_waker(report, id);

	if (!waker)
		return;
	fprintf(out, ",\"%s\":{\"kind\":\"%s\",\"pid\":%u,\"comm\":", name,
		waker_kind_names[waker->kind], waker->pid);
	json_string(out, report_string(report, waker->comm));
	write_stack(out, report,
		    &(struct row_id){ .stack = waker->stack,
				      .cut_reason = waker->cut_reason,
				      .flags = ROW_HAS_STACK },
		    frame_texts);
	putc('}', out);
}

static void write_wakers(FILE *out, const struct report *report, const struct row_id *id,
			 string_vec *frame_texts)
{
	write_waker(out, "waker", report, id->waker, frame_texts);
	write_waker(out, "holder", report, id->holder, frame_texts);
}

static void write_value(FILE *out, const struct report *report, const struct row *row)
{
	const struct summary *value = &row->value;

	fputs(",\"value\":{\"unit\":", out);
	json_string(out, report_string(report, report->labels.unit));
	if (value->count != row->count)
		integer_member(out, "count", value->count);
	integer_member(out, "sum", value->sum);
	integer_member(out, "min", value->min);
	integer_member(out, "max", value->max);
	integer_member(out, "p50", summary_percentile(value, 50));
	integer_member(out, "p90", summary_percentile(value, 90));
	integer_member(out, "p99", summary_percentile(value, 99));
	fputs(",\"buckets\":[", out);
	vec_each(&value->buckets, bucket) {
		fputs(bucket == value->buckets.items ? "{\"lo\":" : ",{\"lo\":", out);
		write_integer(out, bucket_low(bucket->index));
		integer_member(out, "hi", bucket_high(bucket->index));
		integer_member(out, "count", bucket->count);
		putc('}', out);
	}
	fputs("]}", out);
}

static void write_samples(FILE *out, const struct report *report, const struct row *row)
{
	for (int type = 0; type < (int)report->sample_types.count; type++) {
		fputs(type ? "," : ",\"samples\":[", out);
		write_integer(out, report_sample(report, row, type));
	}
	putc(']', out);
}

/* Each group is an object. Counts belong to a row, and not to one of its events. */
static void write_facts(FILE *out, const struct report *report, const struct row *row,
			bool has_counts)
{
	vec_each(&row->facts, fact) {
		const char *group = report_string(report, fact->group);

		if (!has_counts && streq(group, FACTS_ERRORS))
			continue;
		putc(',', out);
		if (fact == row->facts.items || fact[-1].group != fact->group) {
			json_string(out, group);
			fputs(":{", out);
		}
		json_string(out, report_string(report, fact->name));
		putc(':', out);
		write_key(out, report, fact->value);
		if (fact == vec_last(&row->facts) || fact[1].group != fact->group)
			putc('}', out);
	}
}

/* Left out if there are none. */
static void write_slices(FILE *out, const char *name, const slice_vec *slices)
{
	if (!slices->count)
		return;
	fprintf(out, ",\"%s\":[", name);
	vec_each(slices, slice)
		fprintf(out, "%s[%u,%" PRIu64 "]", slice == slices->items ? "" : ",",
			(unsigned int)slice->index, (uint64_t)slice->count);
	putc(']', out);
}

static void write_row(FILE *out, const struct report *report, uint32_t index,
		      string_vec *frame_texts)
{
	const struct row_id *id = report_row_id(report, index);
	const struct row *row = &report->rows.items[index];

	json_name_and_keys(out, report, id, report->key_names.count);
	integer_member(out, "count", row->count);
	for (const struct row_flag_name *flag = json_row_flags; flag->name; flag++)
		if (id->flags & flag->flag)
			fprintf(out, ",\"%s\":true", flag->name);
	if (report_is_partial(report, id->name))
		fputs(",\"partial\":true", out);
	if (row->value.count)
		write_value(out, report, row);
	if (report_has_more_samples(report))
		write_samples(out, report, row);
	write_facts(out, report, row, true);
	write_stack(out, report, id, frame_texts);
	write_wakers(out, report, id, frame_texts);
	write_slices(out, "slices", &row->slices);
	write_slices(out, "slice_sums", &row->slice_sums);
	putc('}', out);
}

void json_shared_members(FILE *out, const struct report *report, uint32_t row, string_vec *texts)
{
	write_keys(out, report, report_row_id(report, row), report->key_names.count);
	write_facts(out, report, &report->rows.items[row], false);
	write_stack(out, report, report_row_id(report, row), texts);
}

const struct row_flag_name json_row_flags[] = {
	{ ROW_OTHER, "other" },
	{ ROW_ESTIMATED, "estimated" },
	{ ROW_TASKS, "counts_tasks" },
	{ 0 },
};

/* Writes the counters whose names start with prefix. With "", it writes those in no group. */
static void write_counters(FILE *out, const struct report *report, const counter_vec *counters,
			   const char *prefix, bool is_first)
{
	vec_each(counters, counter) {
		const char *name = after_prefix(report_string(report, counter->name), prefix);

		if (!name || (!*prefix && strchr(name, ':')))
			continue;
		fputs(is_first ? "" : ",", out);
		json_string(out, name);
		putc(':', out);
		write_integer(out, counter->count);
		is_first = false;
	}
}

static void write_counter_groups(FILE *out, const struct report *report)
{
	CLEANUP(interner_free) struct interner groups = { 0 };

	/* Programs can count on this one, even where it is empty. */
	intern(&groups, REPORT_LOST_BY, strlen(REPORT_LOST_BY));
	vec_each(&report->counters, counter) {
		const char *name = report_string(report, counter->name);
		size_t length = strcspn(name, ":");

		if (name[length])
			intern(&groups, name, length);
	}
	for (uint32_t id = 0; id < intern_count(&groups); id++) {
		const char *group = intern_bytes(&groups, id);
		AUTO_FREE char *prefix = xasprintf("%s:", group);

		putc(',', out);
		json_string(out, group);
		fputs(":{", out);
		write_counters(out, report, &report->counters, prefix, true);
		putc('}', out);
	}
}

void json_health(FILE *out, const struct report *report)
{
	CLEANUP(health_free) struct health health = report_health(report);

	fputs("{\"events\":", out);
	write_integer(out, health.events);
	integer_member(out, "lost", report->lost);
	integer_member(out, "stacks", health.stacks);
	integer_member(out, "stacks_complete", health.stacks_complete);
	if (report_overhead_percent(report) >= 0)
		fprintf(out, ",\"target_overhead_percent\":%.3f", report_overhead_percent(report));
	write_counters(out, report, &report->counters, "", false);
	write_counter_groups(out, report);
	fputs(",\"incomplete\":{", out);
	write_counters(out, report, &health.incomplete, "", true);
	fputs("},\"notes\":[", out);
	vec_each(&report->notes, note) {
		fputs(note == report->notes.items ? "" : ",", out);
		json_string(out, report_string(report, *note));
	}
	fputs("]}", out);
}

static void write_cycle(FILE *out, const struct report *report, const struct deadlock_link *links,
			size_t count)
{
	fprintf(out, "{\"pid\":%u,\"tids\":[", links->pid);
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s%u", i ? "," : "", links[i].tid);
	fputs("],\"locks\":[", out);
	for (size_t i = 0; i < count; i++) {
		fprintf(out, "%s{\"waiter\":%u,\"owner\":%u", i ? "," : "", links[i].tid,
			links[(i + 1) % count].tid);
		string_member(out, "kind", report, links[i].kind);
		string_member(out, "lock", report, links[i].lock);
		putc('}', out);
	}
	fputs("]}", out);
}

static void write_deadlocks(FILE *out, const struct report *report)
{
	const struct deadlock_link *links = report->deadlocks.items;

	fputs(",\"deadlocks\":[", out);
	for (size_t first = 0, end = 0; first < report->deadlocks.count; first = end) {
		while (end < report->deadlocks.count && links[end].cycle == links[first].cycle)
			end++;
		fputs(first ? "," : "", out);
		write_cycle(out, report, &links[first], end - first);
	}
	putc(']', out);
}

static void write_declaration(FILE *out, const struct report *report)
{
	const char *separator = "";

	if (!report->sample_types.count)
		return;
	fprintf(out, ",\"layout\":\"%s\",\"traits\":[", layout_names[report->layout]);
	for (int bit = 0; bit < TRAIT_COUNT; bit++) {
		if (report->traits & 1U << bit) {
			fprintf(out, "%s\"%s\"", separator, trait_names[bit]);
			separator = ",";
		}
	}
	fputs("],\"sample_types\":[", out);
	vec_each(&report->sample_types, type) {
		fputs(type == report->sample_types.items ? "{\"name\":" : ",{\"name\":", out);
		json_string(out, report_string(report, type->name));
		fputs(",\"unit\":", out);
		json_string(out, report_string(report, type->unit));
		fprintf(out, ",\"level\":%s}", type->is_level ? "true" : "false");
	}
	putc(']', out);
	if (report->count_index >= 0)
		integer_member(out, "count_index", report->count_index);
	if (report->value_index >= 0)
		integer_member(out, "value_index", report->value_index);
}

void json_begin_report(FILE *out, const struct report *report)
{
	fprintf(out, "{\"version\":%d", JSON_VERSION);
	for (size_t i = 0; i < REPORT_LABEL_COUNT; i++)
		string_member(out, json_label_names[i], report, report->labels.all[i]);
	write_declaration(out, report);
	if (report_divides_by_stack(report))
		integer_member(out, "period", report->period);
	fprintf(out, ",\"start_unix_ns\":\"%" PRIu64 "\"", report->start_unix_ns);
	integer_member(out, "duration_ns", report->duration_ns);
	integer_member(out, "slice_ns", report->slice_ns);
	fputs(",\"health\":", out);
	json_health(out, report);
	if (report_has_trait(report, TRAIT_DEADLOCKS))
		write_deadlocks(out, report);
	fputs(",\"rows\":[", out);
}

const char *const json_label_names[REPORT_LABEL_COUNT] = { "command", "target", "mode",	 "event",
							   "hist",    "unit",	"title", "noun",
							   "caption", "lead" };

/* Leaves the object open. */
static void write_report(const struct report *report, const struct output_style *style, FILE *out)
{
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(report);
	CLEANUP(string_vec_free) string_vec frame_texts = { 0 };
	const char *newline = style->is_one_line ? "" : "\n";

	json_begin_report(out, report);
	for (size_t i = 0, written = 0; i < rows.count; i++) {
		if (report_lists_tasks_of(report, rows.items[i]))
			continue;
		fprintf(out, "%s%s", written++ ? "," : "", newline);
		write_row(out, report, rows.items[i], &frame_texts);
	}
	fprintf(out, "%s]", newline);
	if (report->layout == LAYOUT_THREADS)
		json_tasks(out, report, newline, &frame_texts);
	if (!report_has_more_samples(report))
		return;
	fputs(",\"hidden_rows\":[", out);
	for (uint32_t row = 0, written = 0; row < report->rows.count; row++) {
		if (!report_hides_row(report, row) || !report->rows.items[row].samples.count)
			continue;
		fprintf(out, "%s%s", written++ ? "," : "", newline);
		write_row(out, report, row, &frame_texts);
	}
	putc(']', out);
}

static int json_write(const struct report *report, const struct output_style *style, FILE *out)
{
	write_report(report, style, out);
	fputs("}\n", out);
	return 0;
}

static int json_write_comparison(const struct comparison *comparison,
				 const struct output_style *style, FILE *out)
{
	write_report(comparison->reports[SIDE_NEW], style, out);
	fputs(",\"comparison\":", out);
	json_comparison(out, comparison);
	fputs("}\n", out);
	return 0;
}

/* The details named argN come first, and are written as one array. */
static void write_details(FILE *out, const struct report *report, const struct report_event *event)
{
	const uint32_t *names = report->detail_names.items;
	size_t i = 0;

	if (report->detail_names.count && after_prefix(report_string(report, names[0]), "arg")) {
		fputs(",\"args\":[", out);
		for (; i < event->detail_count &&
		       after_prefix(report_string(report, names[i]), "arg");
		     i++) {
			fputs(i ? "," : "", out);
			write_key(out, report, report->details.items[event->first_detail + i]);
		}
		putc(']', out);
	}
	for (; i < event->detail_count; i++) {
		fprintf(out, ",\"%s\":", report_string(report, names[i]));
		write_key(out, report, report->details.items[event->first_detail + i]);
	}
}

static void json_write_events(const struct report *report, const struct output_style *style,
			      void **state, FILE *out)
{
	CLEANUP(string_vec_free) string_vec frame_texts = { 0 };

	vec_each(&report->events, event) {
		if (event->phase == PHASE_BEGIN)
			continue;
		const struct row_id *id = report_row_id(report, event->row);

		json_name_and_keys(out, report, id, report->key_names.count);
		fprintf(out, ",\"time_unix_ns\":\"%" PRIu64 "\",\"pid\":%u,\"tid\":%u,\"comm\":",
			report->start_unix_ns + event->time_ns, event->pid, event->tid);
		json_string(out, report_string(report, event->comm));
		if (event->phase == PHASE_END) {
			integer_member(out, "duration_ns", event->duration_ns);
			integer_member(out, "depth", event->level);
		}
		if (report->labels.value_name || event->value.type != KEY_NULL) {
			fputs(",\"value\":", out);
			write_key(out, report, event->value);
		}
		write_details(out, report, event);
		write_facts(out, report, &report->rows.items[event->row], false);
		write_stack(out, report, id, &frame_texts);
		write_wakers(out, report, id, &frame_texts);
		if (id->waker && waker_is_thread(report_waker(report, id->waker)))
			integer_member(out, "waker_tid", event->waker_tid);
		fputs("}\n", out);
	}
}

const struct output_format output_json = {
	.name = "json",
	.extension = ".json",
	.write = json_write,
	.write_comparison = json_write_comparison,
	.write_events = json_write_events,
	.recognise = json_recognise,
	.read = json_read,
};
