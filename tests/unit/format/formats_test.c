#include <pprof.pb-c.h>
#include <sys/mman.h>
#include <zstd.h>

#include "encode/gzip.h"
#include "encode/protobuf.h"
#include "format/format.h"
#include "format/load.h"
#include "format/recording/recording.h"
#include "legacy/legacy.h"
#include "report/compare.h"
#include "report/view.h"
#include "unit.h"

#define HEADER_BYTES (RECORDING_MAGIC_BYTES + 4)

static struct key random_key(struct report *report)
{
	switch (random_below(5)) {
	case 0:
		return key_string(report, random_below(2) ? "12" : "\"\\\n\x1b</script>\xc3\xa9");
	case 1:
		return key_double((double)random_below(1000) + 0.1);
	case 2:
		return key_integer(random_number());
	case 3:
		return key_integer((int64_t)random_number());
	default:
		return (struct key){ 0 };
	}
}

static struct report *random_report(const char *command)
{
	struct report *report = report_new();

	report->labels.command = report_add_string(report, command);
	report->labels.value_name = report_add_string(report, "arg1");
	legacy_declare(report);
	report->duration_ns = NS_PER_S;
	report->lost = random_number();
	report_add_note(report, "a note");
	report_add_counter(report, "null_values", 3);
	vec_push(&report->key_names, report_add_string(report, "str(arg0)"));
	for (uint64_t i = random_below(30) + 1; i--;) {
		CLEANUP(u32_vec_free) u32_vec frames = { 0 };
		struct row_id id = { .name = report_add_string(report, "a:b"),
				     .flags = ROW_HAS_STACK,
				     .keys = { random_key(report) } };
		struct bucket storage;
		struct summary value =
			summary_of(key_to_integer((struct key){ random_number(),
								KEY_SIGNED + random_below(2) }),
				   1 + random_below(9), &storage);

		for (uint64_t depth = random_below(6); depth--;) {
			struct frame frame = { .module = report_add_string(report, "/lib/a.so"),
					       .kind = random_below(FRAME_KIND_COUNT) };

			if (frame.kind == FRAME_INTERPRETED || random_below(2)) {
				frame.language =
					report_add_string(report, random_below(2) ? "lua" : "tcl");
				frame.runtime = report_add_string(
					report, random_below(2) ? "luajit" : NULL);
			}
			if (random_below(2))
				frame.function =
					report_add_string(report, random_below(2) ? "f" : "g");
			else
				frame.file_offset = frame.elf_vaddr = random_number();
			vec_push(&frames, report_add_frame(report, &frame));
		}
		id.stack = report_add_stack(report, &frames);
		id.cut_reason = random_below(2) ? report_add_string(report, "stack_limit") : 0;
		uint32_t row = report_add_row(report, &id);

		report_count(report, row, value.count, random_below(NS_PER_S));
		summary_add(&report->rows.items[row].value, &value);
	}
	return report;
}

static char *written(const struct output_format *format, const struct report *report, size_t *size)
{
	char *bytes = NULL;
	FILE *out = open_memstream(&bytes, size);

	assert_int_equal(format->write(report, &(struct output_style){ .columns = 80 }, out), 0);
	fclose(out);
	return bytes;
}

static char *read_as(const struct output_format *format, const void *bytes, size_t size,
		     const char *sample_type, struct report **report)
{
	CLEANUP(input_close) struct file_input input = input_over(bytes, size);

	return format->read(&input, sample_type, report);
}

static struct file_input input_of_file(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);
	struct file_input input;

	assert_int_equal(pwrite(fd, bytes, size, 0), size);
	input_open(fd, &input);
	return input;
}

TEST(recording_and_json_give_back_the_same_report)
{
	for (int i = 0; i < 200; i++) {
		CLEANUP(report_free_at)
		struct report *report = random_report("usdt"), *recorded = NULL, *parsed = NULL;
		size_t size, json_size;
		AUTO_FREE char *json = written(&output_json, report, &json_size),
			       *recording = written(&output_recording, report, &size);

		require(!read_as(&output_recording, recording, size, NULL, &recorded));
		require(!read_as(&output_json, json, json_size, NULL, &parsed));
		AUTO_FREE char *from_recording = written(&output_json, recorded, &size),
			       *from_json = written(&output_json, parsed, &size);

		assert_string_equal(from_recording, json);
		assert_string_equal(from_json, json);
	}
}

/* Returns whether it was refused. What is accepted must be fit for every writer. */
static bool survives(char *problem, struct report **report)
{
	const struct output_format *formats[] = { &output_text,	     &output_json, &output_folded,
						  &output_recording, &output_html, &output_svg,
						  &output_pprof,     &output_otlp };
	CLEANUP(report_free_at) struct report *other = problem ? NULL : random_report("usdt");
	CLEANUP(comparison_free_at)
	struct comparison *comparison =
		other ? comparison_new(other, *report, BASIS_SECOND, false) : NULL;
	AUTO_FCLOSE FILE *nowhere = fopen("/dev/null", "we");
	struct output_style style = { .columns = 80 };
	bool is_refused = problem;

	for (size_t i = 0; !problem && i < ARRAY_SIZE(formats); i++) {
		assert_int_equal(formats[i]->write(*report, &style, nowhere), 0);
		if (formats[i]->write_comparison)
			assert_int_equal(formats[i]->write_comparison(comparison, &style, nowhere),
					 0);
	}
	free(problem);
	report_free(take(*report));
	return is_refused;
}

