#include "agent/metrics.h"
#include "agent/pieces.h"
#include "report/declare.h"
#include "report/samples.h"
#include "unit.h"

static const struct declaration heap = {
	.layout = LAYOUT_PROFILE,
	.traits = TRAIT_WEIGHS_VALUES,
	.count = { "inuse_objects", .is_level = true },
	.value = { "inuse_space", UNIT_BYTES, .is_level = true },
	.more = { { "alloc_space", UNIT_BYTES } },
};

static const struct declaration calls = { .count = { "calls" }, .value = { "bytes", UNIT_BYTES } };

/* Row N has one event of N + 1 bytes. */
static struct report *make_report(const struct declaration *declaration, size_t rows)
{
	struct report *report = report_new();

	report_declare(report, declaration);
	vec_push(&report->key_names, report_add_string(report, "pid"));
	report->has_reading = report_has_levels(report);
	for (size_t i = 0; i < rows; i++) {
		uint32_t row =
			report_add_row(report, &(struct row_id){ .keys = { key_integer(i) } });
		struct bucket storage;
		struct summary value = summary_of(i + 1, 1, &storage);

		report_count(report, row, 1, 0);
		summary_add(&report->rows.items[row].value, &value);
		if (declaration->more[0].name)
			row_add_sample(&report->rows.items[row], 2, 100);
	}
	return report;
}

struct receipt {
	size_t row_bytes; /* what a row is said to take */
	uint64_t pieces, sum, last_unix_ns;
};

static size_t encode(void *context, const struct report *piece, byte_vec *body)
{
	return piece->rows.count * ((struct receipt *)context)->row_bytes;
}

static void post(void *context, const struct report *piece, byte_vec *body)
{
	struct receipt *receipt = context;

	assert_true(piece->rows.count <= PIECE_MAX_SAMPLES);
	assert_true(encode(receipt, piece, body) <= PIECE_MAX_BYTES);
	assert_true(!receipt->pieces++ ||
		    piece->start_unix_ns >= receipt->last_unix_ns + NS_PER_MS);
	receipt->last_unix_ns = piece->start_unix_ns;
	vec_each(&piece->rows, row)
		receipt->sum += row->value.sum;
}

TEST(pieces_keep_to_the_limits_and_to_the_total)
{
	static const size_t cases[][2] = { { 1, 1 },	 { 16000, 1 },	{ 16001, 1 },
					   { 33000, 1 }, { 999, 9000 }, { 7, 400000 } };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		size_t rows = cases[i / 2][0];
		bool is_reading = i % 2;
		CLEANUP(report_free_at)
		struct report *report = make_report(is_reading ? &heap : &calls, rows);
		struct receipt receipt = { .row_bytes = cases[i / 2][1] };

		pieces_post(report, &(struct piece_sink){ &receipt, encode, post });
		assert_int_equal(receipt.sum, rows * (rows + 1) / 2);
		assert_int_equal(receipt.pieces == 1, is_reading || i / 2 < 2);
	}
}

TEST(levels_are_gauges_and_sums_are_counters)
{
	struct job_config *job = xcalloc(1, sizeof(*job));
	struct store store;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	*job = (struct job_config){ .name = xstrdup("heap"),
				    .type = source_types[0],
				    .exports_sample_types = true,
				    .max_series = 10 };
	store_init(&store);
	store_add_job(&store, job, 0);
	for (size_t rows = 4; rows >= 3; rows--) {
		CLEANUP(report_free_at) struct report *reading = make_report(&heap, rows);

		series_table_add(&store.jobs.items[0]->series, job, reading, store.containers);
	}
	metrics_write_prometheus(&store, UINT64_MAX, out);
	fclose(out);
	store_free(&store);
	assert_non_null(strstr(text, "gauge\ntracer_heap_inuse_objects 3\n"));
	assert_non_null(strstr(text, "gauge\ntracer_heap_inuse_space_bytes 6\n"));
	assert_non_null(strstr(text, "counter\ntracer_heap_alloc_space_bytes_total 700\n"));
}

TEST(a_scraper_that_is_gone_holds_back_no_series)
{
	CLEANUP(scrapers_free) struct scrapers scrapers = { 0 };
	uint64_t known_ns = 0;

	assert_int_equal(scrapers_visit(&scrapers, 1, NS_PER_S), 0);
	for (uint64_t second = 15; second <= 150; second += 15) {
		uint64_t before_ns = known_ns;

		known_ns = scrapers_visit(&scrapers, 2, second * NS_PER_S);
		assert_true(known_ns >= before_ns);
		assert_int_equal(known_ns / NS_PER_S, second <= 90 ? 1 : second - 15);
	}
}
