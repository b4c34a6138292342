#include "sym/namer.h"

#include "dwarf/dwarf.h"
#include "elf/debug_file.h"
#include "elf/symbols.h"
#include "runtime/tables.h"
#include "sym/tidy.h"

/* The cache of answers is emptied when it grows beyond this. */
#define ANSWERS_MAX_BYTES (16 * MIB)

/* Ids of the namer's strings, of which the first is empty. */
struct answer_frame {
	uint32_t function, symbol, file, line;
	bool is_from_tables;
};

struct answers {
	struct interner strings;
	u32_vec tidied; /* for each string that was tidied as a symbol, the result */
	u32_vec exported; /* for each string, its id in the latest report; 0 if it has none yet */
	uint64_t report_serial;
	struct interner addresses; /* each with the detail that was asked for */
	u32_vec ends; /* for each address, where its frames end */
	VEC(struct answer_frame) frames;
};

struct namer {
	struct object *program, *debug, *shared; /* the last two may be NULL */
	bool is_open;
	struct dwarf *dwarf;
	struct open_tables own;
	source_frame_vec found;
	struct answers answers;
};

struct namer *namer_new(struct object *debug, struct object *shared)
{
	struct namer *namer = xcalloc(1, sizeof(*namer));

	namer->program = debug;
	namer->shared = shared;
	namer->own = runtime_tables_open(debug);
	return namer;
}

static void answers_free(struct answers *answers)
{
	interner_free(&answers->strings);
	interner_free(&answers->addresses);
	vec_free(&answers->tidied);
	vec_free(&answers->exported);
	vec_free(&answers->ends);
	vec_free(&answers->frames);
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	dwarf_close(namer->dwarf);
	runtime_tables_close(&namer->own);
	vec_free(&namer->found);
	answers_free(&namer->answers);
	free(namer);
}

static void *namer_load(struct object *object)
{
	struct namer *namer = namer_new(object, NULL);

	namer->debug = object_debug_file(object);
	return namer;
}

static void namer_release(void *namer)
{
	namer_free(namer);
}

struct namer *object_namer(struct object *object)
{
	static const struct object_extension extension = { namer_load, namer_release,
							   OBJECT_NAMES };

	return object_extension(object, &extension);
}

static struct object *dwarf_holder(const struct namer *namer)
{
	return namer->debug && object_has_dwarf(namer->debug) ? namer->debug : namer->program;
}

bool namer_has_lines(struct namer *namer)
{
	return namer->own.tables || object_has_dwarf(dwarf_holder(namer));
}

bool namer_lacks_parts(const struct namer *namer)
{
	return namer->dwarf && dwarf_lacks_parts(namer->dwarf);
}

void namer_close_dwarf(struct namer *namer)
{
	dwarf_close(take(namer->dwarf));
	namer->is_open = false;
}

static const struct symbol *symbol_in(struct object *object, const struct naming_request *request)
{
	const struct symbols *symbols = object_symbols(object);
	const struct symbol *symbol = symbols_find(symbols, request->elf_vaddr);

	/* Assembly often gives no size, but the unwinder knows where this function starts. */
	if (!symbol && (symbol = symbols_find(symbols, request->function_vaddr)) && symbol->size)
		return NULL;
	return symbol;
}

static void find_in_dwarf(struct namer *namer, uint64_t elf_vaddr)
{
	struct object *holder = dwarf_holder(namer);

	if (!object_has_dwarf(holder) || object_was_rewritten(holder))
		return;
	if (!namer->is_open)
		namer->dwarf = dwarf_open(namer->program, holder, namer->shared);
	namer->is_open = true;
	if (namer->dwarf)
		dwarf_frames_at(namer->dwarf, elf_vaddr, &namer->found);
}