TEST(damaged_files_are_refused_or_harmless)
{
	int refused = 0;

	for (int i = 0; i < 2000; i++) {
		CLEANUP(report_free_at)
		struct report *report = random_report(i % 2 ? "usdt" : "profile"), *read = NULL;
		size_t size, json_size;
		AUTO_FREE char *json = written(&output_json, report, &json_size),
			       *recording = written(&output_recording, report, &size);
		uint8_t body[16384], packed[16384];
		size_t body_size = ZSTD_decompress(body, sizeof(body), recording + HEADER_BYTES,
						   size - HEADER_BYTES);

		/* Beneath the checksum, which would catch it all. */
		require(!ZSTD_isError(body_size));
		random_damage(body, body_size);
		memcpy(packed, recording, HEADER_BYTES);
		size = HEADER_BYTES + ZSTD_compress(packed + HEADER_BYTES,
						    sizeof(packed) - HEADER_BYTES, body, body_size,
						    1);
		refused += survives(read_as(&output_recording, packed, size, NULL, &read), &read);
		random_damage((uint8_t *)json, json_size);
		refused += survives(read_as(&output_json, json, json_size, NULL, &read), &read);
	}
	assert_in_range(refused, 2000, 3999);
}

static uint64_t events_in(const struct report *report)
{
	CLEANUP(health_free) struct health health = report_health(report);

	return health.events;
}

TEST(pprof_and_folded_keep_totals_and_survive_damage)
{
	int refused = 0;

	for (int i = 0; i < 500; i++) {
		CLEANUP(report_free_at) struct report *report = random_report("usdt"), *read = NULL;
		size_t size, folded_size;
		AUTO_FREE char *folded = written(&output_folded, report, &folded_size),
			       *packed = written(&output_pprof, report, &size);
		CLEANUP(input_close) struct file_input expanded = input_of_file(packed, size);
		byte_vec pprof = expanded.buffer;

		require(!read_as(&output_pprof, pprof.items, pprof.count, NULL, &read));
		assert_int_equal(events_in(read), events_in(report));
		report_free(take(read));
		require(!read_as(&output_folded, folded, folded_size, NULL, &read));
		assert_int_equal(events_in(read), events_in(report));
		report_free(take(read));
		random_damage(pprof.items, pprof.count);
		refused += survives(read_as(&output_pprof, pprof.items, pprof.count,
					    i % 4 ? NULL : "arg1", &read),
				    &read);
		random_damage((uint8_t *)folded, folded_size);
		refused +=
			survives(read_as(&output_folded, folded, folded_size, NULL, &read), &read);
	}
	assert_in_range(refused, 200, 900);
}

TEST(gzip_stops_at_its_limit)
{
	AUTO_FREE void *zeros = xcalloc(8, MIB);
	CLEANUP(byte_vec_free) byte_vec packed = { 0 };

	require(!gzip_compress(zeros, 8 * MIB, &packed));
	CLEANUP(input_close) struct file_input input = input_of_file(packed.items, packed.count);

	input.total = INPUT_MAX_BYTES - MIB;
	input_read_all(&input);
	require(input.problem && strstr(input.problem, "more than 2 GiB"));
	assert_true(input.buffer.count < 2 * MIB);
}

TEST(json_reads_the_same_wherever_a_piece_of_the_input_ends)
{
	CLEANUP(report_free_at) struct report *report = random_report("usdt");
	size_t size, piece_size = 256 * KIB;
	AUTO_FREE char *json = written(&output_json, report, &size);

	for (size_t cut = 1; cut < MIN(size, 1500); cut++) {
		AUTO_FREE char *padded = xasprintf("%*s%s", (int)(piece_size - cut), "", json);
		CLEANUP(input_close)
		struct file_input input = input_of_file(padded, strlen(padded));
		CLEANUP(report_free_at) struct report *read = NULL;
		size_t again_size;

		assert_int_equal(input.buffer.count, piece_size);
		require(!output_json.read(&input, NULL, &read));
		AUTO_FREE char *again = written(&output_json, read, &again_size);

		assert_string_equal(again, json);
	}
}

TEST(perf_script_and_odd_folded_files_survive_damage)
{
	static const char *const texts[] = {
		"a b 4/5 [001] 1.5: 70 cpu-clock:\n\tff f+0x1 (inlined)\n  a.c:3\n\tff g(int) (/a "
		"(deleted))\n\nc 6 2.5: 1 faults:  1f [unknown] (/b)\n",
		"a;b 0.25 1.5\na;c 3 0\n",
	};
	const struct output_format *formats[] = { &format_perf_script, &output_folded };
	int refused = 0;

	for (size_t i = 0; i < 600; i++) {
		AUTO_FREE char *text = xstrdup(texts[i % 2]);
		struct report *read = NULL;
		size_t size = strlen(text);

		random_damage((uint8_t *)text, size);
		refused += survives(read_as(formats[i % 2], text, size, NULL, &read), &read);
	}
	assert_in_range(refused, 1, 599);
}

TEST(repeated_fields_keep_their_items_as_they_grow)
{
	CLEANUP(protobuf_pool_free) struct protobuf_pool pool = { 0 };
	CLEANUP(byte_vec_free) byte_vec packed = { 0 };
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	for (int64_t i = 0; i < 5000; i++) {
		protobuf_push(&pool, &sample, location_ids, i);
		protobuf_push(&pool, &sample, values, -i);
	}
	protobuf_append(&packed, &sample.base);
	const Pprof__Sample *read = protobuf_unpack(&pool, &pprof__sample__descriptor,
						    cursor_over(packed.items, packed.count));

	require(read && read->n_location_ids == 5000 && read->n_values == 5000);
	for (int64_t i = 0; i < 5000; i++)
		require(read->location_ids[i] == (uint64_t)i && read->values[i] == -i);
	require(!protobuf_unpack(&pool, &pprof__sample__descriptor,
				 cursor_over(packed.items, packed.count - 1)));
}
