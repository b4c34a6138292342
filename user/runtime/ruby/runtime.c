/* CRuby 3.1 to 4.0. */
#include "arch/getter.h"
#include "elf/exported.h"
#include "runtime/lines.h"
#include "unwind/site.h"

/* In ruby_global_symbols. */
#define SYMBOL_ARRAYS_AT 16
#define LOOKUP_MAX_BYTES 384
#define LOOKUP_MAX_DEPTH 2
#define LEARNED_MAX_COUNT 16

/* Each is for its series from that release on. */
static const struct ruby_version {
	unsigned int numbers[3];
	struct ruby_layout layout;
} versions[] = {
#include "runtime/ruby/layouts.inc"
};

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
	/* Threads have changed somewhere between two entries of a series. */
	if (has_later && found->numbers[2] != numbers[2])
		layout->thread_unblock = 0;
	return true;
}

static void add_guess(struct ruby_interpreter *ruby, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < RUBY_SYMBOL_GUESSES; i++) {
		if (!ruby->symbol_guesses[i] || ruby->symbol_guesses[i] == elf_vaddr) {
			ruby->symbol_guesses[i] = elf_vaddr;
			return;
		}
	}
}

/* The table of names is static, so we note the variables that the code which reads it refers to. */
static void guess_symbols(struct interpreter_file *file, uint64_t function_vaddr, int depth)
{
	uint8_t bytes[LOOKUP_MAX_BYTES];
	struct code code = { bytes, sizeof(bytes), function_vaddr };
	struct insn insn;

	interpreter_file_read(file, function_vaddr, bytes, sizeof(bytes));
	for (uint64_t at = code.vaddr; insn_decode(&code, at, &insn) == 0; at += insn.length) {
		uint64_t variable = insn.slot_vaddr ?: insn.taken_vaddr;
		const struct section *section = object_section_at(file->object, variable);

		if (section && (streq(section->name, ".data") || streq(section->name, ".bss"))) {
			add_guess(&file->interpreter.ruby, variable);
			add_guess(&file->interpreter.ruby, variable + SYMBOL_ARRAYS_AT);
		}
		if (insn.target_vaddr && depth < LOOKUP_MAX_DEPTH &&
		    !file->interpreter.ruby.symbol_guesses[0] &&
		    (insn.flow == FLOW_JUMP || insn.flow == FLOW_CALL))
			guess_symbols(file, insn.target_vaddr, depth + 1);
	}
}

/* The collector's structure is in no header, and varies with the build. */
static void find_collecting_flag(struct interpreter_file *file)
{
	struct ruby_layout *layout = &file->interpreter.ruby.layout;
	uint64_t size = 0, start = object_exported(file->object, "rb_during_gc", &size);
	uint8_t bytes[LOOKUP_MAX_BYTES];
	struct bit_getter getter;

	interpreter_file_read(file, start, bytes, sizeof(bytes));
	if (!code_read_bit_getter(&(struct code){ bytes, MIN(size, sizeof(bytes)), start },
				  &getter))
		return;
	layout->vm_heap = getter.pointer_offset;
	layout->heap_flags = getter.word_offset;
	layout->heap_collecting_bit = getter.bit;
}

static bool ruby_recognise(struct interpreter_file *file)
{
	struct ruby_interpreter *ruby = &file->interpreter.ruby;
	uint64_t lookup = object_exported(file->object, "rb_id2str", NULL);
	const GElf_Phdr *tls = object_segment(file->object, PT_TLS);
	char description[64], *rest = file->version;
	unsigned int numbers[3];

	if (!lookup)
		return false;
	interpreter_file_read(file, object_exported(file->object, "ruby_version", NULL),
			      description, sizeof(description) - 1);
	description[sizeof(description) - 1] = '\0';
	snprintf(file->version, sizeof(file->version), "%.16s", description);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		numbers[i] = strtoul(rest + (*rest == '.'), &rest, 10);

	file->is_known = tls && find_layout(numbers, &ruby->layout);
	if (!file->is_known)
		return true;
	ruby->tls_words = tls->p_memsz / 8;
	ruby->object_class = object_exported(file->object, "rb_cObject", NULL);
	guess_symbols(file, lookup, 0);
	find_collecting_flag(file);
	return true;
}

