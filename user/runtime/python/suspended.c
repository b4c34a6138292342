#include "runtime/python/suspended.h"

#include <fnmatch.h>

#include "runtime/python/lines.h"

#define CODES_MAX_BYTES (64 * MIB)
#define LINES_MAX_BYTES (64 * KIB)
#define VALUES_MAX_COUNT 256
/* From 3.14, a reference on the stack has a tag. With both bits set, it is a small integer. */
#define TAG_MASK 3ULL

void py_look_free(struct py_look *look)
{
	vec_each(&look->codes, code) {
		free(code->script.name);
		free(code->script.file);
		vec_free(&code->script.lines);
	}
	vec_free(&look->codes);
	vec_free(&look->lock_names);
	vec_free(&look->named);
	interner_free(&look->code_addresses);
	interner_free(&look->lock_addresses);
	py_heap_close(&look->heap);
}

static enum py_origin origin_of(const char *file)
{
	if (!fnmatch("*/@(site|dist)-packages/"
		     "@(aiohttp|anyio|eventlet|fastapi|gevent|gunicorn|hypercorn|sanic|starlette|"
		     "tornado|uvicorn|websockets)/*",
		     file, FNM_EXTMATCH))
		return PY_FROM_SERVER;
	if (strstr(file, "/site-packages/") || strstr(file, "/dist-packages/"))
		return PY_FROM_PACKAGE;
	return strstr(file, "/python3.") || after_prefix(file, "<frozen ") ?
		       PY_FROM_STANDARD_LIBRARY :
		       PY_FROM_PROGRAM;
}

static struct py_code read_code(struct py_heap *heap, uint64_t address)
{
	const struct python_layout *core = &heap->core;
	uint64_t lines = py_word(heap, address + core->code_lines);
	uint64_t lines_bytes = py_word(heap, lines + core->bytes_size);
	struct py_code code = {
		.script = { .name = py_text(heap, py_word(heap, address + core->code_name)),
			    .file = py_text(heap, py_word(heap, address + core->code_file)),
			    .first_line = py_int(heap, address + core->code_first_line) },
		.local_count = py_int(heap, address + heap->layout.code_local_count),
		.stack_size = py_int(heap, address + heap->layout.code_stack_size),
	};

	code.origin = origin_of(code.script.file);
	vec_extend(&code.script.lines, MIN(lines_bytes, LINES_MAX_BYTES));
	py_read(heap, lines + core->bytes_data, code.script.lines.items, code.script.lines.count);
	return code;
}

static uint64_t read_reference(struct py_heap *heap, uint64_t address)
{
	uint64_t word = py_word(heap, address);

	return (word & TAG_MASK) == TAG_MASK ? 0 : word & ~TAG_MASK;
}

/* Without a GIL, co_tlbc points at a count, and then at each thread's instructions. */
static uint64_t find_instructions(struct py_heap *heap, uint64_t frame, uint64_t code)
{
	const struct python_layout *core = &heap->core;

	if (!core->code_copies)
		return code + core->code_instructions;
	return py_word(heap, py_word(heap, code + core->code_copies) + 8 +
				     8ULL * (uint32_t)py_int(heap, frame + core->frame_copy));
}

bool py_frame_read(struct py_look *look, uint64_t address, struct py_frame *frame)
{
	struct py_heap *heap = &look->heap;
	uint64_t code = read_reference(heap, address + heap->core.frame_code);
	uint32_t id = intern_find(&look->code_addresses, &code, sizeof(code));

	if (id == INTERN_NONE) {
		if (look->codes_bytes > CODES_MAX_BYTES || py_kind_of(heap, code) != PY_CODE)
			return false;
		id = intern(&look->code_addresses, &code, sizeof(code));
		struct py_code read = read_code(heap, code);

		look->codes_bytes += sizeof(read) + read.script.lines.count +
				     strlen(read.script.name) + strlen(read.script.file);
		vec_push(&look->codes, read);
	}
	*frame = (struct py_frame){ address, id,
				    (int32_t)(py_word(heap, address + heap->core.frame_position) -
					      find_instructions(heap, address, code)) };
	return true;
}

bool py_frames_are_equal(const py_frame_vec *a, const py_frame_vec *b)
{
	return a->count == b->count &&
	       (!a->count || memcmp(a->items, b->items, a->count * sizeof(*a->items)) == 0);
}

uint64_t py_frame_local(struct py_look *look, const struct py_frame *frame, uint32_t index)
{
	struct py_heap *heap = &look->heap;

	if (index >= py_code_of(look, frame)->local_count)
		return 0;
	uint64_t value =
		read_reference(heap, frame->address + heap->layout.frame_locals + 8ULL * index);

	return py_kind_of(heap, value) == PY_CELL ?
		       py_word(heap, value + heap->layout.header_bytes) :
		       value;
}

