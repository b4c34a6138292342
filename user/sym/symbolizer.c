#include "sym/symbolizer.h"

#include "elf/debuginfod.h"
#include "report/merge.h"
#include "runtime/jit.h"
#include "sym/demangle.h"
#include "sym/downloads.h"
#include "sym/jit_frames.h"
#include "sym/unnamed.h"

#define AWAITED_MAX_COUNT 1024
#define NOTED_MAX_COUNT 3
/*
 * Marks a frame whose debug file is still being downloaded. The flags' higher bits then hold the
 * distance from elf_vaddr to the sampled address. No finished report has such a frame.
 */
#define FRAME_AWAITS_FILE (1U << 7)
#define DISTANCE_SHIFT 8

/* Generated code whose names may yet come. Its frames carry the module name until then. */
struct awaited {
	struct jit_space *space;
	char *module;
};

struct symbolizer {
	struct kernel_namer kernel;
	enum naming_detail detail;
	VEC(struct awaited) awaited;
	word_vec frame_pointer_remedies; /* of the runtimes whose code it has seen */
	struct downloads *downloads;
	bool awaits_files;
	string_vec incomplete; /* modules that lack part of their DWARF */
	string_vec overwritten;
	atomic_uint_fast64_t progress;
};

struct symbolizer *symbolizer_new(struct kernel_namer kernel, enum naming_detail detail)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));

	symbolizer->kernel = kernel;
	symbolizer->detail = detail;
	symbolizer->downloads = downloads_new();
	return symbolizer;
}

void symbolizer_set_detail(struct symbolizer *symbolizer, enum naming_detail detail)
{
	symbolizer->detail = detail;
}

void symbolizer_forget(struct symbolizer *symbolizer)
{
	vec_each(&symbolizer->awaited, awaited) {
		jit_space_unref(awaited->space);
		free(awaited->module);
	}
	vec_free(&symbolizer->awaited);
	vec_free(&symbolizer->frame_pointer_remedies);
	string_vec_free(&symbolizer->incomplete);
	string_vec_free(&symbolizer->overwritten);
	symbolizer->awaits_files = false;
	if (symbolizer->downloads)
		downloads_trim(symbolizer->downloads);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	symbolizer_forget(symbolizer);
	downloads_free(symbolizer->downloads);
	free(symbolizer);
}

static void remember_for_note(string_vec *modules, const char *module)
{
	vec_each(modules, known)
		if (streq(*known, module))
			return;
	if (modules->count < NOTED_MAX_COUNT)
		vec_push(modules, xstrdup(module));
}

static void mark_awaiting(struct report *report, uint64_t address, uint32_t *id)
{
	struct frame frame = *report_frame(report, *id);

	frame.elf_vaddr = frame.function ? address : frame.elf_vaddr;
	if (address - frame.elf_vaddr > UINT32_MAX >> DISTANCE_SHIFT)
		return;
	frame.flags |= FRAME_AWAITS_FILE | (address - frame.elf_vaddr) << DISTANCE_SHIFT;
	*id = report_add_frame(report, &frame);
}

static bool is_worth_a_download(const struct symbolizer *symbolizer, struct object *object)
{
	return symbolizer->downloads && *object->build_id && *object->path != '[' &&
	       !namer_has_lines(object_namer(object));
}

static void name_in_file(struct symbolizer *symbolizer, const struct place *place,
			 struct report *report, u32_vec *frames)
{
	struct object *object = place->object;
	struct naming_request request = {
		place->address, place->function_vaddr, symbolizer->detail,
		.model = { .module = report_add_string(report, object->path),
			   .build_id = report_add_string(report, object->build_id),
			   .elf_vaddr = place->function_vaddr }
	};
	struct namer *downloaded, *local = object_namer(object);
	int status = is_worth_a_download(symbolizer, object) ?
			     downloads_ask(symbolizer->downloads, object->build_id, &downloaded) :
			     -ENOENT;

