/* CRuby 3.1 to 4.0. */
#include "arch/architecture.h"
#include "elf/exported.h"
#include "runtime/jit.h"
#include "runtime/ruby/lines.h"
#include "runtime/ruby/settings.h"
#include "unwind/step.h"

/* In ruby_global_symbols. */
#define SYMBOL_ARRAYS_AT 16
#define LOOKUP_MAX_BYTES 384
#define LOOKUP_MAX_DEPTH 2
#define LEARNED_MAX_COUNT 16

/* An entry serves its own release, and the later ones of the same series. */
static const struct ruby_version {
	unsigned int numbers[3];
	struct ruby_layout layout;
} versions[] = {
#include "runtime/ruby/layouts.inc"
};

struct ruby_file {
	struct ruby_settings settings; /* with ELF addresses */
	/* The starts of vm_exec_core and of its callers, which are learned from stacks. */
	u64_vec loop_bodies, loops;
};

_Static_assert(sizeof(struct ruby_settings) <= 8 * READER_SETTINGS_WORDS, "it must fit");

static struct ruby_file *own(const struct runtime_file *file)
{
	return file->state;
}

static bool find_layout(const unsigned int *numbers, struct ruby_layout *layout)
{
	const struct ruby_version *found = NULL;
	bool has_later = false;

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (versions[i].numbers[0] != numbers[0] || versions[i].numbers[1] != numbers[1])
			continue;
		has_later = versions[i].numbers[2] > numbers[2];
		found = has_later ? found : &versions[i];
	}
	if (!found)
		return false;
	*layout = found->layout;
	layout->thread_unblock += RUNTIME_MUTEX_EXTRA_BYTES; /* it follows interrupt_lock */
	/* rb_thread_t changed at some release between two entries, so we do not read it there. */
	if (has_later && found->numbers[2] != numbers[2])
		layout->thread_unblock = 0;
	return true;
}

static void add_guess(struct ruby_settings *ruby, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < RUBY_SYMBOL_GUESSES; i++) {
		if (!ruby->symbol_guesses[i] || ruby->symbol_guesses[i] == elf_vaddr) {
			ruby->symbol_guesses[i] = elf_vaddr;
			return;
		}
	}
}

/* The table of names is a static variable. rb_id2str() reads it, so each variable that this
 * function or its callees refer to is a candidate. The reader tests them. */
static void guess_symbols(struct runtime_file *file, uint64_t function_vaddr, int depth)
{
	uint8_t bytes[LOOKUP_MAX_BYTES];
	struct code code = { bytes, sizeof(bytes), function_vaddr };
	struct insn insn;

	runtime_file_read(file, function_vaddr, bytes, sizeof(bytes));
	for (uint64_t at = code.vaddr; insn_decode(&code, at, &insn) == 0; at += insn.length) {
		uint64_t variable = insn.slot_vaddr ?: insn.taken_vaddr;
		const struct section *section = object_section_at(file->object, variable);

		if (section && (streq(section->name, ".data") || streq(section->name, ".bss"))) {
			add_guess(&own(file)->settings, variable);
			add_guess(&own(file)->settings, variable + SYMBOL_ARRAYS_AT);
		}
		if (insn.target_vaddr && depth < LOOKUP_MAX_DEPTH &&
		    !own(file)->settings.symbol_guesses[0] &&
		    (insn.flow == FLOW_JUMP || insn.flow == FLOW_CALL))
			guess_symbols(file, insn.target_vaddr, depth + 1);
	}
}

/* The collector's structure is in no header, and varies with the build. */
static void find_collecting_flag(struct runtime_file *file)
{
	struct ruby_layout *layout = &own(file)->settings.layout;
	uint64_t size = 0, start = object_exported(file->object, "rb_during_gc", &size);
	uint8_t bytes[LOOKUP_MAX_BYTES];
	struct bit_getter getter;

	runtime_file_read(file, start, bytes, sizeof(bytes));
	if (!arch.read_bit_getter(&(struct code){ bytes, MIN(size, sizeof(bytes)), start },
				  &getter))
		return;
	layout->vm_heap = getter.pointer_offset;
	layout->heap_flags = getter.word_offset;
	layout->heap_collecting_bit = getter.bit;
}

