#include "agent/series.h"

#include "base/bytes.h"
#include "report/samples.h"
#include "report/view.h"

/* Idle series are dropped, or those of containers that have exited would fill the table. */
#define IDLE_MAX_NS (3600 * NS_PER_S)

static void series_free(struct series *series)
{
	labels_free(&series->labels);
	summary_free(&series->value);
	vec_each(&series->errors, error)
		free(error->name);
	vec_free(&series->errors);
	vec_free(&series->samples);
	free(series);
}

void series_table_free(struct series_table *table)
{
	hash_release_all(table->all, series_free);
	string_vec_free(&table->key_labels);
	report_free(take(table->model));
}

const char *row_container(const struct report *report, uint32_t row)
{
	int index = report_key_index(report, "container");
	struct key key = index < 0 ? (struct key){ 0 } : report_row_id(report, row)->keys[index];

	return key.type == KEY_STRING ? report_string(report, key.bits) : "";
}

static bool is_taken(const struct series_table *table, const struct job_config *job,
		     const char *name)
{
	if (streq(name, "le") || streq(name, "overflow") || streq(name, "error") ||
	    label_describes_pod(name))
		return true;
	vec_each(&table->key_labels, known)
		if (*known && streq(*known, name))
			return true;
	return streq(name, job->type->row_label ?: "");
}

static void name_keys(struct series_table *table, const struct job_config *job,
		      const struct report *report)
{
	vec_each(&report->key_names, key) {
		const char *typed = report_string(report, *key);
		char *name = label_name_from(typed);

		while (is_taken(table, job, name)) {
			AUTO_FREE char *taken = name;

			name = xasprintf("%s_", taken);
		}
		/* Most of a source's own keys, such as a pid, would make series without end. */
		if (table->key_labels.count >= job->user_key_count && !streq(typed, "container") &&
		    !streq(typed, job->type->label_key ?: ""))
			free(take(name));
		vec_push(&table->key_labels, name);
	}
}

static void label_row(const struct series_table *table, const struct job_config *job,
		      const struct report *report, uint32_t row, label_vec *labels)
{
	const struct row_id *id = report_row_id(report, row);
	struct short_text buffer;

	if (job->type->row_label)
		labels_set(labels, job->type->row_label, report_string(report, id->name));
	if (id->flags & ROW_TASKS)
		labels_set(labels, "kind", report_string(report, id->name));
	for (size_t i = 0; i < table->key_labels.count; i++)
		if (table->key_labels.items[i] && id->keys[i].type != KEY_NULL)
			labels_set(labels, table->key_labels.items[i],
				   key_text(report, id->keys[i], &buffer));
}

/* Returns NULL if the series does not exist and may_add is false. */
static struct series *find(struct series_table *table, const label_vec *labels, bool may_add,
			   uint64_t start_unix_ns)
{
	CLEANUP(byte_vec_free) byte_vec key = { 0 };
	struct series *series;

	vec_reserve(&key, 64);
	vec_each(labels, label) {
		bytes_put(&key, label->name, strlen(label->name) + 1);
		bytes_put(&key, label->value, strlen(label->value) + 1);
	}
	HASH_FIND(hh, table->all, key.items, key.count, series);
	if (series || !may_add)
		return series;
	series = xcalloc(1, sizeof(*series) + key.count);
	memcpy(series->key, key.items, key.count);
	labels_set_all(&series->labels, labels);
	series->start_unix_ns = start_unix_ns;
	series->born_ns = now_ns();
	HASH_ADD_KEYPTR(hh, table->all, series->key, key.count, series);
	return series;
}

static void add_error(struct series *series, const char *name, uint64_t count)
{
	vec_each(&series->errors, error) {
		if (streq(error->name, name)) {
			error->count += count;
			return;
		}
	}
	vec_push(&series->errors, { xstrdup(name), count, now_ns() });
}

/* A pod's name can become known late. To Prometheus, the series is then a new one. */
static void label_container(struct series *series, const char *container,
			    struct containers *containers)
{
	size_t known = series->labels.count;

	containers_label(containers, container, &series->labels);
	if (series->labels.count != known)
		series->born_ns = now_ns();
}

static void add_samples(struct series *series, const struct report *report, const struct row *row)
{
	vec_extend(&series->samples, report->sample_types.count);
	for (size_t type = 0; type < series->samples.count; type++)
		if (__builtin_add_overflow(series->samples.items[type],
					   report_sample(report, row, (int)type),
					   &series->samples.items[type]))
			series->samples.items[type] = INT64_MAX;
}

static void clear_levels(struct series *series, const struct report *report)
{
	for (size_t type = 0; type < series->samples.count; type++)
		if (report->sample_types.items[type].is_level)
			series->samples.items[type] = 0;
}

static void add_row(struct series_table *table, const struct job_config *job,
		    const struct report *report, uint32_t index, struct containers *containers)
{
	const struct row *row = &report->rows.items[index];
	CLEANUP(labels_free) label_vec labels = { 0 };
	struct series *series = NULL;

	if (!(report_row_id(report, index)->flags & ROW_OTHER)) {
		label_row(table, job, report, index, &labels);
		series = find(table, &labels, HASH_COUNT(table->all) < job->max_series,
			      report->start_unix_ns);
	}
	if (series) {
		series->counts_tasks = report_row_id(report, index)->flags & ROW_TASKS;
		label_container(series, row_container(report, index), containers);
	} else {
		labels_free(&labels);
		labels_set(&labels, "overflow", "true");
		series = find(table, &labels, true, report->start_unix_ns);
		table->overflowed += row->count;
	}
	series->used_ns = now_ns();
	if (job->exports_sample_types) {
		add_samples(series, report, row);
		return;
	}
	series->count += row->count;
	summary_add(&series->value, &row->value);
	vec_each(&row->facts, fact)
		if (streq(report_string(report, fact->group), FACTS_ERRORS))
			add_error(series, report_string(report, fact->name), fact->value.bits);
}

void series_table_add(struct series_table *table, const struct job_config *job,
		      const struct report *report, struct containers *containers)
{
	struct series *series, *next;
	uint64_t now = now_ns();

	if (!table->model) {
		table->model = report_new_like(report);
		name_keys(table, job, report);
	}
	HASH_ITER(hh, table->all, series, next) {
		if (report->has_reading)
			clear_levels(series, report);
		if (job->type->looks_once || now > series->used_ns + IDLE_MAX_NS) {
			HASH_DEL(table->all, series);
			series_free(series);
		}
	}
	for (uint32_t row = 0; row < report->rows.count; row++)
		add_row(table, job, report, row, containers);
}