	object_file_offset(object, place->function_vaddr, &request.model.file_offset);
	if (!status && namer_name(downloaded, &request, report, frames))
		return;
	if (!namer_name(local, &request, report, frames)) {
		size_t known_count = intern_count(&report->frames);

		vec_push(frames, report_add_frame(report, &request.model));
		/* The look at the file is a system call, so it is taken once for each function. */
		if (*vec_last(frames) == known_count && object_was_rewritten(object))
			remember_for_note(&symbolizer->overwritten, object->path);
	}
	if (namer_lacks_parts(local))
		remember_for_note(&symbolizer->incomplete, object->path);
	if (status == -EINPROGRESS) {
		mark_awaiting(report, place->address, vec_last(frames));
		symbolizer->awaits_files = true;
	}
}

static struct frame name_in_kernel(struct symbolizer *symbolizer, uint64_t address,
				   struct report *report)
{
	AUTO_FREE char *text = symbolizer->kernel.name(symbolizer->kernel.context, address);
	struct frame frame = { .kind = FRAME_KERNEL };
	char *module = text;
	const char *symbol = strsep(&module, " ");
	AUTO_FREE char *demangled = symbol ? demangle(symbol) : NULL;

	/* An address without a name is left out: it would give away where the kernel is loaded. */
	frame.module = report_add_string(report, module ?: "[kernel]");
	frame.function = report_add_string(report, demangled ?: symbol);
	frame.symbol = demangled ? report_add_string(report, symbol) : 0;
	return frame;
}

