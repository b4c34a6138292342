#include "kernel/ring.h"

#include <bpf/libbpf.h>

/* The longest that we read before the loop may attend to anything else. */
#define DRAIN_MAX_NS (10 * NS_PER_MS)
#define RING_MIN_BYTES (8 * MIB)
#define RING_USUAL_MAX_BYTES (128 * MIB)

struct ring {
	struct ring_buffer *buffer;
	ring_receiver receive;
	void *context;
	uint64_t deadline_ns, drained_ns, count;
};

size_t ring_choose_slow_bytes(size_t stack_max_bytes)
{
	size_t for_cpus = MIN(sysconf(_SC_NPROCESSORS_ONLN) * MIB, RING_USUAL_MAX_BYTES);
	size_t for_stacks = MIN(16 * stack_max_bytes, 64 * MIB);

	return MAX(for_cpus, for_stacks);
}

size_t ring_choose_bytes(size_t wanted_bytes, size_t stack_max_bytes)
{
	size_t least = wanted_bytes ?: MAX(ring_choose_slow_bytes(stack_max_bytes), RING_MIN_BYTES);
	size_t bytes = getpagesize();

	while (bytes < least)
		bytes *= 2;
	return bytes;
}

static int on_record(void *context, void *data, size_t size)
{
	struct ring *ring = context;
	struct cursor record = cursor_over(data, size);
	struct event event;

	cursor_copy(&record, &event, sizeof(event));
	ring->receive(ring->context, &event, &record);
	ring->drained_ns = MAX(ring->drained_ns, event.time_ns);
	/* libbpf would not return for as long as records keep arriving. */
	return ++ring->count % 16 == 0 && now_ns() > ring->deadline_ns ? -EAGAIN : 0;
}

int ring_new(int map_fd, ring_receiver receive, void *context, struct ring **result)
{
	AUTO_FREE struct ring *ring = xcalloc(1, sizeof(*ring));

	ring->receive = receive;
	ring->context = context;
	ring->buffer = ring_buffer__new(map_fd, on_record, ring, NULL);
	if (!ring->buffer)
		return last_error();
	*result = take(ring);
	return 0;
}

void ring_free(struct ring *ring)
{
	if (ring)
		ring_buffer__free(ring->buffer);
	free(ring);
}

bool ring_drain(struct ring *ring)
{
	uint64_t began_ns = now_ns();

	ring->deadline_ns = began_ns + DRAIN_MAX_NS;
	if (ring_buffer__consume(ring->buffer) < 0)
		return false;
	ring->drained_ns = MAX(ring->drained_ns, began_ns);
	return true;
}

void ring_drain_until_now(struct ring *ring)
{
	for (uint64_t now = now_ns(); ring->drained_ns < now;)
		ring_drain(ring);
}

uint64_t ring_drained_ns(const struct ring *ring)
{
	return ring->drained_ns;
}