/* Returns whether they come from a runtime's tables, whose names need no tidying. */
static bool find_frames(struct namer *namer, const struct naming_request *request)
{
	source_frame_vec *found = &namer->found;

	found->count = 0;
	if (namer->own.tables && !object_was_rewritten(namer->program))
		namer->own.runtime->tables->frames_at(namer->own.tables, request->elf_vaddr, found);
	if (found->count && request->detail == NAME_FUNCTION) {
		found->items[0] = (struct source_frame){ .symbol = vec_last(found)->symbol };
		found->count = 1;
	}
	if (found->count)
		return true;
	if (request->detail == NAME_WITH_LINES)
		find_in_dwarf(namer, request->elf_vaddr);
	const struct symbol *symbol = symbol_in(namer->program, request) ?:
					      namer->debug ? symbol_in(namer->debug, request) :
							     NULL;

	/*
	 * We prefer the symbol table's name. DWARF has the one in the source, which in glibc is
	 * often an internal alias.
	 */
	if (symbol) {
		vec_extend(found, 1);
		vec_last(found)->symbol = symbol->name;
	}
	return false;
}

static uint32_t add_string(struct answers *answers, const char *text)
{
	return text ? intern(&answers->strings, text, strlen(text)) : 0;
}

static uint32_t add_tidied(struct answers *answers, uint32_t symbol)
{
	vec_extend(&answers->tidied, symbol + 1);
	if (symbol && !answers->tidied.items[symbol]) {
		AUTO_FREE char *name = tidy_symbol(intern_bytes(&answers->strings, symbol));

		answers->tidied.items[symbol] = add_string(answers, name);
	}
	return answers->tidied.items[symbol];
}

static void add_answer(struct namer *namer, const struct naming_request *request)
{
	struct answers *answers = &namer->answers;
	bool is_from_tables = find_frames(namer, request);

	vec_each(&namer->found, found) {
		struct answer_frame frame = { .symbol = add_string(answers, found->symbol),
					      .file = add_string(answers, found->file),
					      .line = found->line };
		AUTO_FREE char *name =
			found->name ? tidy_source_name(found->name, found->dwarf_language) : NULL;

		frame.is_from_tables = is_from_tables;

		if (name)
			frame.function = add_string(answers, name);
		else
			frame.function =
				is_from_tables ? frame.symbol : add_tidied(answers, frame.symbol);
		/* An inlined call without a name would pass for its caller. */
		if (frame.function || found == vec_last(&namer->found))
			vec_push(&answers->frames, frame);
	}
	vec_push(&answers->ends, answers->frames.count);
}

static uint32_t find_answer(struct namer *namer, const struct naming_request *request)
{
	struct answers *answers = &namer->answers;

	if (answers->strings.bytes + answers->addresses.bytes +
		    answers->frames.count * sizeof(struct answer_frame) >
	    ANSWERS_MAX_BYTES)
		answers_free(answers);
	if (!intern_count(&answers->strings))
		add_string(answers, "");
	uint64_t question[] = { request->elf_vaddr, request->detail };
	uint32_t id = intern(&answers->addresses, question, sizeof(question));

	if (id == answers->ends.count)
		add_answer(namer, request);
	return id;
}

static uint32_t export_string(struct answers *answers, uint32_t id, struct report *report)
{
	if (answers->report_serial != report->serial)
		answers->exported.count = 0;
	answers->report_serial = report->serial;
	vec_extend(&answers->exported, id + 1);
	uint32_t *exported = &answers->exported.items[id];

	if (id && !*exported)
		*exported = report_add_string(report, intern_bytes(&answers->strings, id));
	return *exported;
}

bool namer_name(struct namer *namer, const struct naming_request *request, struct report *report,
		u32_vec *frames)
{
	struct answers *answers = &namer->answers;
	uint32_t id = find_answer(namer, request);
	size_t start = id ? answers->ends.items[id - 1] : 0, end = answers->ends.items[id];

	for (size_t i = start; i < end; i++) {
		const struct answer_frame *named = &answers->frames.items[i];
		struct frame frame = request->model;

		frame.function = export_string(answers, named->function, report);
		frame.symbol = named->symbol == named->function ?
				       0 :
				       export_string(answers, named->symbol, report);
		frame.file = export_string(answers, named->file, report);
		frame.line = named->line;
		if (named->is_from_tables)
			frame.language = report_add_string(report, namer->own.runtime->language);
		frame.flags |= i + 1 < end ? FRAME_INLINED : 0;
		if (frame.function)
			frame.file_offset = frame.elf_vaddr = 0;
		vec_push(frames, report_add_frame(report, &frame));
	}
	return start < end;
}
