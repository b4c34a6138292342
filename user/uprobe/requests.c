#include "uprobe/requests.h"

/* Each holds descriptors. Beyond this many, files that nothing maps lose their probes early. */
#define PROBED_USUAL_MAX_COUNT 256

struct request *requests_find(struct request **table, struct object *object, pid_t pid,
			      bool *is_new)
{
	struct request_key key;
	struct request *request;

	/* uthash reads it byte by byte. */
	memset(&key, 0, sizeof(key));
	key.object_id = object->id;
	key.pid = pid;
	HASH_FIND(hh, *table, &key, sizeof(key), request);
	*is_new = !request;
	if (request || HASH_COUNT(*table) == REQUESTS_MAX_COUNT)
		return request;
	request = xcalloc(1, sizeof(*request));
	request->key = key;
	request->object = object_ref(object);
	HASH_ADD(hh, *table, key, sizeof(key), request);
	return request;
}

void request_add_mapper(struct request *request, pid_t pid)
{
	size_t place = 0;

	while (place < REQUEST_MAX_MAPPERS - 1 && request->mappers[place] != pid)
		place++;
	memmove(request->mappers + 1, request->mappers, place * sizeof(pid));
	request->mappers[0] = pid;
}

void request_free(struct request *request)
{
	object_unref(request->object);
	free(request);
}

static bool is_mapped(struct request *request, struct tracker *tracker)
{
	pid_t pid = tracker_find_mapper(tracker, request->object, request->mappers[0]);

	if (pid && !request->key.pid)
		request_add_mapper(request, pid);
	return pid;
}

static int compare_last_seen(const void *left, const void *right)
{
	const struct request *const *a = left, *const *b = right;

	return ORDER((*a)->seen_ns, (*b)->seen_ns);
}

static void withdraw(struct request **table, struct request *request, request_vec *withdrawn)
{
	HASH_DEL(*table, request);
	request->is_withdrawn = true;
	vec_push(withdrawn, request);
}

void requests_sweep(struct request **table, struct tracker *tracker, uint64_t expiry_ns,
		    request_vec *withdrawn)
{
	request_vec probed = { 0 };
	struct request *request, *next;

	HASH_ITER(hh, *table, request, next) {
		enum request_state state = request->state;

		if (state == REQUEST_HAS_NO_PROBES)
			object_unref(take(request->object));
		if (request->seen_ns == REQUEST_IS_PINNED)
			continue;
		/* A request without probes only saves searching its file again. */
		bool is_needless =
			state == REQUEST_HAS_NO_PROBES ?
				HASH_COUNT(*table) > REQUESTS_MAX_COUNT / 2 :
				object_is_deleted(request->object) && !is_mapped(request, tracker);

		if (is_needless || request->seen_ns < expiry_ns)
			withdraw(table, request, withdrawn);
		else if (state == REQUEST_HAS_PROBES)
			vec_push(&probed, request);
	}
	size_t count = probed.count;

	if (count > PROBED_USUAL_MAX_COUNT)
		vec_sort(&probed, compare_last_seen);
	for (size_t i = 0; i < probed.count && count > PROBED_USUAL_MAX_COUNT; i++) {
		if (*table && !is_mapped(probed.items[i], tracker)) {
			withdraw(table, probed.items[i], withdrawn);
			count--;
		}
	}
	vec_free(&probed);
}
