#include "source/syscalls/decoder.h"

#include <fcntl.h>

#include "base/errno_names.h"
#include "source/syscalls/structures.h"

#define RESTART_FIRST_ERRNO 512
#define RESTART_LAST_ERRNO 516

/* The architecture's other tables are for programs with 32-bit pointers. */
static bool is_narrow(uint32_t id)
{
	return id > SYSCALL_NUMBER_MASK;
}

/* A 32-bit call's structures differ, and an offset may take two arguments, which moves the rest. */
static void keep_narrow_types(struct decoder *decoder)
{
	for (int i = 0; i < decoder->argument_count; i++) {
		int traits = argument_types[decoder->types[i]].traits;

		if (decoder->types[i] == ARG_OFFSET) {
			memset(decoder->types + i, ARG_HEX, SYSCALL_ARGUMENT_COUNT - i);
			decoder->argument_count = SYSCALL_ARGUMENT_COUNT;
		} else if (traits & TYPE_IS_WIDE) {
			decoder->types[i] = traits & TYPE_IS_FILLED ? ARG_OUTPUT : ARG_HEX;
		}
	}
}

static void place_file(struct syscall_shape *shape, const uint8_t *types, int index)
{
	if (types[index] == ARG_FD || types[index] == ARG_SECOND_FD)
		shape->descriptors |= 1 << index;
	if (shape->file != NO_ARGUMENT || shape->path != NO_ARGUMENT)
		return;
	if (types[index] == ARG_PATH)
		shape->path = index;
	if (types[index] == ARG_FD || types[index] == ARG_DIRECTORY)
		shape->file = index;
	if (types[index] == ARG_DIRECTORY)
		shape->path = index + 1;
}

static enum peer_source peer_source_of(enum argument_type type)
{
	if (argument_types[type].capture.kind == CAPTURE_MESSAGE)
		return PEER_IN_MESSAGE;
	return type == ARG_PEER_IN  ? PEER_GIVEN :
	       type == ARG_PEER_OUT ? PEER_RETURNED :
				      PEER_OF_SOCKET;
}

static uint8_t shape_flags_of(enum argument_type type)
{
	switch (type) {
	case ARG_MESSAGES_IN:
	case ARG_MESSAGES_OUT:
		return SHAPE_MOVES_MESSAGES;
	case ARG_ARGV:
		return SHAPE_EXECUTES;
	case ARG_MAP_FLAGS:
		return SHAPE_MAPS;
	default:
		return 0;
	}
}

static struct syscall_shape shape_of(const struct decoder *decoder, uint32_t id)
{
	struct syscall_shape shape = { .path = NO_ARGUMENT,
				       .file = NO_ARGUMENT,
				       .buffer = NO_ARGUMENT };

	for (int i = 0; i < decoder->argument_count; i++) {
		enum argument_type type = decoder->types[i];
		int traits = argument_types[type].traits;

		shape.captures[i] = argument_types[type].capture;
		if (type == ARG_ARGV && is_narrow(id))
			shape.captures[i].item_bytes = sizeof(uint32_t);
		shape.flags |= shape_flags_of(type);
		if (traits & (TYPE_IS_FILLED | TYPE_MAY_CHANGE | TYPE_IS_CONSTANT))
			shape.read_late |= 1 << i;
		if (traits & TYPE_IS_FILLED)
			shape.outputs |= 1 << i;
		if (type == ARG_BUFFER_OUT || type == ARG_STRING_OUT)
			shape.buffer = i;
		place_file(&shape, decoder->types, i);
		if (peer_source_of(type) != PEER_OF_SOCKET) {
			shape.peer_source = peer_source_of(type);
			shape.peer = i;
		}
	}
	if (shape.flags & SHAPE_EXECUTES)
		shape.read_late = 0;
	if (decoder->traits & CALL_MOVES_BYTES)
		shape.flags |= SHAPE_MOVES_BYTES;
	if (decoder->traits & CALL_ACCEPTS)
		shape.peer_source = PEER_OF_RESULT;
	return shape;
}

struct decoder decoder_of(uint32_t id, const char *name)
{
	const struct syscall_entry *entry = name ? syscall_entry_named(name) : NULL;
	struct decoder decoder = { .argument_count = SYSCALL_ARGUMENT_COUNT };

