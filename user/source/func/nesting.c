#include "source/func/nesting.h"

#define THREADS_MAX_COUNT 65536
#define LEVELS_MAX_COUNT 4096

void nesting_free(struct nesting *nesting)
{
	vec_each(&nesting->threads, calls)
		vec_free(calls);
	vec_free(&nesting->threads);
	interner_free(&nesting->tids);
}

uint32_t nesting_level(struct nesting *nesting, const struct event *event)
{
	if (nesting->threads.count == THREADS_MAX_COUNT)
		nesting_free(nesting);
	uint32_t thread = intern(&nesting->tids, &event->tid, sizeof(event->tid));

	vec_extend(&nesting->threads, thread + 1);
	__typeof__(nesting->threads.items) calls = &nesting->threads.items[thread];

	/* What lay deeper in the stack is over, whether it returned or not. */
	while (calls->count && vec_last(calls)->depth > event->depth)
		calls->count--;
	/* At the same depth, only a call of this function is over: any other has jumped here. */
	for (size_t i = calls->count; i-- && calls->items[i].depth == event->depth;)
		if (calls->items[i].site == event->key.site)
			calls->count = i;
	uint32_t level = calls->count;

	if ((event->flags & EVENT_BEGINS) && level < LEVELS_MAX_COUNT)
		vec_push(calls, { event->depth, event->key.site });
	return level;
}