/* Whether a kernel function is a BPF program, or one by which a probe calls such a program. */
static bool runs_probes(const char *function)
{
	static const char *const prefixes[] = {
		"bpf_prog_",	   "bpf_get_stack", "bpf_trace_run",
		"bpf_trampoline_", "__bpf_trace_",  "__traceiter_"
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (after_prefix(function, prefixes[i]))
			return true;
	return false;
}

static const char *await_names(struct symbolizer *symbolizer, struct jit_space *space)
{
	size_t namesakes = 0;

	vec_each(&symbolizer->awaited, awaited) {
		if (awaited->space == space)
			return awaited->module;
		namesakes += jit_space_pid(awaited->space) == jit_space_pid(space);
	}
	if (symbolizer->awaited.count == AWAITED_MAX_COUNT)
		return "[jit]";
	vec_push(&symbolizer->awaited,
		 { jit_space_ref(space),
		   namesakes ? xasprintf("[jit-%d.%zu]", jit_space_pid(space), namesakes) :
			       xasprintf("[jit-%d]", jit_space_pid(space)) });
	return vec_last(&symbolizer->awaited)->module;
}

/*
 * For code that had no name yet when it was sampled. The first name that its address ever got is
 * the right one.
 */
static bool name_jit_late(const struct symbolizer *symbolizer, struct jit_space *space,
			  uint64_t address, struct report *report, u32_vec *frames)
{
	return jit_frames_add(space, jit_space_find(space, address, 0), symbolizer->detail, report,
			      frames);
}

static void remember_runtime(struct symbolizer *symbolizer, struct jit_space *space)
{
	const struct runtime *runtime = jit_space_runtime(space);
	const char *remedy = runtime ? runtime->jit->frame_pointer_remedy : NULL;

	vec_each(&symbolizer->frame_pointer_remedies, known)
		if (*known == remedy)
			return;
	if (remedy)
		vec_push(&symbolizer->frame_pointer_remedies, remedy);
}

void symbolizer_name(struct symbolizer *symbolizer, const struct place *place,
		     struct report *report, u32_vec *frames)
{
	struct frame frame = { .file_offset = place->address };

	symbolizer->progress++;
	switch (place->kind) {
	case PLACE_FILE:
		name_in_file(symbolizer, place, report, frames);
		return;
	case PLACE_KERNEL:
	case PLACE_KERNEL_UNDER_PROBE:
		frame = name_in_kernel(symbolizer, place->address, report);
		if (place->kind == PLACE_KERNEL_UNDER_PROBE &&
		    runs_probes(report_string(report, frame.function)))
			return;
		break;
	case PLACE_JIT:
		remember_runtime(symbolizer, place->jit);
		if (place->code ?
			    jit_frames_add(place->jit,
					   (struct jit_spot){ place->code, place->address },
					   symbolizer->detail, report, frames) :
			    name_jit_late(symbolizer, place->jit, place->address, report, frames))
			return;
		frame.kind = FRAME_JIT;
		frame.module = report_add_string(report, await_names(symbolizer, place->jit));
		break;
	default:
		frame.module = report_add_string(report, place->name);
	}
	vec_push(frames, report_add_frame(report, &frame));
}

uint64_t symbolizer_progress(const struct symbolizer *symbolizer)
{
	return symbolizer->progress;
}

void symbolizer_await(struct symbolizer *symbolizer)
{
	if (symbolizer->downloads)
		downloads_await(symbolizer->downloads);
}

static struct jit_space *awaited_space(const struct symbolizer *symbolizer, const char *module)
{
	vec_each(&symbolizer->awaited, awaited)
		if (streq(awaited->module, module))
			return awaited->space;
	return NULL;
}

/* Also clears FRAME_AWAITS_FILE, whether or not the download has helped. */
static bool name_from_download(const struct symbolizer *symbolizer, struct frame *frame,
			       struct report *report, u32_vec *frames)
{
	struct naming_request request = { frame->elf_vaddr + (frame->flags >> DISTANCE_SHIFT),
					  frame->elf_vaddr, .detail = symbolizer->detail };
	struct namer *namer;

	frame->flags &= FRAME_AWAITS_FILE - 1;
	frame->elf_vaddr = frame->function ? 0 : frame->elf_vaddr;
	request.model = *frame;
	return !downloads_ask(symbolizer->downloads, report_string(report, frame->build_id),
			      &namer) &&
	       namer_name(namer, &request, report, frames);
}

struct renaming {
	const struct symbolizer *symbolizer;
	const struct report *from;
};

static void rename_frame(void *context, struct report *to, uint32_t id, u32_vec *frames)
{
	const struct renaming *renaming = context;
	const struct symbolizer *symbolizer = renaming->symbolizer;
	struct frame frame = report_import_frame(to, renaming->from, id);
	struct jit_space *space =
		frame.kind != FRAME_JIT || frame.function ?
			NULL :
			awaited_space(symbolizer, report_string(to, frame.module));

	if (space && name_jit_late(symbolizer, space, frame.file_offset, to, frames))
		return;
	if ((frame.flags & FRAME_AWAITS_FILE) && name_from_download(symbolizer, &frame, to, frames))
		return;
	vec_push(frames, report_add_frame(to, &frame));
}

static char *advise_on_jit(void *symbolizer, const char *module, pid_t *pid)
{
	struct jit_space *space = awaited_space(symbolizer, module);

	*pid = space ? jit_space_pid(space) : 0;
	return space ? jit_space_advice(space) : NULL;
}

static const char *advise_on_file(void *context, const char *build_id)
{
	const struct symbolizer *symbolizer = context;
	struct namer *namer;
	int error =
		symbolizer->downloads ? downloads_ask(symbolizer->downloads, build_id, &namer) : 0;

	return error ? debuginfod_explain(error) : NULL;
}

void symbolizer_finish(struct symbolizer *symbolizer, struct report **report)
{
	if (symbolizer->awaited.count || symbolizer->awaits_files) {
		CLEANUP(report_free_at) struct report *old = *report;
		struct renaming renaming = { symbolizer, old };

		*report = report_new_like(old);
		report_merge(
			*report, old,
			&(struct merge_options){ .map_frame = rename_frame, .context = &renaming });
	}
	unnamed_add_notes(*report,
			  &(struct unnamed_advice){ symbolizer, advise_on_jit, advise_on_file });
	jit_frames_note_cuts(*report, &symbolizer->frame_pointer_remedies);
	vec_each(&symbolizer->overwritten, module)
		report_add_note(
			*report,
			"%s was overwritten while in use, so its names are lost; to replace "
			"a file safely, rename the new one over it",
			*module);
	vec_each(&symbolizer->incomplete, module)
		report_add_note(*report,
				"inlined frames of %s are missing, because its .dwo, .dwp or dwz "
				"files were not found; give their folder with --debug-dir",
				*module);
}