int py_frame_depth(struct py_look *look, const struct py_frame *frame)
{
	const struct py_layout *layout = &look->heap.layout;
	const struct py_code *code = py_code_of(look, frame);
	uint64_t top =
		layout->frame_stack_top ?
			(uint64_t)py_int(&look->heap, frame->address + layout->frame_stack_top) :
			(py_word(&look->heap, frame->address + layout->frame_stack_pointer) -
			 frame->address - layout->frame_locals) /
				8;

	return top - code->local_count <= MIN(code->stack_size, VALUES_MAX_COUNT) ?
		       (int)(top - code->local_count) :
		       -1;
}

uint64_t py_frame_value(struct py_look *look, const struct py_frame *frame, int index)
{
	const struct py_code *code = py_code_of(look, frame);

	if (index < 0 || (uint32_t)index >= code->stack_size)
		return 0;
	return read_reference(&look->heap, frame->address + look->heap.layout.frame_locals +
						   8 * ((uint64_t)code->local_count + index));
}

uint64_t py_bound_object(struct py_heap *heap, uint64_t method)
{
	enum py_kind kind = py_kind_of(heap, method);

	if (kind == PY_METHOD)
		return py_word(heap, method + heap->layout.method_self);
	return kind == PY_BUILTIN_METHOD ? py_word(heap, method + heap->layout.builtin_self) : 0;
}

/* A lock has a name if it is a global of the module that waits for it. */
static uint32_t name_lock(struct py_look *look, uint64_t lock, const struct py_frame *site)
{
	struct py_heap *heap = &look->heap;
	uint32_t id = intern(&look->lock_addresses, &lock, sizeof(lock));

	if (id == look->lock_names.count) {
		uint64_t globals = py_word(heap, site->address + heap->layout.frame_globals);
		AUTO_FREE char *name = py_text(heap, py_dict_key_of(heap, globals, lock));

		vec_push(&look->lock_names, task_list_add_string(look->list, name));
	}
	return look->lock_names.items[id];
}

static const struct py_parking *find_parking(const struct py_parking *parking,
					     const struct script_code *code)
{
	while (parking->file_glob && (fnmatch(parking->function_glob, code->name, FNM_EXTMATCH) ||
				      fnmatch(parking->file_glob, code->file, FNM_EXTMATCH)))
		parking++;
	return parking;
}

static void describe_wait(struct py_look *look, const py_frame_vec *frames,
			  const struct py_parking *parkings, struct parked_task *task)
{
	const struct py_parking *parking =
		find_parking(parkings, &py_code_of(look, frames->items)->script);
	size_t counts[PY_FROM_STANDARD_LIBRARY + 1] = { 0 };

	task->wait_kind = parking->kind;
	task->wait_reason = task_list_add_string(look->list, parking->reason);
	task->class = parking->class;
	if (task->class == TASK_WAITS_FOR_LOCK)
		task->wait_address = py_frame_local(look, frames->items, 0);
	vec_each(frames, frame)
		counts[py_code_of(look, frame)->origin]++;
	bool is_loop =
		parking->is_usual_in_loops && (!counts[PY_FROM_PROGRAM] || frames->count == 2);
	/* The program itself may be installed as a package. */
	bool has_work = counts[PY_FROM_PROGRAM] || counts[PY_FROM_PACKAGE];

	if (task->class == TASK_WAITS && (!has_work || is_loop))
		task->class = TASK_IS_IDLE;
}

void py_describe_task(struct py_look *look, const py_frame_vec *frames,
		      const struct py_parking *parkings, struct parked_task *task)
{
	struct task_list *list = look->list;
	size_t site = 0;

	if (!frames->count)
		return;
	look->named.count = 0;
	vec_each(frames, frame) {
		const struct py_code *code = py_code_of(look, frame);

		if (code->origin < py_code_of(look, &frames->items[site])->origin)
			site = look->named.count;
		vec_push(&look->named, { .function = task_list_add_string(list, code->script.name),
					 .file = task_list_add_string(list, code->script.file),
					 .line = python_line_at(look->heap.minor, &code->script,
								frame->position) });
	}
	task->stack = task_list_add_stack(list, look->named.items, look->named.count);
	task->site = task_list_add_stack(list, &look->named.items[site], 1);
	if (!task->wait_kind)
		describe_wait(look, frames, parkings, task);
	if (task->wait_address)
		task->wait_object = name_lock(look, task->wait_address, &frames->items[site]);
}
