/* What the writer of JSON shares with its reader, and with listings. */
#pragma once

#include "format/format.h"

#define JSON_VERSION 1
#define JSON_BLANKS " \t\r\n"

/* The members for a report's labels, in their order. */
extern const char *const json_label_names[REPORT_LABEL_COUNT];

/* The last has no name. */
extern const struct row_flag_name {
	uint32_t flag;
	const char *name;
} json_row_flags[];

struct comparison;

/* What the member "comparison" holds. */
void json_comparison(FILE *out, const struct comparison *comparison);
/* The members "name" and "keys", after an opening brace. */
void json_name_and_keys(FILE *out, const struct report *report, const struct row_id *id,
			size_t key_count);
/* The text of a frame, which texts owns. */
const char *json_frame_text(const struct report *report, uint32_t frame, string_vec *texts);
/* What the tasks of one row share: its keys, facts and stack. */
void json_shared_members(FILE *out, const struct report *report, uint32_t row, string_vec *texts);
void json_tasks(FILE *out, const struct report *report, const char *newline,
		string_vec *frame_texts);
/* The "name" of a task that has none. The caller frees it. */
char *json_task_stand_in(const char *kind, uint64_t id);
void json_health(FILE *out, const struct report *report);
void json_string(FILE *out, const char *text);
/* Everything up to the first row. */
void json_begin_report(FILE *out, const struct report *report);

enum recognition json_recognise(struct cursor head);
char *json_read(struct file_input *input, const char *sample_type, struct report **report);
