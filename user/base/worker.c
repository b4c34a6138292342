#include "base/worker.h"

#include <pthread.h>

#include "base/vec.h"

struct task {
	void (*run)(void *argument);
	void *argument;
};

struct worker {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	VEC(struct task) queue; /* a task stays first in it while it runs */
	bool closing;
};

static void *work(void *argument)
{
	struct worker *worker = argument;

	pthread_mutex_lock(&worker->lock);
	while (worker->queue.count || !worker->closing) {
		if (!worker->queue.count) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		struct task task = worker->queue.items[0];

		pthread_mutex_unlock(&worker->lock);
		task.run(task.argument);
		pthread_mutex_lock(&worker->lock);
		vec_remove(&worker->queue, 0);
		pthread_cond_broadcast(&worker->changed);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

int worker_new(const char *name, struct worker **result)
{
	AUTO_FREE struct worker *worker = xcalloc(1, sizeof(*worker));

	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);
	int error = pthread_create(&worker->thread, NULL, work, worker);

	if (error)
		return -error;
	pthread_setname_np(worker->thread, name);
	*result = take(worker);
	return 0;
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->closing = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	pthread_join(worker->thread, NULL);
	vec_free(&worker->queue);
	free(worker);
}

void worker_submit(struct worker *worker, void (*run)(void *task), void *task)
{
	pthread_mutex_lock(&worker->lock);
	vec_push(&worker->queue, { run, task });
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
}

size_t worker_backlog(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	size_t backlog = worker->queue.count;

	pthread_mutex_unlock(&worker->lock);
	return backlog;
}

void worker_wait(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	while (worker->queue.count)
		pthread_cond_wait(&worker->changed, &worker->lock);
	pthread_mutex_unlock(&worker->lock);
}

bool worker_wait_for(struct worker *worker, uint64_t timeout_ns)
{
	struct timespec deadline = ns_timespec(now_ns() + timeout_ns);

	pthread_mutex_lock(&worker->lock);
	while (worker->queue.count &&
	       !pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC, &deadline))
		continue;
	bool is_idle = !worker->queue.count;

	pthread_mutex_unlock(&worker->lock);
	return is_idle;
}
