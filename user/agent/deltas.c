#include "agent/deltas.h"

#include "agent/metrics.h"

static void pushed_points_free(struct pushed_points *points)
{
	interner_free(&points->identities);
	vec_free(&points->firsts);
	vec_free(&points->numbers);
	*points = (struct pushed_points){ 0 };
}

void deltas_free(struct deltas *deltas)
{
	pushed_points_free(&deltas->last);
	pushed_points_free(&deltas->current);
}

void deltas_begin(struct deltas *deltas, uint64_t now_unix_ns)
{
	pushed_points_free(&deltas->last);
	deltas->last = deltas->current;
	deltas->current = (struct pushed_points){ .unix_ns = now_unix_ns };
}

/* With the start in it, a series that has begun again is not taken for its former self. */
static void identify(byte_vec *identity, const struct metric *metric,
		     const struct metric_point *point)
{
	bytes_put(identity, &point->start_unix_ns, sizeof(point->start_unix_ns));
	bytes_put(identity, &point->buckets.count, sizeof(point->buckets.count));
	bytes_put(identity, metric->name, strlen(metric->name) + 1);
	vec_each(point->labels, label) {
		/* These can become known later, and the series then goes on. */
		if (label_describes_pod(label->name))
			continue;
		bytes_put(identity, label->name, strlen(label->name) + 1);
		bytes_put(identity, label->value, strlen(label->value) + 1);
	}
}

static void remember(struct pushed_points *points, const byte_vec *identity,
		     const struct metric_point *point)
{
	if (intern(&points->identities, identity->items, identity->count) < points->firsts.count)
		return;
	vec_push(&points->firsts, points->numbers.count);
	vec_push(&points->numbers, point->value);
	vec_each(&point->buckets, bucket)
		vec_push(&points->numbers, (double)bucket->count);
}

void deltas_subtract(struct deltas *deltas, const struct metric *metric, struct metric_point *point)
{
	CLEANUP(byte_vec_free) byte_vec identity = { 0 };
	const struct pushed_points *last = &deltas->last;

	identify(&identity, metric, point);
	remember(&deltas->current, &identity, point);
	uint32_t id = intern_find(&last->identities, identity.items, identity.count);

	if (id == INTERN_NONE)
		return;
	const double *before = &last->numbers.items[last->firsts.items[id]];

	point->start_unix_ns = last->unix_ns;
	point->value -= *before++;
	vec_each(&point->buckets, bucket)
		bucket->count -= (uint64_t)*before++;
}
