#include "base/log.h"
#include "cmd/deliver.h"
#include "cmd/list_at.h"
#include "cmd/list_kernel.h"
#include "cmd/options.h"
#include "elf/obstacle.h"
#include "format/file.h"
#include "format/listing.h"
#include "proc/launch.h"
#include "proc/tracker.h"
#include "uprobe/arguments.h"
#include "uprobe/functions.h"

struct list_options {
	word_vec offsets;
	bool lists_tracepoints;
};

static void list_options_free_at(struct list_options **options)
{
	vec_free(&(*options)->offsets);
}

/* What is printed: a list of probes and functions, or the names for --at. The other is NULL. */
struct answer {
	const listing *rows;
	const struct report *places;
};

static void note_file(void *context, struct process *process, const struct mapping *mapping)
{
	object_vec *files = context;

	if (!mapping->object || *mapping->object->path == '[')
		return;
	vec_each(files, known)
		if (*known == mapping->object)
			return;
	vec_push(files, object_ref(mapping->object));
}

static int find_files(struct target *target, object_vec *files)
{
	CLEANUP(launch_free) struct launch launch = { 0 };
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };
	int error = target_resolve(target);

	/* The command is never released, so it does not run. */
	if (!error && target->kind == TARGET_COMMAND)
		error = launch_prepare(target->argv, NULL, LAUNCH_FIND_FILES, &launch);
	vec_each(&launch.files, file)
		vec_push(files, object_ref(*file));
	if (error || target->kind == TARGET_COMMAND)
		return error;
	struct tracker *tracker =
		tracker_new(target, (struct tracker_listener){ files, note_file, NULL }, false);

	target_list(target, true, &pids);
	vec_each(&pids, pid)
		tracker_adopt(tracker, (pid_t)*pid);
	tracker_free(tracker);
	return files->count ? 0 :
			      log_error(-ESRCH, "the target has no process that can be read; check "
						"it, and run with sudo");
}

static int open_file(struct args *args, object_vec *files)
{
	struct object *object;

	if (!args->operands.count)
		return log_error(
			EXIT_USAGE,
			"no target; give a file, -p PID, --cgroup PATH, --container ID or -a");
	const char *path = args->operands.items[0];
	AUTO_FREE char *found = access(path, F_OK) ? program_find(path) : NULL;
	int error = object_open(found ?: path, &object);

	if (error)
		return log_error(EXIT_FAILURE,
				 "cannot read %s: %s; give a program, a shared library, or -p PID",
				 path, object_open_obstacle(found ?: path, error));
	vec_remove(&args->operands, 0);
	vec_push(files, object);
	return EXIT_SUCCESS;
}

static bool has_same_types(const struct listed *row, const usdt_argument_vec *arguments)
{
	bool is_same = row->arguments.count == arguments->count;

	for (size_t i = 0; is_same && i < arguments->count; i++) {
		const struct listed_argument *a = &row->arguments.items[i];
		const struct usdt_argument *b = &arguments->items[i];

		is_same = a->size == b->size && a->is_signed == b->is_signed &&
			  a->is_float == b->is_float && a->problem == b->problem;
	}
	return is_same;
}

static void add_site(listing *rows, struct object *object, const struct usdt_note *note)
{
	CLEANUP(usdt_arguments_free) usdt_argument_vec arguments = { 0 };
	struct listed row = { .module = object->path,
			      .is_probe = true,
			      .has_semaphore = note->semaphore_file_offset,
			      .site_count = 1 };

	usdt_arguments_parse(object, note, &arguments);
	for (size_t i = rows->count; i-- && rows->items[i].module == object->path &&
				     streq(rows->items[i].name, note->name);) {
		if (has_same_types(&rows->items[i], &arguments)) {
			rows->items[i].site_count++;
			return;
		}
	}
	row.name = xstrdup(note->name);
	vec_each(&arguments, argument)
		vec_push(&row.arguments, { take(argument->text), argument->problem, argument->size,
					   argument->is_signed, argument->is_float });
	vec_push(rows, row);
}

static void add_probes(listing *rows, struct object *object, const pattern_vec *patterns)
{
	CLEANUP(usdt_notes_free) usdt_note_vec notes = { 0 };

	usdt_notes_read(object, &notes);
	vec_each(&notes, note) {
		bool is_wanted = false;

		vec_each(patterns, pattern)
			is_wanted |= pattern_covers_module(pattern, object) &&
				     pattern_matches(pattern, note->name);
		if (is_wanted)
			add_site(rows, object, note);
	}
}