static bool ruby_recognise(struct runtime_file *file)
{
	uint64_t lookup = object_exported(file->object, "rb_id2str", NULL);
	const GElf_Phdr *tls = object_segment(file->object, PT_TLS);
	char description[64], *rest = file->version;
	unsigned int numbers[3];

	if (!lookup)
		return false;
	file->state = xcalloc(1, sizeof(struct ruby_file));
	struct ruby_settings *ruby = &own(file)->settings;

	runtime_file_read(file, object_exported(file->object, "ruby_version", NULL), description,
			  sizeof(description) - 1);
	description[sizeof(description) - 1] = '\0';
	snprintf(file->version, sizeof(file->version), "%.16s", description);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		numbers[i] = strtoul(rest + (*rest == '.'), &rest, 10);

	file->is_readable = tls && find_layout(numbers, &ruby->layout);
	if (!file->is_readable)
		return true;
	ruby->tls_words = tls->p_memsz / 8;
	ruby->object_class = object_exported(file->object, "rb_cObject", NULL);
	guess_symbols(file, lookup, 0);
	find_collecting_flag(file);
	return true;
}

static void ruby_release_file(void *state)
{
	struct ruby_file *file = state;

	vec_free(&file->loop_bodies);
	vec_free(&file->loops);
	free(file);
}

static void ruby_configure(const struct runtime_process *process, void *out)
{
	struct ruby_settings *settings = out;

	*settings = own(process->file)->settings;
	settings->object_class += process->bias;
	for (size_t i = 0; i < RUBY_SYMBOL_GUESSES; i++)
		settings->symbol_guesses[i] += process->bias;
}

/* As Ruby's own backtraces do from 3.4 on: "block in Invoice#total". */
static char *ruby_qualify(const char *name, const char *owner, const char *file,
			  const struct code_description *code)
{
	const char *method = name;

	for (const char *more; *method != '<' && (more = strstr(method, " in "));)
		method = more + strlen(" in ");
	/* An anonymous class's name starts with #, and a label such as <main> is no method. */
	if (!*owner || *owner == '#' ||
	    (*method == '<' && strchr(method, '>') && !streq(method, "<=>")))
		return xstrdup(name);
	return xasprintf("%.*s%s%c%s", (int)(method - name), name, owner,
			 code->flags & RUBY_CODE_OF_SINGLETON ? '.' : '#',
			 *method ? method : "[unnamed]");
}

static uint32_t line_at(const struct runtime_file *file, const struct script_code *code,
			uint32_t position)
{
	return ruby_line_at(own(file)->settings.layout.line_bytes, code, position);
}

/* Ruby's instructions are addresses inside vm_exec_core (direct threading), which is how we find
 * that function in a stripped file. */
static void learn_loop_body(struct runtime_file *file, const struct runtime_stack *stack)
{
	for (size_t i = 0; i < stack->count && !own(file)->loop_bodies.count; i++) {
		uint64_t elf_vaddr = stack->frames[i].address - stack->process->bias;
		const GElf_Phdr *segment = object_segment_at(file->object, elf_vaddr);
		struct site site;

		if (!(stack->frames[i].flags & SCRIPT_IN_LOOP) || !segment ||
		    !(segment->p_flags & PF_X))
			continue;
		site_describe(file->object, elf_vaddr, &site);
		vec_push(&own(file)->loop_bodies, site.function_vaddr);
	}
}

/* JIT code runs without vm_exec_core. So the frame that occurs once for each entry from C is that
 * of its caller, vm_exec. */
