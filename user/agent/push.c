#include "agent/push.h"

#include <ctype.h>
#include <limits.h>

#include "agent/metrics.h"
#include "agent/otlp_signals.h"
#include "agent/pieces.h"
#include "base/cursor.h"
#include "format/format.h"
#include "report/merge.h"

static void label_agent(const struct store *store, label_vec *resource)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	labels_set(resource, "host.name", host);
	labels_set(resource, "service.name", host);
	labels_set_all(resource, &store->config->labels);
}

/*
 * Unless the config names the service, each container is a service, and so is the rest of the host.
 */
static void label_container(const struct store *store, const char *id, label_vec *resource)
{
	CLEANUP(labels_free) label_vec labels = { 0 };

	containers_label(store->containers, id, &labels);
	const char *name = labels_get(&labels, "container_name");
	AUTO_FREE char *service =
		name ? xasprintf("%s/%s", labels_get(&labels, "namespace") ?: "", name) :
		       xstrdup(id);

	label_agent(store, resource);
	if (!labels_get(&store->config->labels, "service.name"))
		labels_set(resource, "service.name", service);
	vec_each(&labels, label)
		labels_set(resource, label_otlp_name(label->name), label->value);
}

/* Pyroscope's syntax has no escapes, so what it would misread becomes an underscore. */
static void put_in_query(FILE *out, const char *text, const char *allowed)
{
	for (; *text; text++) {
		bool is_kept = allowed ? isalnum((uint8_t)*text) || strchr(allowed, *text) :
					 !strchr("{},=", *text);

		fprintf(out, is_kept && !isalnum((uint8_t)*text) ? "%%%02X" : "%c",
			is_kept ? (uint8_t)*text : '_');
	}
}

/* name=SERVICE{LABEL=VALUE,...}&from=... */
static char *pyroscope_query(const struct report *report, const label_vec *resource)
{
	const char *separator = "";
	char *query = NULL;
	size_t size;
	FILE *out = open_memstream(&query, &size);

	if (!out)
		return NULL;
	fputs("name=", out);
	put_in_query(out, labels_get(resource, "service.name") ?: "unknown_service", "_.-/");
	fputs("%7B", out);
	vec_each(resource, label) {
		AUTO_FREE char *name = label_name_from(label->name);

		if (streq(name, "service_name"))
			continue;
		fprintf(out, "%s%s%%3D", separator, name);
		put_in_query(out, label->value, NULL);
		separator = "%2C";
	}
	fprintf(out, "%%7D&from=%llu&until=%llu&format=pprof&spyName=tracer",
		report->start_unix_ns / NS_PER_S,
		(report->start_unix_ns + report->duration_ns) / NS_PER_S);
	fclose(out);
	return query;
}

/* One job's rows of one container, on their way to one receiver. */
struct delivery {
	struct sender *sender;
	label_vec resource;
};

static size_t encode_pprof(void *context, const struct report *piece, byte_vec *body)
{
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&bytes, &size);

	if (!out)
		return 0;
	output_pprof.write(piece, &(struct output_style){ 0 }, out);
	fclose(out);
	bytes_put(body, bytes, size);
	/* gzip ends with the size of its contents. */
	struct cursor trailer = cursor_over(bytes, size);

	cursor_skip(&trailer, size - sizeof(uint32_t));
	return cursor_u32(&trailer);
}

static void post_to_pyroscope(void *context, const struct report *piece, byte_vec *body)
{
	const struct delivery *delivery = context;
	AUTO_FREE char *query = pyroscope_query(piece, &delivery->resource);

	sender_post(delivery->sender, query, body);
}

static size_t encode_otlp(void *context, const struct report *piece, byte_vec *body)
{
	signals_put_profiles(body, piece, &((struct delivery *)context)->resource);
	return body->count;
}

static void post_by_otlp(void *context, const struct report *piece, byte_vec *body)
{
	sender_post(((struct delivery *)context)->sender, NULL, body);
}

static bool is_of_container(void *context, const struct report *report, uint32_t row)
{
	return streq(row_container(report, row), context);
}

static void push_crashes(struct delivery *delivery, const struct report *whole,
			 const char *container)
{
	CLEANUP(report_free_at) struct report *part = report_new_like(whole);
	byte_vec body = { 0 };

	vec_remove(&part->key_names, report_key_index(whole, "container"));
	report_merge(part, whole,
		     &(struct merge_options){ .keeps_row = is_of_container,
					      .context = (void *)container,
					      .drops_slices = true });
	signals_put_crashes(&body, part, &delivery->resource);
	sender_post(delivery->sender, NULL, &body);
}

static void push_profile(struct delivery *delivery, const struct stored_job *job,
			 enum channel channel, const char *container)
{
	bool is_pprof = channel == CHANNEL_PYROSCOPE;
	/* Pyroscope drops the labels of pprof that are numbers. */
	CLEANUP(report_free_at)
	struct report *profile = pieces_prepare(job->unpushed[channel], job->config, is_pprof,
						is_of_container, (void *)container);

	pieces_post(profile, &(struct piece_sink){ delivery, is_pprof ? encode_pprof : encode_otlp,
						   is_pprof ? post_to_pyroscope : post_by_otlp });
}

static void push_part(struct store *store, const struct stored_job *job, enum channel channel,
		      const char *container)
{
	struct delivery delivery = { .sender = store->senders[channel] };

	label_container(store, container, &delivery.resource);
	labels_set(&delivery.resource, "tracer.job", job->config->name);
	if (channel == CHANNEL_OTLP_LOGS)
		push_crashes(&delivery, job->unpushed[channel], container);
	else
		push_profile(&delivery, job, channel, container);
	labels_free(&delivery.resource);
}

static void push_reports(struct store *store, struct stored_job *job, enum channel channel)
{
	CLEANUP(interner_free) struct interner containers = { 0 };
	const struct report *report = job->unpushed[channel];

	for (uint32_t row = 0; report && row < report->rows.count; row++)
		intern(&containers, row_container(report, row), strlen(row_container(report, row)));
	for (uint32_t id = 0; id < intern_count(&containers); id++)
		push_part(store, job, channel, intern_bytes(&containers, id));
	report_free(take(job->unpushed[channel]));
}

static void push_channel(struct store *store, enum channel channel)
{
	CLEANUP(labels_free) label_vec resource = { 0 };
	byte_vec body = { 0 };

	store->pushed_ns[channel] = now_ns();
	vec_each(&store->jobs, job)
		push_reports(store, *job, channel);
	if (channel != CHANNEL_OTLP_METRICS || !store->config->endpoints[channel].url)
		return;
	label_agent(store, &resource);
	/* Without it, a backend would merge the metrics of two replicas. */
	if (!labels_get(&resource, "service.instance.id"))
		labels_set(&resource, "service.instance.id", labels_get(&resource, "host.name"));
	metrics_put_otlp(store, &resource,
			 store->config->endpoints[channel].takes_deltas ? &store->deltas : NULL,
			 &body);
	sender_post(store->senders[channel], NULL, &body);
}

void push_due(struct store *store)
{
	/* This is called about once a second, so we round to the nearest call. */
	uint64_t soon_ns = now_ns() + NS_PER_S / 2;

	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		if (channel == CHANNEL_OTLP_LOGS ||
		    soon_ns >= store->pushed_ns[channel] +
				       store->config->endpoints[channel].interval_ns)
			push_channel(store, channel);
}

void push_job(struct store *store, struct stored_job *job)
{
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		push_reports(store, job, channel);
}

void push_all(struct store *store)
{
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		push_channel(store, channel);
}
