/* Saved reports that no writer of ours makes, but that a reader may be given. */
#include "format/format.h"
#include "report/compare.h"
#include "unit.h"

#define JSON_START "{\"version\": 1, \"command\": \"func\", "

static struct report *from_json(const char *text)
{
	struct report *report = NULL;
	CLEANUP(input_close) struct file_input input = input_over(text, strlen(text));
	AUTO_FREE char *problem = output_json.read(&input, NULL, &report);

	require(!problem);
	return report;
}

static void assert_json_refused(const char *text, const char *words)
{
	CLEANUP(report_free_at) struct report *report = NULL;
	CLEANUP(input_close) struct file_input input = input_over(text, strlen(text));
	AUTO_FREE char *problem = output_json.read(&input, NULL, &report);

	require(problem && strstr(problem, words));
}

TEST(json_that_no_recording_could_hold_is_refused)
{
	assert_json_refused("{\"version\": 1, \"rows\": []}", "\"command\" is missing");
	assert_json_refused(JSON_START "\"rows\": [{\"count\": 4e15}, {\"count\": 4e15}]}",
			    "counts add up");
}

TEST(no_key_of_a_file_can_stand_for_its_side_in_a_comparison)
{
	CLEANUP(report_free_at)
	struct report *report =
		from_json(JSON_START "\"rows\": [{\"count\": 7, \"keys\": {\"[run]\": 38}}]}");
	CLEANUP(comparison_free_at)
	struct comparison *comparison = comparison_new(report, report, BASIS_RUN, false);

	require(comparison->rows.count == 1);
	for (int side = 0; side < SIDE_COUNT; side++)
		assert_true(comparison->rows.items[0].count.amounts[side] == 7);
}
