#include "sym/jit_frames.h"

#include "report/view.h"
#include "sym/tidy.h"
#include "unwind/unwind.h"

#define MODULE "[jit]"
#define NOTEWORTHY_CUT_SHARE 0.01

static void set_language(struct frame *frame, const struct runtime *runtime, struct report *report)
{
	if (!runtime)
		return;
	frame->language = report_add_string(report, runtime->language);
	frame->runtime = report_add_string(report, runtime->frame_runtime);
}

static bool add_from_image(struct jit_space *space, struct jit_spot spot, enum naming_detail detail,
			   struct report *report, u32_vec *frames)
{
	struct object *image = jit_space_image(space, spot.code->details->image);
	struct naming_request request = { spot.offset, spot.offset, detail,
					  .model = { .kind = FRAME_JIT,
						     .module = report_add_string(report, MODULE),
						     .file_offset = spot.offset } };

	set_language(&request.model, jit_space_runtime(space), report);
	return image && namer_name(object_namer(image), &request, report, frames);
}

bool jit_frames_add(struct jit_space *space, struct jit_spot spot, enum naming_detail detail,
		    struct report *report, u32_vec *frames)
{
	if (!spot.code)
		return false;
	const struct jit_details *details = spot.code->details;

	if (details && details->image)
		return add_from_image(space, spot, detail, report, frames);
	CLEANUP(jit_label_free) struct jit_label label = tidy_jit_label(spot.code->name);
	size_t rank = details && detail == NAME_WITH_LINES ?
			      vec_rank(&details->lines, offset, spot.offset) :
			      0;
	const struct jit_line *line = rank ? &details->lines.items[rank - 1] : NULL;
	struct frame frame = {
		.kind = FRAME_JIT,
		.function = report_add_string(report, label.function),
		.symbol = streq(label.function, spot.code->name) ?
				  0 :
				  report_add_string(report, spot.code->name),
		/*
		 * Functions in different scripts can share a name, so the script serves as the
		 * module.
		 */
		.module = report_add_string(report,
					    label.script && *label.script ? label.script : MODULE),
		.file = report_add_string(report, line ? line->file : label.script),
		.line = line ? line->line : label.line,
	};

	set_language(&frame, label.runtime ?: jit_space_runtime(space), report);
	vec_push(frames, report_add_frame(report, &frame));
	return true;
}

void jit_frames_note_cuts(struct report *report, const word_vec *remedies)
{
	CLEANUP(health_free) struct health health = report_health(report);
	AUTO_FREE char *text = NULL;
	double share = 0;

	vec_each(&health.incomplete, cut)
		if (streq(report_string(report, cut->name), unwind_end_name(UNWIND_JIT)))
			share = (double)cut->count / (double)health.stacks;
	if (share < NOTEWORTHY_CUT_SHARE)
		return;
	vec_each(remedies, remedy) {
		AUTO_FREE char *before = text;

		text = xasprintf("%s; %s", before ?: "", *remedy);
	}
	report_add_note(report, "%.0f%% of stacks end in JIT code that keeps no frame pointer%s",
			100 * share,
			text ?: "; have its runtime keep one, or publish unwind rules");
}
