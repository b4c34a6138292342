#include "legacy/legacy.h"

void legacy_set_frame_kind(struct report *report, struct frame *frame, uint32_t number)
{
	static const char *const languages[LEGACY_FRAME_KIND_COUNT] = { [3] = "ruby", "python" };

	frame->kind = languages[number] ? FRAME_INTERPRETED : number;
	frame->language = report_add_string(report, languages[number]);
	legacy_set_frame_runtime(report, frame);
}

void legacy_set_frame_runtime(struct report *report, struct frame *frame)
{
	if (streq(report_string(report, frame->language), "python"))
		frame->runtime = report_add_string(report, "cpython");
}