static void ruby_relocate(struct interpreter *interpreter, uint64_t bias)
{
	interpreter->ruby.object_class += bias;
	for (size_t i = 0; i < RUBY_SYMBOL_GUESSES; i++)
		interpreter->ruby.symbol_guesses[i] += bias;
}

/* As Ruby's own backtraces do from 3.4 on: "block in Invoice#total". */
static char *ruby_qualify(const char *name, const char *owner, uint16_t code_flags)
{
	const char *method = name;

	for (const char *more; *method != '<' && (more = strstr(method, " in "));)
		method = more + strlen(" in ");
	/* An anonymous class's name starts so. */
	if (!*owner || *owner == '#' ||
	    (*method == '<' && strchr(method, '>') && !streq(method, "<=>")))
		return xstrdup(name);
	return xasprintf("%.*s%s%c%s", (int)(method - name), name, owner,
			 code_flags & CODE_OF_SINGLETON ? '.' : '#',
			 *method ? method : "[unnamed]");
}

static uint32_t line_at(const struct interpreter_file *file, const struct script_code *code,
			uint32_t position)
{
	return ruby_line_at(file->interpreter.ruby.layout.line_bytes, code, position);
}

/* Threaded code is made of addresses in the loop's body, which is how we know that in a stripped
 * file. */
static void learn_loop_body(struct interpreter_file *file, const struct mixed_stack *stack)
{
	for (size_t i = 0; i < stack->count && !file->loop_bodies.count; i++) {
		uint64_t elf_vaddr = stack->frames[i].address - stack->bias;
		const GElf_Phdr *segment = object_segment_at(file->object, elf_vaddr);
		struct site site;

		if (!(stack->frames[i].flags & SCRIPT_IN_LOOP) || !segment ||
		    !(segment->p_flags & PF_X))
			continue;
		site_describe(file->object, elf_vaddr, &site);
		vec_push(&file->loop_bodies, site.function_vaddr);
	}
}

/* JIT code can run without the body, so it is the body's caller of which there is one for each
 * entry. */
static void ruby_find_loops(struct interpreter_file *file, const struct mixed_stack *stack,
			    bool *is_loop)
{
	const struct unwound_frame *frames = stack->native->items;

	learn_loop_body(file, stack);
	for (size_t i = 1; i < stack->native->count && file->loops.count < LEARNED_MAX_COUNT; i++)
		if (interpreter_file_holds(file, &frames[i]) &&
		    interpreter_file_holds(file, &frames[i - 1]) &&
		    u64_vec_has(&file->loop_bodies, frames[i - 1].function_vaddr))
			u64_vec_add(&file->loops, frames[i].function_vaddr);
	for (size_t i = 0; i < stack->native->count; i++)
		is_loop[i] = interpreter_file_holds(file, &frames[i]) &&
			     u64_vec_has(&file->loops, frames[i].function_vaddr) &&
			     !(i && is_loop[i - 1]);
}

/* A library that Ruby has called may have waits of its own. */
static bool ruby_waits_for_lock(const struct interpreter_file *file, const struct script_walk *walk,
				const unwound_vec *native, uint64_t futex_address)
{
	const struct unwound_frame *first = native->items;

	vec_each(native, frame)
		if (interpreter_file_holds(file, frame) || !frame->mapping ||
		    frame->mapping->object != first->mapping->object)
			return (walk->flags & SCRIPT_MAY_WANT_LOCK) &&
			       interpreter_file_holds(file, frame);
	return false;
}

const struct runtime runtime_ruby = {
	.name = "Ruby",
	.language = "ruby",
	.has_jit = true,
	.lock_name = "GVL",
	.lock_label = "[waiting for the GVL]",
	.file_glob = "?(lib)ruby*",
	.symbol_glob = "@(rb_|ruby_|vm_|invoke_|call_cfunc|thread_)*",
	.recognise = ruby_recognise,
	.relocate = ruby_relocate,
	.qualify = ruby_qualify,
	.line_at = line_at,
	.find_loops = ruby_find_loops,
	.waits_for_lock = ruby_waits_for_lock,
};
