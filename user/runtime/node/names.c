/*
 * The reader's record says which function a frame belongs to, and that is never in doubt. Its line
 * and its inlined functions come from the code at its address, which we read some milliseconds
 * after the event. By then V8 may have freed that code and put other code there. So code counts
 * only if it is the recorded function's, and if we can tell that it lay there at the event: because
 * we saw it both before and after, or because the instructions around the address still have the
 * hash that the reader took. Otherwise the frame has its function and no line.
 */
#include "runtime/node/names.h"

#include "runtime/codes.h"

#define UNKNOWN_FUNCTION "[unknown JavaScript]"
#define MISS_PAGE_BYTES 4096
#define RETRY_NS (100 * NS_PER_MS)

struct naming {
	const struct runtime_stack *stack;
	struct node_process *node;
	const struct node_claim *claim;
	const struct unwound_frame *frame;
	uint64_t isolate_key;
	struct v8_function *function; /* the record's, if it could be read */
	named_frame_vec *names;
};

static void add_label(const struct naming *naming, const char *label, bool is_plumbing)
{
	vec_push(naming->names, (struct named_frame){ label, .is_plumbing = is_plumbing });
}

static void add_function(const struct naming *naming, const struct v8_function *function,
			 int32_t source_offset, bool is_inlined)
{
	vec_push(naming->names,
		 (struct named_frame){ function->name, function->script->name,
				       v8_script_place(function->script, source_offset).line,
				       .is_inlined = is_inlined });
}

/* Adds the record's function. For one that is gone from memory, the reader has sent its name. */
static bool add_recorded_function(const struct naming *naming, int32_t source_offset)
{
	if (naming->function) {
		add_function(naming, naming->function, source_offset, false);
		return true;
	}
	const struct script_code *sent =
		codes_find(naming->stack->codes, naming->claim->record->key);

	if (!sent || !sent->name || (!*sent->name && !*sent->file)) {
		add_label(naming, UNKNOWN_FUNCTION, false);
		return false;
	}
	v8_script_name_tidy(sent->file);
	free(naming->node->spare_name);
	naming->node->spare_name = *sent->name ?
					   xstrdup(sent->name) :
					   v8_anonymous_name(sent->file, (struct v8_place){ 0 });
	vec_push(naming->names,
		 (struct named_frame){ naming->node->spare_name, .file = sent->file });
	return true;
}

static bool add_interpreted(const struct naming *naming)
{
	struct node_process *node = naming->node;
	int64_t offset = (int64_t)naming->claim->bytecode_offset -
			 (node->heap.layout->bytecode_start - V8_OBJECT_TAG);

	if (!naming->function || !naming->claim->bytecode_offset)
		return add_recorded_function(naming, -1);
	v8_function_read_positions(&node->functions, &node->heap, naming->isolate_key,
				   naming->claim->record->own[NODE_SHARED], naming->function);
	return add_recorded_function(
		naming, v8_position_at(&naming->function->positions, offset).source_offset);
}

/* Adds the functions that were inlined at the frame's address, and then the code's own. */
static bool add_compiled(const struct naming *naming, const struct v8_code *code)
{
	struct v8_position position = v8_code_position(code, naming->frame->address);
	bool is_whole = true;

	/* A call is listed after the one that it lies in, so this ends. */
	for (size_t limit = code->inlinings.count; (size_t)position.inlining < limit;) {
		const struct v8_inlining *inlining = &code->inlinings.items[position.inlining];

		if (inlining->callee)
			add_function(naming, inlining->callee, position.source_offset, true);
		else
			add_label(naming, UNKNOWN_FUNCTION, false);
		is_whole &= inlining->callee != NULL;
		limit = position.inlining;
		position = inlining->call;
	}
	add_function(naming, code->function,
		     position.inlining == V8_NOT_INLINED ? position.source_offset : -1, false);
	return is_whole;
}

/*
 * Whether the process can still be read at the frame's address, and nothing shows a change there.
 */
static bool seems_unchanged(const struct naming *naming)
{
	uint64_t pc = naming->frame->address + !naming->claim->is_interrupted;
	__u64 words[NODE_HASHED_CODE_WORDS];

	return !v8_read(&naming->node->heap, pc - NODE_HASHED_CODE_BEFORE, words, sizeof(words)) &&
	       (!naming->claim->code_hash || node_code_hash(pc, words) == naming->claim->code_hash);
}

/* A search can read megabytes, so one that has failed is not made again at once. */
static struct v8_code *search_for_code(const struct naming *naming)
{
	struct node_process *node = naming->node;
	const struct script_frame *record = naming->claim->record;
	uint64_t page = naming->frame->address / MISS_PAGE_BYTES;
	__typeof__(*node->misses) *miss = &node->misses[page % NODE_MISS_SLOTS];

	if (!record && miss->page == page && now_ns() < miss->time_ns + RETRY_NS)
		return NULL;
	struct v8_code *code = v8_code_read(
		&node->codes,
		&(struct v8_code_query){ &node->heap, &node->functions, naming->isolate_key,
					 naming->frame->address, naming->function,
					 record ? record->own[NODE_SHARED] : 0 });

