/* Connects frames.c to the unwinder, and names the frames that it finds. */
#include "runtime/java/jvm.h"
#include "unwind/step.h"

/* For all the JVMs that run from one file. A busy server needs about a quarter of it. */
#define CACHES_MAX_BYTES (16 * MIB)
#define FROZEN_FRAMES "[frozen frames]"
#define UNREADABLE_FRAMES "[unreadable frames]"

enum identity_flag {
	HAS_SCOPES = 1,
	HAS_FROZEN_CALLERS = 2,
	HAS_UNREADABLE_CALLERS = 4,
};

/* A frame's identity. Clearing the cache frees blobs and methods, whose addresses then recur. */
struct frame_identity {
	struct code_blob *blob;
	const struct java_method *method;
	int32_t position; /* with scopes, an offset into the blob; otherwise a bytecode index */
	uint16_t generation;
	uint8_t flags, padding;
};

_Static_assert(sizeof(struct frame_identity) == sizeof((struct unwound_frame){ 0 }.identity),
	       "no padding");

static void claim(const struct runtime_stack *stack, const struct java_frame *found,
		  bool has_failed, struct unwound_frame *frame)
{
	const struct jvm *jvm = stack->process->state;
	bool has_scopes = found->blob && found->scope_pc - found->blob->code_start <
						 found->blob->code_end - found->blob->code_start;
	struct frame_identity identity = {
		found->blob,
		found->method,
		has_scopes ? (int32_t)(found->scope_pc - found->blob->start) :
			     found->bytecode_index,
		jvm->code_generation,
		(has_scopes ? HAS_SCOPES : 0) |
			(found->has_frozen_callers ? HAS_FROZEN_CALLERS : 0) |
			(has_failed ? HAS_UNREADABLE_CALLERS : 0),
		0,
	};

	frame->owner = stack;
	memcpy(frame->identity, &identity, sizeof(identity));
}

static struct frame_identity identity_of(const struct unwound_frame *frame)
{
	struct frame_identity identity;

	memcpy(&identity, frame->identity, sizeof(identity));
	return identity;
}

struct java_frame java_frame_of(const struct unwound_frame *frame)
{
	struct frame_identity identity = identity_of(frame);
	bool has_scopes = identity.flags & HAS_SCOPES;

	return (struct java_frame){
		.blob = identity.blob,
		.method = identity.method,
		.scope_pc = has_scopes ? identity.blob->start + identity.position : 0,
		.bytecode_index = has_scopes ? -1 : identity.position,
		.has_frozen_callers = identity.flags & HAS_FROZEN_CALLERS,
	};
}

size_t java_native_depth(const struct runtime_stack *stack)
{
	size_t depth = 0;

	while (depth < stack->native->count && stack->native->items[depth].owner != stack)
		depth++;
	return depth;
}

/* This may run only before a stack's innermost frame, because its frames point into the caches. */
static void bound_caches(struct jvm_file *file)
{
	struct jvm *largest = NULL;
	size_t total = 0;

	vec_each(&file->processes, jvm) {
		size_t bytes = code_cache_bytes(&(*jvm)->code);

		total += bytes;
		if (!largest || bytes > code_cache_bytes(&largest->code))
			largest = *jvm;
	}
	if (total > CACHES_MAX_BYTES) {
		code_cache_clear(&largest->code);
		largest->code_generation++;
	}
}

static bool returns_to_native(void *unwinder, uint64_t address)
{
	struct position at = { .registers.values[REG_PC] = address };

	step_locate(unwinder, &at);
	return at.site && at.site->ends_call;
}

enum step_result java_unwind_frame(const struct runtime_stack *stack, struct unwinder *unwinder,
				   struct position *callee, struct position *caller)
{
	const struct unwind_input *input = unwinder_input(unwinder);
	struct jvm *jvm = stack->process->state;

	if (!callee->depth)
		bound_caches(stack->process->file->state);
	if (!code_cache_holds(&jvm->code, callee->registers.values[REG_PC]))
		return STEP_DECLINED;
	struct java_walk walk = { &jvm->code,	     input->time_ns,	&input->memory,
				  input->is_clipped, returns_to_native, unwinder };
	/* Bytes that the kernel side could not read are zeros. */
	struct cursor next_code = cursor_over(input->next_code.bytes, input->next_code.size);
	bool has_code = !callee->depth && cursor_u64(&next_code);
	struct java_frame found;
	int error = java_step(&walk, &callee->registers, callee->is_interrupted,
			      has_code ? &input->next_code : &(struct code){ 0 }, &found,
			      &caller->registers);

	claim(stack, &found, error == -EINVAL, &callee->frame);
	if (error)
		return error == -EFAULT ? STEP_OUTSIDE_COPY : STEP_FAILED;
	caller->is_interrupted = false;
	step_locate(unwinder, caller);
	return STEP_TAKEN;
}

/* Java's own stack traces leave these out too. */
static bool is_method_handle_glue(const struct java_method *method)
{
	return after_prefix(method->name, "java.lang.invoke.LambdaForm$") ||
	       (after_prefix(method->name, "java.lang.invoke.") &&
		strstr(method->name, "$Holder."));
}

bool java_name_frame(const struct runtime_stack *stack, const struct unwound_frame *frame,
		     named_frame_vec *names)
{
	struct jvm *jvm = stack->process->state;
	struct java_frame found = java_frame_of(frame);
	struct scope scopes[SCOPES_MAX_DEPTH];
	size_t count = java_frame_scopes(&jvm->code, &found, stack->event->time_ns, scopes);

	for (size_t i = 0; i < count; i++)
		vec_push(names, { .function = scopes[i].method->name,
				  .file = scopes[i].method->file,
				  .line = scopes[i].line,
				  .is_inlined = i + 1 < count,
				  .is_plumbing = is_method_handle_glue(scopes[i].method) });
	if (found.has_frozen_callers)
		vec_push(names, { .function = FROZEN_FRAMES });
	else if (!count && found.blob && found.blob->name)
		vec_push(names, { .function = found.blob->name, .is_plumbing = true });
	bool is_whole = found.blob && (found.blob->name || found.blob->method) &&
			!(identity_of(frame).flags & HAS_UNREADABLE_CALLERS);

	if (!is_whole)
		vec_push(names, { .function = UNREADABLE_FRAMES });
	return is_whole && !found.lacks_scopes;
}
