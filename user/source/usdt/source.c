#include "source/usdt/source.h"

#include <bpf/bpf.h>

#include "base/text.h"
#include "kernel/kernel.h"
#include "uprobe/arguments.h"
#include "uprobe/attacher.h"
#include "usdt.skel.h"

struct usdt {
	struct attacher *attacher; /* first, for attacher_of() */
	struct usdt_bpf *bpf;
	struct interner sites; /* many share their operands, and so an entry */
};

static void note_unusable_arguments(struct job *job, const struct usdt_note *note,
				    const usdt_argument_vec *arguments, unsigned int roles)
{
	const struct usdt_options *options = job->request.options;
	uint32_t inputs = span_inputs_at(&options->span, job->request.query, roles);

	for (size_t i = 0; i < ARGUMENT_MAX_COUNT; i++) {
		const struct usdt_argument *argument =
			i < arguments->count ? &arguments->items[i] : NULL;
		bool is_used = inputs & INPUT_BIT(i);

		if (!argument && is_used)
			attacher_note(attacher_of(job),
				      "%s has %zu argument%s, so its arg%zu is null", note->name,
				      arguments->count, plural(arguments->count), i);
		else if (argument && argument->problem &&
			 (is_used || job->request.query->details.count))
			attacher_note(attacher_of(job),
				      "arg%zu of %s (%s) cannot be read, and is null: %s", i,
				      note->name, argument->text, argument->problem);
	}
}

static int add_site(struct job *job, struct object *object, const struct usdt_note *note,
		    unsigned int roles, uint32_t *index)
{
	struct usdt *usdt = job->state;
	CLEANUP(usdt_arguments_free) usdt_argument_vec arguments = { 0 };
	int name = attacher_add_name(attacher_of(job), note->name);

	usdt_arguments_parse(object, note, &arguments);
	note_unusable_arguments(job, note, &arguments, roles);
	struct usdt_site site = { .argument_count = arguments.count, .roles = roles, .name = name };

	for (size_t i = 0; i < arguments.count; i++)
		site.arguments[i] = arguments.items[i].operand;
	if (name < 0 || intern_count(&usdt->sites) == USDT_MAX_SITES)
		return -ENOSPC;
	*index = intern(&usdt->sites, &site, sizeof(site));
	return bpf_map_update_elem(bpf_map__fd(usdt->bpf->maps.sites), index, &site, BPF_ANY);
}

static void usdt_select(struct job *job, struct object *object, struct selection *selection)
{
	CLEANUP(usdt_notes_free) usdt_note_vec notes = { 0 };
	const struct usdt_options *options = job->request.options;

	if (!object->is_native && object_section(object, ".note.stapsdt") &&
	    patterns_cover_module(&options->patterns, object))
		attacher_refuse(attacher_of(job), object);
	usdt_notes_read(object, &notes);
	vec_each(&notes, note) {
		unsigned int roles = 0;
		uint32_t index = 0;

		vec_each(&options->patterns, pattern) {
			if (pattern_covers_module(pattern, object) &&
			    pattern_matches(pattern, note->name)) {
				attacher_mark_matched(attacher_of(job), pattern);
				roles |= pattern < options->patterns.items + options->probes.count ?
						 SPAN_STARTS :
						 SPAN_ENDS;
			}
		}
		if (!roles)
			continue;
		if (add_site(job, object, note, roles, &index))
			attacher_note(attacher_of(job),
				      "there are more than %d distinct probe sites, and the rest "
				      "are not traced; choose fewer",
				      USDT_MAX_SITES);
		else
			vec_push(&selection->probes[UPROBE_PLAIN],
				 { note->file_offset, note->semaphore_file_offset, index, false });
	}
}

static char *usdt_explain_miss(struct job *job, const struct pattern *pattern,
			       const object_vec *files)
{
	CLEANUP(usdt_notes_free) usdt_note_vec notes = { 0 };
	struct suggestion whole = { .typed = pattern->name },
			  by_name = { .typed = strchr(pattern->name, ':') + 1 };
	const char *near = NULL;

	vec_each(files, file)
		usdt_notes_read(*file, &notes);
	vec_each(&notes, note) {
		const char *name = strchr(note->name, ':') + 1;

		if (pattern_matches(pattern, note->name))
			return xasprintf("%s is in another module than %s", note->name,
					 pattern->module ?: "it");
		suggestion_offer(&whole, note->name);
		suggestion_offer(&by_name, name);
		if (by_name.best == name ||
		    (!near && *by_name.typed != '*' && strcasestr(name, by_name.typed)))
			near = note->name;
	}
	if (whole.best || near)
		return xasprintf("did you mean %s?", whole.best ?: near);
	if (!notes.count)
		return xstrdup("it has no USDT probes so far");
	return xasprintf("`tracer list --usdt` shows those that it has, such as %s",
			 notes.items[0].name);
}

static int usdt_load(struct job *job)
{
	struct usdt_options *options = job->request.options;
	struct usdt *usdt = job->state = xcalloc(1, sizeof(*usdt));
	struct uprobe_features features = uprobe_features_probe();

	usdt->bpf = usdt_bpf__open_opts(job_open_options(job));
	if (!usdt->bpf)
		return kernel_explain(last_error(), "open the probe program");
	if (options->span.until.count &&
	    span_configure(job, &options->span, usdt->bpf->obj, &usdt->bpf->rodata->span))
		return -E2BIG;
	usdt->bpf->rodata->settings = attacher_settings(job);
	uprobe_prepare(usdt->bpf->progs.on_probe, UPROBE_PLAIN, features);
	int error = job_load(job, usdt->bpf->skeleton, &usdt->bpf->rodata->settings,
			     &usdt->bpf->bss->control);
	struct attacher_source source = { usdt_select,
					  usdt_explain_miss,
					  "probe",
					  { bpf_program__fd(usdt->bpf->progs.on_probe) } };

	return error ?:
		       attacher_new(job, &options->patterns, options->attaching, features, &source,
				    &usdt->attacher);
}

static void usdt_finish(struct job *job, struct report *batch)
{
	attacher_finish(job, batch);
	span_finish(((struct usdt *)job->state)->bpf->obj, batch);
}

static void usdt_release(struct job *job)
{
	struct usdt *usdt = job->state;

	attacher_free(attacher_of(job));
	usdt_bpf__destroy(usdt->bpf);
	interner_free(&usdt->sites);
	free(usdt);
}

const struct source source_usdt = {
	.command = "usdt",
	.inputs = INPUTS_COMMON | INPUTS_ARGUMENTS,
	.declaration = {
		.noun = "hit",
		.count = { "events" },
	},
	.load = usdt_load,
	.mapped = attacher_mapped,
	.attach = attacher_start,
	.site_name = attacher_site_name,
	.tick = attacher_tick,
	.finish = usdt_finish,
	.release = usdt_release,
};