	if (!code && !record) {
		miss->page = page;
		miss->time_ns = now_ns();
	}
	return code;
}

/* The code that the frame was running, as far as we can tell; or NULL. */
static const struct v8_code *find_code(const struct naming *naming)
{
	struct node_process *node = naming->node;
	struct v8_code *code = v8_code_find(&node->codes, naming->frame->address);
	uint64_t time_ns = naming->stack->event->time_ns;
	bool was_there = code && code->first_seen_ns <= time_ns;
	bool is_there = code && (code->last_seen_ns >= time_ns || v8_code_check(code, &node->heap));
	bool is_worth_reading =
		!is_there || (code->lacks_callee && code->first_seen_ns + RETRY_NS < time_ns);

	if (was_there && !is_worth_reading)
		return code;
	/* Code that has gone since the event may well be the code that we knew. */
	if (!seems_unchanged(naming))
		return was_there && naming->claim->record ? code : NULL;
	return is_worth_reading ? search_for_code(naming) : code;
}

/* For a frame that the reader has not seen, as in a prologue. Only its code can name it. */
static bool add_unrecorded(const struct naming *naming, const struct v8_code *code)
{
	if (code && code->function && code->first_seen_ns <= naming->stack->event->time_ns &&
	    code->last_seen_ns >= naming->stack->event->time_ns)
		return add_compiled(naming, code);
	if (code && code->kind == V8_CODE_REGEXP) {
		add_label(naming, "[regular expression]", false);
		return true;
	}
	/*
	 * A function that has only just been called is left out, as if its caller were running. The
	 * code through which JavaScript calls WebAssembly has a frame like a function's.
	 */
	if ((naming->claim->is_interrupted && naming->isolate_key) ||
	    (code && code->kind == V8_CODE_OTHER) || !(naming->claim->marker & V8_OBJECT_TAG)) {
		add_label(naming, "[stub]", true);
		return true;
	}
	add_label(naming, UNKNOWN_FUNCTION, false);
	return false;
}

static bool add_generated(const struct naming *naming)
{
	const struct v8_layout *layout = naming->node->heap.layout;
	const struct node_claim *claim = naming->claim;

	if (claim->marker == 2ULL * layout->wasm_frame ||
	    claim->marker == 2ULL * layout->wasm_segment_frame) {
		add_label(naming, WASM_FUNCTION, false);
		return true;
	}
	const struct v8_code *code = naming->isolate_key ? find_code(naming) : NULL;

	if (!claim->record)
		return add_unrecorded(naming, code);
	if (code && code->function && code->function->key == claim->record->key)
		return add_compiled(naming, code);
	/* Under --interpreted-frames-native-stack, each function has a copy of the interpreter's
	 * entry. */
	if (code && code->kind == V8_CODE_OTHER)
		return add_interpreted(naming);
	/*
	 * The code may have no frame yet, so that the record is its caller's. But what we know of
	 * another function's code may also be stale, so such a function is left out.
	 */
	if (claim->is_interrupted)
		add_unrecorded(naming, code && code->function ? NULL : code);
	return add_recorded_function(naming, -1);
}

static bool add_builtin(const struct naming *naming)
{
	const struct node_claim *claim = naming->claim;
	const struct v8_builtin *builtin = claim->builtin;
	bool interprets = builtin && builtin->role == V8_BUILTIN_INTERPRETS;

	if (!interprets || !claim->record)
		add_label(naming, builtin ? builtin->name : "[builtin]",
			  !builtin || builtin->role != V8_BUILTIN_WORKS);
	/* Baseline code has a builtin make its frame. */
	if (naming->function && builtin && strstr(builtin->name, "BaselineOutOfLinePrologue"))
		return add_recorded_function(naming, naming->function->start);
	if (claim->record)
		return add_interpreted(naming);
	/* Without the reader, a builtin's frame and an interpreted function's look the same. */
	if ((interprets && !claim->is_interrupted) ||
	    (!builtin && !naming->isolate_key && (claim->marker & V8_OBJECT_TAG))) {
		add_label(naming, UNKNOWN_FUNCTION, false);
		return false;
	}
	return true;
}

bool node_name_frame(const struct runtime_stack *stack, const struct unwound_frame *frame,
		     named_frame_vec *names)
{
	struct node_process *node = node_process_of(stack);
	const struct node_claim *claim = &node->claims.items[frame - stack->native->items];
	struct naming naming = {
		stack, node, claim, frame, stack->walk.own[NODE_ISOLATE_KEY], .names = names
	};

	if (claim->record) {
		naming.function =
			v8_function_find(&node->functions, claim->record->key) ?:
				v8_function_read(&node->functions, &node->heap, naming.isolate_key,
						 claim->record->own[NODE_SHARED]);
		if (naming.function && naming.function->key != claim->record->key)
			naming.function = NULL;
	}
	return !claim->builtin && frame->mapping->kind == MAPPING_GENERATED ?
		       add_generated(&naming) :
		       add_builtin(&naming);
}