static int compare_rows(const void *left, const void *right)
{
	const struct listed *a = left, *b = right;

	return strcmp(a->name, b->name) ?: ORDER(a->file_offset, b->file_offset);
}

static void add_functions(listing *rows, struct object *object,
			  const struct function_filter *filter)
{
	CLEANUP(functions_free) function_vec functions = { 0 };
	size_t first = rows->count;

	functions_select(object, filter, &functions);
	vec_each(&functions, function) {
		struct listed row = { .module = object->path,
				      .size = function->size,
				      .is_ifunc = function->is_ifunc };

		if (!function->symbol ||
		    (function > functions.items && function[-1].symbol == function->symbol))
			continue;
		row.name = take(function->name);
		row.symbol = xstrdup(function->symbol);
		object_file_offset(object, function->elf_vaddr, &row.file_offset);
		vec_push(rows, row);
	}
	if (rows->count > first)
		qsort(rows->items + first, rows->count - first, sizeof(*rows->items), compare_rows);
}

static void write_answer(const struct output_format *format, struct answer answer, FILE *out)
{
	CLEANUP(report_free_at) struct report *about = report_new();

	about->labels.command = report_add_string(about, "list");
	about->start_unix_ns = clock_ns(CLOCK_REALTIME);
	if (answer.places && format == &output_json)
		format->write(answer.places, &(struct output_style){ 0 }, out);
	else if (answer.places)
		list_at_write_text(answer.places, out);
	else if (format == &output_json)
		listing_write_json(answer.rows, about, out);
	else
		listing_write_text(answer.rows, out);
}