static bool ruby_find_loops(const struct runtime_stack *stack, bool *is_loop)
{
	struct runtime_file *file = stack->process->file;
	const struct unwound_frame *frames = stack->native->items;

	learn_loop_body(file, stack);
	for (size_t i = 1; i < stack->native->count && own(file)->loops.count < LEARNED_MAX_COUNT;
	     i++)
		if (runtime_file_holds(file, &frames[i]) &&
		    runtime_file_holds(file, &frames[i - 1]) &&
		    u64_vec_has(&own(file)->loop_bodies, frames[i - 1].function_vaddr))
			u64_vec_add(&own(file)->loops, frames[i].function_vaddr);
	for (size_t i = 0; i < stack->native->count; i++)
		is_loop[i] = runtime_file_holds(file, &frames[i]) &&
			     u64_vec_has(&own(file)->loops, frames[i].function_vaddr) &&
			     !(i && is_loop[i - 1]);
	return own(file)->loops.count;
}

static bool is_generated(const struct unwound_frame *frame)
{
	return frame->mapping && frame->mapping->kind == MAPPING_GENERATED;
}

/* YJIT's code keeps no frame pointer unless it is asked to, but all it ever does is push. */
static enum step_result ruby_unwind_frame(const struct runtime_stack *stack,
					  struct unwinder *unwinder, struct position *callee,
					  struct position *caller)
{
	return step_over_pushes(unwinder, stack->process->file->object, callee, caller) ?
		       STEP_TAKEN :
		       STEP_DECLINED;
}

/* JIT code stands for the same methods as the script frames do. */
static bool ruby_is_plumbing(const struct runtime_stack *stack, const struct unwound_frame *frame)
{
	return is_generated(frame) || runtime_owns_code(stack->process->file, frame);
}

/*
 * A library that Ruby has called may have waits of its own, so Ruby must be the C library's caller.
 */
static bool ruby_explain_wait(const struct runtime_stack *stack, uint64_t futex_address,
			      struct runtime_wait *wait)
{
	const struct runtime_file *file = stack->process->file;
	const struct unwound_frame *first = stack->native->items;

	wait->global_lock = "GVL";
	vec_each(stack->native, frame)
		if (runtime_file_holds(file, frame) || !frame->mapping ||
		    frame->mapping->object != first->mapping->object)
			return stack->count && (stack->walk.own_flags & RUBY_MAY_WANT_GVL) &&
			       runtime_file_holds(file, frame);
	return false;
}

static const char *ruby_activity(const struct runtime_stack *stack, const struct runtime_wait *wait)
{
	if (wait)
		return "[waiting for the GVL]";
	return stack->walk.flags & SCRIPT_COLLECTS ? GARBAGE_COLLECTION : NULL;
}

static const struct runtime_stacks ruby_stacks = {
	.unwind_frame = ruby_unwind_frame,
	.steps_only_generated_code = true,
	.is_plumbing = ruby_is_plumbing,
	.activity = ruby_activity,
	.explain_wait = ruby_explain_wait,
};

static const struct runtime_reader ruby_reader = {
	.number = RUBY_READER,
	.configure = ruby_configure,
	.find_loops = ruby_find_loops,
	.qualify = ruby_qualify,
	.line_at = line_at,
};

static const struct runtime_jit ruby_jit = {
	.remedy = "start Ruby 3.3 or later with --yjit-perf",
	.frame_pointer_remedy = "start Ruby 3.3 or later with --yjit-perf",
};

const struct runtime runtime_ruby = {
	.name = "Ruby",
	.language = "ruby",
	.file_glob = "?(lib)ruby*",
	.symbol_glob = "@(rb_|ruby_|vm_|invoke_|call_cfunc|thread_)*",
	.recognise = ruby_recognise,
	.release_file = ruby_release_file,
	.stacks = &ruby_stacks,
	.reader = &ruby_reader,
	.jit = &ruby_jit,
};
