#include "base/spool.h"

#include <pthread.h>

#include "base/bytes.h"
#include "unit.h"

struct reader {
	int fd;
	byte_vec text;
};

static void *read_to_end(void *argument)
{
	struct reader *reader = argument;
	char piece[4096];

	for (ssize_t size; (size = read(reader->fd, piece, sizeof(piece))) > 0;)
		bytes_put(&reader->text, piece, size);
	bytes_put(&reader->text, "", 1);
	return NULL;
}

static FILE *open_piped(enum spool_policy policy, _Atomic uint64_t *dropped, struct reader *reader)
{
	int ends[2];

	require(pipe(ends) == 0);
	FILE *stream = spool_open(ends[1], policy, dropped);

	require(stream);
	close(ends[1]);
	*reader = (struct reader){ .fd = ends[0] };
	return stream;
}

TEST(spool_drops_whole_messages_and_says_how_many)
{
	enum {
		SENT = 5000,
		WIDTH = 999
	};
	_Atomic uint64_t dropped = 0;
	struct reader reader;
	FILE *stream = open_piped(SPOOL_DROP, &dropped, &reader);
	uint64_t kept = 0, told = 0;
	long last = -1;
	pthread_t thread;

	for (int i = 0; i < SENT; i++)
		assert_int_equal(fprintf(stream, "%0*d\n", WIDTH, i), WIDTH + 1);
	require(pthread_create(&thread, NULL, read_to_end, &reader) == 0);
	fclose(stream);
	pthread_join(thread, NULL);
	for (char *rest = (char *)reader.text.items, *line; *(line = strsep(&rest, "\n"));) {
		if (after_prefix(line, "tracer: ")) {
			told += strtoul(strrchr(line, ' '), NULL, 10);
			continue;
		}
		assert_int_equal(strlen(line), WIDTH);
		assert_true(strtol(line, NULL, 10) > last);
		last = strtol(line, NULL, 10);
		kept++;
	}
	assert_in_range(kept, 1000, SENT / 2);
	assert_int_equal(kept + dropped, SENT);
	assert_int_equal(told, dropped);
	close(reader.fd);
	vec_free(&reader.text);
}

TEST(spool_that_waits_passes_every_byte_on)
{
	CLEANUP(byte_vec_free) byte_vec sent = { 0 };
	struct reader reader;
	FILE *stream = open_piped(SPOOL_WAIT, NULL, &reader);
	pthread_t thread;

	vec_extend(&sent, 3 * MIB);
	vec_each(&sent, byte)
		*byte = (uint8_t)random_bits();
	require(pthread_create(&thread, NULL, read_to_end, &reader) == 0);
	for (size_t done = 0, size; done < sent.count; done += size) {
		size = random_below(1 << random_below(22));
		size = MIN(size, sent.count - done);
		assert_int_equal(fwrite(sent.items + done, 1, size, stream), size);
	}
	assert_int_equal(fclose(stream), 0);
	pthread_join(thread, NULL);
	assert_int_equal(reader.text.count - 1, sent.count);
	assert_memory_equal(reader.text.items, sent.items, sent.count);
	close(reader.fd);
	vec_free(&reader.text);
}

TEST(spool_that_waits_reports_a_reader_that_left)
{
	struct reader reader;
	FILE *stream = open_piped(SPOOL_WAIT, NULL, &reader);

	close(reader.fd);
	fputs("nobody reads this\n", stream);
	assert_int_equal(fflush(stream), EOF);
	assert_int_equal(errno, EPIPE);
	fclose(stream);
}