static int deliver_answer(const struct args *args, struct answer answer)
{
	vec_each(&args->files, destination) {
		CLEANUP(output_file_close) struct output_file file = { 0 };
		int error = output_file_open(destination->path, &file);

		if (!error)
			write_answer(destination->format, answer, file.stream);
		if ((error = error ?: output_file_commit(&file)))
			return log_error(EXIT_FAILURE, "cannot write %s: %s; choose another place",
					 destination->path, strerror(-error));
	}
	if (deliver_stdout_format(args))
		write_answer(deliver_stdout_format(args), answer, stdout);
	return deliver_flush_stdout() ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int check_formats(const struct args *args)
{
	bool is_fit = !args->format || args->format == &output_text || args->format == &output_json;

	vec_each(&args->files, file)
		is_fit &= file->format == &output_text || file->format == &output_json;
	return is_fit ? deliver_check(args) :
			log_error(EXIT_USAGE, "a list is not a report; write it as text or json");
}

static int list_places(const struct args *args, struct object *file, const word_vec *offsets)
{
	CLEANUP(report_free_at) struct report *places = NULL;

	if (args->target.kind || args->operands.count)
		return log_error(EXIT_USAGE,
				 "--at takes a file, and neither a process nor a pattern");
	return list_at_name(file, offsets, &places) ?
		       EXIT_USAGE :
		       deliver_answer(args, (struct answer){ .places = places });
}

/* Returns whether there were any. */
static bool name_unreadable_files(const object_vec *files, const pattern_vec *functions,
				  const pattern_vec *probes)
{
	bool has_any = false;

	vec_each(files, file) {
		AUTO_FREE char *obstacle = object_obstacle(*file);

		if (obstacle && (patterns_cover_module(functions, *file) ||
				 patterns_cover_module(probes, *file))) {
			log_info("%s cannot be traced, or listed in full: %s", (*file)->path,
				 obstacle);
			has_any = true;
		}
	}
	return has_any;
}

/* The operands, with --regex, --exclude and --min-size. Errors are told to the user. */
static int read_function_filter(const struct args *args, struct function_filter *filter)
{
	enum pattern_syntax syntax = args->uses_regex ? PATTERN_REGEX : PATTERN_GLOB;
	int error = 0;

	filter->min_size = args->min_size;
	vec_each(&args->operands, operand)
		error = error ?: patterns_add(&filter->patterns, *operand, syntax);
	vec_each(&args->exclusions, exclusion)
		error = error ?: patterns_add(&filter->exclusions, *exclusion, syntax);
	return error;
}

static bool names_only_kernel(const word_vec *operands)
{
	vec_each(operands, operand)
		if (!after_prefix(*operand, "kernel:"))
			return false;
	return operands->count;
}

/* The kernel is the same for every target, so none is needed. */
static int list_kernel(struct args *args, bool lists_tracepoints)
{
	CLEANUP(function_filter_free) struct function_filter filter = { 0 };
	CLEANUP(catalog_unref_at) struct catalog *catalog = NULL;
	CLEANUP(listing_free) listing rows = { 0 };

	if (lists_tracepoints && (args->uses_regex || args->exclusions.count || args->min_size ||
				  args->lists_probes || args->lists_functions))
		return log_error(EXIT_USAGE,
				 "--tracepoints takes only globs; leave out the options "
				 "for probes and functions");
	if (!lists_tracepoints && read_function_filter(args, &filter))
		return EXIT_USAGE;
	if (catalog_new(&catalog))
		return EXIT_FAILURE;
	if (!args->operands.count)
		vec_push(&args->operands, "*");
	if (lists_tracepoints)
		list_tracepoints(catalog, &args->operands, &rows);
	else
		list_kernel_functions(catalog, &filter.patterns, &filter.exclusions, &rows);
	return deliver_answer(args, (struct answer){ .rows = &rows });
}

static int list_run(struct args *args)
{
	CLEANUP(object_vec_free) object_vec files = { 0 };
	CLEANUP(function_filter_free) struct function_filter filter = { 0 };
	CLEANUP(patterns_free) pattern_vec probes = { 0 };
	CLEANUP(listing_free) listing rows = { 0 };
	CLEANUP(list_options_free_at) struct list_options *options = args->own;
	int status = check_formats(args);

	if (!status && (options->lists_tracepoints || names_only_kernel(&args->operands)))
		return list_kernel(args, options->lists_tracepoints);
	if (!status && !args->target.kind)
		status = open_file(args, &files);
	else if (!status && find_files(&args->target, &files))
		status = EXIT_FAILURE;
	if (status)
		return status;
	vec_each(&files, file)
		(*file)->debug_dirs = &args->target.debug_dirs;
	if (options->offsets.count)
		return list_places(args, files.count ? files.items[0] : NULL, &options->offsets);
	if (!args->operands.count)
		vec_push(&args->operands, args->uses_regex ? "." : "*");
	if (read_function_filter(args, &filter))
		return EXIT_USAGE;
	vec_each(&args->operands, operand)
		patterns_add(&probes, *operand,
			     args->uses_regex ? PATTERN_USDT_REGEX : PATTERN_USDT);
	vec_each(&filter.patterns, pattern)
		pattern_find_file(pattern, 0);
	vec_each(&files, file) {
		if (args->lists_probes || !(args->lists_functions || args->min_size))
			add_probes(&rows, *file, &probes);
		if (args->lists_functions || !args->lists_probes)
			add_functions(&rows, *file, &filter);
	}
	if (!name_unreadable_files(&files, &filter.patterns, &probes) && !rows.count)
		log_info("nothing matches; %s",
			 args->lists_probes ?
				 "a program has USDT probes only if it was built with sys/sdt.h" :
				 "patterns match whole names, as in '*alloc*', and a stripped file "
				 "has only those that it exports, unless --debug-dir has its debug "
				 "file");
	return deliver_answer(args, (struct answer){ .rows = &rows });
}

static const struct option_spec own_options[] = {
	{ "at", 0, "OFFSET", OPTIONS_OWN, "name the code at this offset of FILE; - reads many",
	  option_take_word, .offset = offsetof(struct list_options, offsets) },
	{ "tracepoints", 0, NULL, OPTIONS_OWN, "show the kernel's tracepoints, with arguments",
	  .offset = offsetof(struct list_options, lists_tracepoints) },
	{ 0 },
};

const struct command command_list = {
	.name = "list",
	.operands = "TARGET|FILE [PATTERN...] [OPTIONS]",
	.summary = "What can I trace? Probes, functions and tracepoints.",
	.examples = "  tracer list --usdt /usr/bin/python3\n"
		    "  sudo tracer list -p 1234 'libssl:SSL_*' --min-size 200\n"
		    "  tracer list ./app 'parse_*' --format json\n"
		    "  tracer list --tracepoints 'sched_*'\n",
	.option_groups = OPTIONS_OWN | OPTIONS_TARGET | OPTIONS_LIST | OPTIONS_OUTPUT |
			 OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.own_options = own_options,
	.own_bytes = sizeof(struct list_options),
	.format_glob = "@(text|json)",
	.run = list_run,
};
