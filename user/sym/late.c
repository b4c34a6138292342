#include "sym/late.h"

#include "elf/debug_file.h"
#include "elf/debuginfod.h"
#include "report/merge.h"
#include "sym/namer.h"
#include "sym/unnamed.h"

struct build {
	bool was_sought;
	struct object *debug;
	struct namer *namer;
};

struct renaming {
	const struct report *from;
	const word_vec *debug_dirs;
	VEC(struct build) builds; /* by the id of their build id */
	bool has_named;
};

static struct namer *find_namer(struct renaming *renaming, const struct frame *frame)
{
	const char *build_id = report_string(renaming->from, frame->build_id);

	vec_extend(&renaming->builds, frame->build_id + 1);
	struct build *build = &renaming->builds.items[frame->build_id];

	if (!build->was_sought) {
		build->was_sought = true;
		build->debug = debug_file_by_id(build_id, renaming->debug_dirs) ?:
				       debuginfod_fetch_now(build_id, report_string(renaming->from,
										    frame->module));
		build->namer = build->debug ? namer_new(build->debug, NULL) : NULL;
	}
	return build->namer;
}

/*
 * An unnamed frame keeps only its function's start, so we can add a name, but not the sample's
 * line.
 */
static void rename_frame(void *context, struct report *to, uint32_t id, u32_vec *frames)
{
	struct renaming *renaming = context;
	const struct frame *old = report_frame(renaming->from, id);
	struct naming_request request = { old->elf_vaddr, old->elf_vaddr, NAME_FUNCTION,
					  report_import_frame(to, renaming->from, id) };
	struct namer *namer = old->function || !old->build_id ? NULL : find_namer(renaming, old);

	if (namer && namer_name(namer, &request, to, frames))
		renaming->has_named = true;
	else
		vec_push(frames, report_add_frame(to, &request.model));
}

void late_name_report(struct report **report, const word_vec *debug_dirs)
{
	CLEANUP(report_free_at) struct report *named = report_new_like(*report);
	struct renaming renaming = { .from = *report, .debug_dirs = debug_dirs };

	report_merge(named, *report,
		     &(struct merge_options){ .map_frame = rename_frame,
					      .context = &renaming,
					      .keeps_events = true });
	vec_each(&renaming.builds, build) {
		namer_free(build->namer);
		object_unref(build->debug);
	}
	vec_free(&renaming.builds);
	if (!renaming.has_named)
		return;
	unnamed_renew_notes(named);
	report_free(*report);
	*report = take(named);
}
