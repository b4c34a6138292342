#include "agent/sender.h"

#include <pthread.h>

#include "agent/client.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/text.h"
#include "encode/gzip.h"

#define BACKOFF_FIRST_NS NS_PER_S
#define BACKOFF_MAX_NS (30 * NS_PER_S)
#define THROTTLE_MAX_NS (3600 * NS_PER_S)

struct post {
	char *query;
	byte_vec body;
	bool is_compressed;
};

struct sender {
	enum channel channel;
	struct client *client;
	pthread_t thread;
	_Atomic uint64_t deadline_ns; /* 0 until it is closed */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct endpoint endpoint;
	VEC(struct post) queue;
	struct sender_counts counts;
	uint64_t backoff_ns, next_try_ns;
	bool is_throttled;
	struct answer last_answer;
};

static size_t bytes_of(const struct post *post)
{
	return sizeof(*post) + post->body.capacity + strlen(post->query);
}

static void post_free(struct post *post)
{
	free(post->query);
	vec_free(&post->body);
}

static struct post pop(struct sender *sender)
{
	struct post post = sender->queue.items[0];

	vec_remove(&sender->queue, 0);
	sender->counts.queued_bytes -= bytes_of(&post);
	return post;
}

/* Drops the oldest requests from a full queue. The newest stays, whatever its size. */
static void trim(struct sender *sender)
{
	while (sender->endpoint.url ?
		       sender->queue.count > 1 &&
			       sender->counts.queued_bytes > sender->endpoint.queue_max_bytes :
		       sender->queue.count) {
		struct post post = pop(sender);

		post_free(&post);
		sender->counts.dropped++;
	}
}

static void enqueue(struct sender *sender, size_t index, struct post post)
{
	vec_insert(&sender->queue, index, post);
	sender->counts.queued_bytes += bytes_of(&post);
	trim(sender);
}

/* A Collector serves a signal's path only if a pipeline of that signal uses its otlp receiver. */
static const char *const remedies_for_404[CHANNEL_COUNT] = {
	[CHANNEL_OTLP_PROFILES] =
		"; an OpenTelemetry Collector takes profiles from version 0.148, if it has a "
		"profiles pipeline and runs with --feature-gates=service.profilesSupport; or set "
		"OTEL_PROFILES_EXPORTER=none, or leave them out of \"signals\"",
	[CHANNEL_OTLP_METRICS] = "; give the receiver a metrics pipeline, or set "
				 "OTEL_METRICS_EXPORTER=none, or leave them out of \"signals\"",
	[CHANNEL_OTLP_LOGS] = "; give the receiver a logs pipeline, or set "
			      "OTEL_LOGS_EXPORTER=none, or leave them out of \"signals\"",
	[CHANNEL_PYROSCOPE] = "; give the URL of Pyroscope itself, such as http://pyroscope:4040",
};

/* Logs only a change, so that a receiver that is down does not fill the log. */
static void log_answer(struct sender *sender, const struct answer *answer)
{
	const char *name = channel_names[sender->channel];
	bool is_accepted = answer->verdict == ANSWER_ACCEPTED;
	bool is_news = !streq(sender->last_answer.problem, answer->problem);

	if (is_accepted && sender->last_answer.verdict != ANSWER_ACCEPTED)
		log_info("pushing %s works again", name);
	if (is_accepted && *answer->problem && is_news)
		log_info("the receiver of %s warns: %s", name, answer->problem);
	else if (answer->verdict == ANSWER_TRY_AGAIN && !sender->backoff_ns)
		log_info("pushing %s failed, and will be retried: %s", name, answer->problem);
	else if (answer->verdict == ANSWER_REJECTED && is_news)
		log_info("the receiver of %s refused some: %s%s", name, answer->problem,
			 answer->status == 404 ? remedies_for_404[sender->channel] : "");
	sender->last_answer = *answer;
}

static void back_off(struct sender *sender, const struct answer *answer)
{
	sender->backoff_ns = MIN(sender->backoff_ns * 2 ?: BACKOFF_FIRST_NS, BACKOFF_MAX_NS);
	sender->is_throttled = answer->retry_after_ns;
	/*
	 * The delay is random, from half the backoff to all of it, so that a fleet does not retry
	 * in step.
	 */
	sender->next_try_ns =
		now_ns() + (MIN(answer->retry_after_ns, THROTTLE_MAX_NS) ?:
				    sender->backoff_ns - hash_mix(now_ns(), getpid()) %
								 (sender->backoff_ns / 2));
	sender->counts.retries++;
}

/*
 * Called with the lock, which it releases meanwhile. Returns false if the request must be retried.
 */
