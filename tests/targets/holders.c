/* Threads and processes that wait for each other, where it is known whose fault that is. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/file.h>

#include "target.h"

#define READERS 4
#define HOLD_MS 60

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t may_read, has_read;
static pid_t reader_tids[READERS];
static int slow_disk[2];
static char block[2 << 16]; /* twice what a pipe holds */
static long rounds;

static void await_futex(pid_t tid, const void *futex)
{
	char path[64], text[256];
	void *address = NULL;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid);
	while (address != futex) {
		FILE *file = fopen(path, "r");

		CHECK(file && fgets(text, sizeof(text), file));
		sscanf(text, "%*d %p", &address);
		fclose(file);
		usleep(200);
	}
}

KEEP void look_up(void)
{
	pthread_mutex_lock(&cache_lock);
	pthread_mutex_unlock(&cache_lock);
	NO_TAIL_CALL();
}

KEEP void *reader(void *index)
{
	pthread_setname_np(pthread_self(), "reader");
	reader_tids[(long)index] = gettid();
	for (;;) {
		sem_post(&has_read);
		sem_wait(&may_read);
		look_up();
	}
}

/* The write lasts until the disk, which is another process, has taken the block. */
KEEP void flush_cache(void)
{
	pthread_mutex_lock(&cache_lock);
	for (int i = 0; i < READERS; i++)
		sem_post(&may_read);
	for (int i = 0; i < READERS; i++)
		await_futex(reader_tids[i], &cache_lock);
	CHECK(write(slow_disk[1], block, sizeof(block)) == sizeof(block));
	pthread_mutex_unlock(&cache_lock);
	NO_TAIL_CALL();
}

KEEP void store_slowly(void)
{
	char byte;

	while (read(slow_disk[0], &byte, 1) == 1) {
		usleep(HOLD_MS * 1000);
		for (ssize_t left = sizeof(block) - 1, size; left; left -= size)
			CHECK((size = read(slow_disk[0], block, left)) > 0);
	}
	NO_TAIL_CALL();
}

static void await_readers(void)
{
	for (int i = 0; i < READERS; i++)
		sem_wait(&has_read);
}

/* In each round, all readers queue up for the mutex while the main thread holds it. */
static void convoy(void)
{
	pthread_t thread;

	CHECK(pipe(slow_disk) == 0);
	pid_t disk = fork();

	if (!disk) {
		pthread_setname_np(pthread_self(), "disk");
		close(slow_disk[1]);
		store_slowly();
		_exit(0);
	}
	for (long i = 0; i < READERS; i++)
		CHECK(pthread_create(&thread, NULL, reader, (void *)i) == 0);
	await_readers();
	printf("%d ", disk);
	say_and_wait("ready");
	while (rounds--) {
		flush_cache();
		await_readers();
	}
	say_and_wait("done");
}

/* Takes the lock, or waits for it, and keeps it until its input ends. */
static void lock_file(const char *kind, const char *path, long first_byte)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = first_byte, .l_len = 1 };
	int fd = open(path, O_RDWR | O_CREAT, 0600);

	if (strcmp(kind, "flock") == 0)
		CHECK(flock(fd, LOCK_EX) == 0);
	else
		CHECK(fcntl(fd, strcmp(kind, "ofd") ? F_SETLKW : F_OFD_SETLKW, &range) == 0);
	say_and_wait("ready");
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	rounds = number_at(argc, argv, 2, 0);
	if (strcmp(argv[1], "convoy") == 0)
		convoy();
	else
		lock_file(argv[1], argv[2], number_at(argc, argv, 3, 0));
	return 0;
}