	if (entry && !(is_narrow(id) && (entry->traits & CALL_VARIES))) {
		memcpy(decoder.types, entry->types, sizeof(decoder.types));
		decoder.argument_count = syscall_argument_count(entry);
		decoder.traits = entry->traits;
	}
	if (is_narrow(id))
		keep_narrow_types(&decoder);
	decoder.shape = shape_of(&decoder, id);
	return decoder;
}

/* The kernel notes no memory of size 0. */
static bool is_empty_array(const struct capture *capture, const struct argument *argument)
{
	if (capture->kind == CAPTURE_RESULTS)
		return *argument->at && !argument->call->result;
	return capture->kind == CAPTURE_ARRAY && *argument->at && !argument->at[1];
}

/* Returns false if the type needs memory that was not captured. */
static bool find_memory(const struct type *type, struct argument *argument)
{
	const struct capture *capture = &type->capture;
	enum note_kind time = capture->times & CAPTURE_AT_ENTRY ? NOTE_AT_ENTRY : NOTE_AT_RETURN;
	uint16_t flags = 0;

	if (capture->kind <= CAPTURE_DESCRIPTOR || (type->traits & TYPE_MAY_BE_NUMBER))
		return true;
	argument->bytes = is_empty_array(capture, argument) ?
				  cursor_over(NULL, 0) :
				  call_note(argument->call,
					    capture->kind == CAPTURE_WORDS ? NOTE_WORDS : time,
					    *argument->at, &flags);
	argument->is_cut = flags & NOTE_IS_CUT;
	return !argument->bytes.failed;
}

static void write_error(struct line *line, int error)
{
	bool is_restart = error >= RESTART_FIRST_ERRNO && error <= RESTART_LAST_ERRNO;

	/* The program never sees those: the call is made again, or fails with EINTR. */
	line_add(line, is_restart ? "? " : "-1 ");
	line_add(line, errno_name(error).text);
	line_add(line, " (");
	line_add(line, is_restart	      ? "Interrupted by a signal" :
		       strerrordesc_np(error) ?:
						"Unknown error");
	line_add(line, ")");
}

/* NULL unless the result is a set of flags. */
static const struct constant_set *flags_returned(const struct decoder *decoder,
						 const struct finished_call *call)
{
	if (decoder->types[1] != ARG_FCNTL)
		return NULL;
	if ((int)call->arguments[1] == F_GETFD)
		return &descriptor_flags;
	return (int)call->arguments[1] == F_GETFL ? &open_flags : NULL;
}

static void write_flags_result(struct line *line, const struct constant_set *flags, uint64_t result)
{
	line_add_hex(line, "", result);
	line_add_constants(line, " (flags ", flags, result);
	line_add(line, ")");
}

static void write_result(struct line *line, const struct decoder *decoder,
			 const struct finished_call *call)
{
	const struct constant_set *flags = flags_returned(decoder, call);

	if (call->result < 0 && call->result >= -SYSCALL_ERRNO_MAX)
		write_error(line, (int)-call->result);
	else if (decoder->traits & CALL_RETURNS_ADDRESS)
		line_add_hex(line, "", call->result);
	else if (decoder->traits & CALL_RETURNS_MODE)
		line_add_mode(line, "", call->result);
	else if (flags && call->result)
		write_flags_result(line, flags, call->result);
	else
		line_add_signed(line, "", call->result);
	if (!call->result && (decoder->types[0] == ARG_POLL_FDS || decoder->types[1] == ARG_FD_SET))
		line_add(line, " (Timeout)");
	else if (decoder->types[0] == ARG_POLL_FDS)
		write_poll_results(line, call);
}

void decoder_write(const struct decoder *decoder, const struct finished_call *call,
		   struct line *line)
{
	line->length = 0;
	line_add(line, call->name);
	line_add(line, "(");
	for (int i = 0; i < decoder->argument_count; i++) {
		const struct type *type = &argument_types[decoder->types[i]];
		struct argument argument = { .call = call, .at = &call->arguments[i] };

		if (type->is_unused && type->is_unused(argument.at))
			continue;
		line_add(line, i ? ", " : "");
		if (type->constants)
			line_add_constants(line, "", type->constants, (uint32_t)*argument.at);
		else if (find_memory(type, &argument))
			type->write(line, &argument);
		else
			line_add_pointer(line, "", *argument.at);
	}
	line_add(line, ") = ");
	write_result(line, decoder, call);
	line->bytes[line->length] = '\0';
}