static bool send_oldest(struct sender *sender)
{
	CLEANUP(endpoint_free) struct endpoint endpoint = endpoint_copy(&sender->endpoint);
	struct post post = pop(sender);

	pthread_mutex_unlock(&sender->lock);
	struct answer answer =
		client_post(sender->client, &endpoint, post.query, &post.body, post.is_compressed);

	pthread_mutex_lock(&sender->lock);
	log_answer(sender, &answer);
	if (answer.verdict == ANSWER_TRY_AGAIN) {
		back_off(sender, &answer);
		enqueue(sender, 0, post);
		return false;
	}
	post_free(&post);
	sender->backoff_ns = sender->is_throttled = false;
	sender->counts.sent += answer.verdict == ANSWER_ACCEPTED;
	sender->counts.rejected += answer.verdict == ANSWER_REJECTED;
	return true;
}

static void *send_all(void *opaque)
{
	struct sender *sender = opaque;

	pthread_mutex_lock(&sender->lock);
	for (;;) {
		uint64_t deadline_ns = sender->deadline_ns, next_ns = sender->next_try_ns;

		if (deadline_ns && (!sender->queue.count || MAX(now_ns(), next_ns) >= deadline_ns))
			break;
		if (!sender->queue.count)
			pthread_cond_wait(&sender->changed, &sender->lock);
		else if (now_ns() < next_ns)
			pthread_cond_clockwait(
				&sender->changed, &sender->lock, CLOCK_MONOTONIC,
				&(struct timespec){ next_ns / NS_PER_S, next_ns % NS_PER_S });
		else if (!send_oldest(sender) && deadline_ns)
			break;
	}
	pthread_mutex_unlock(&sender->lock);
	return NULL;
}

int sender_new(enum channel channel, struct sender **result)
{
	AUTO_FREE struct sender *sender = xcalloc(1, sizeof(*sender));
	int error = client_new(channel != CHANNEL_PYROSCOPE, &sender->deadline_ns, &sender->client);

	if (error)
		return error;
	sender->channel = channel;
	pthread_mutex_init(&sender->lock, NULL);
	pthread_cond_init(&sender->changed, NULL);
	error = -pthread_create(&sender->thread, NULL, send_all, sender);
	if (error) {
		client_free(sender->client);
		return log_error(error, "cannot start a thread: %s", strerror(-error));
	}
	pthread_setname_np(sender->thread, "tracer-push");
	*result = take(sender);
	return 0;
}

void sender_close(struct sender *sender, uint64_t deadline_ns)
{
	pthread_mutex_lock(&sender->lock);
	sender->deadline_ns = deadline_ns;
	sender->next_try_ns = sender->is_throttled ? sender->next_try_ns : 0;
	pthread_cond_signal(&sender->changed);
	pthread_mutex_unlock(&sender->lock);
}

void sender_free(struct sender *sender)
{
	pthread_join(sender->thread, NULL);
	if (sender->queue.count)
		log_info("%zu request%s of %s could not be pushed before the end",
			 sender->queue.count, plural(sender->queue.count),
			 channel_names[sender->channel]);
	vec_each(&sender->queue, post)
		post_free(post);
	vec_free(&sender->queue);
	endpoint_free(&sender->endpoint);
	client_free(sender->client);
	free(sender);
}

void sender_aim(struct sender *sender, const struct endpoint *endpoint)
{
	pthread_mutex_lock(&sender->lock);
	if (!streq(sender->endpoint.url ?: "", endpoint->url ?: ""))
		sender->next_try_ns = sender->backoff_ns = 0;
	endpoint_free(&sender->endpoint);
	sender->endpoint = endpoint_copy(endpoint);
	trim(sender);
	pthread_cond_signal(&sender->changed);
	pthread_mutex_unlock(&sender->lock);
}

void sender_post(struct sender *sender, const char *query, byte_vec *body)
{
	CLEANUP(byte_vec_free) byte_vec packed = { 0 };
	struct post post = { .query = xstrdup(query ?: "") };

	pthread_mutex_lock(&sender->lock);
	post.is_compressed =
		sender->endpoint.compresses && !gzip_compress(body->items, body->count, &packed);
	/* The copy has no spare capacity, which would count against the queue's limit. */
	if (post.is_compressed)
		bytes_put(&post.body, packed.items, packed.count);
	else
		bytes_put(&post.body, body->items, body->count);
	vec_free(body);
	enqueue(sender, sender->queue.count, post);
	pthread_cond_signal(&sender->changed);
	pthread_mutex_unlock(&sender->lock);
}

struct sender_counts sender_counts(struct sender *sender)
{
	pthread_mutex_lock(&sender->lock);
	struct sender_counts counts = sender->counts;

	pthread_mutex_unlock(&sender->lock);
	return counts;
}
