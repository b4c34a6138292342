#include "sym/place.h"

void place_hold(const struct place *place)
{
	if (place->kind == PLACE_FILE)
		object_ref(place->object);
	if (place->kind != PLACE_JIT)
		return;
	jit_space_ref(place->jit);
	jit_code_hold(place->code);
}

void place_release(const struct place *place)
{
	if (place->kind == PLACE_FILE)
		object_unref(place->object);
	if (place->kind != PLACE_JIT)
		return;
	jit_code_release(place->code);
	jit_space_unref(place->jit);
}

struct place place_of(const struct unwound_frame *frame, const struct process *process,
		      uint64_t time_ns)
{
	const struct mapping *mapping = frame->mapping;

	if (!mapping)
		return (struct place){ .kind = PLACE_UNKNOWN,
				       .name = "[unmapped]",
				       .address = frame->address };
	if (mapping->kind == MAPPING_FILE)
		return (struct place){ .kind = PLACE_FILE,
				       .object = mapping->object,
				       .address = frame->elf_vaddr,
				       .function_vaddr = frame->function_vaddr };
	if (mapping->kind == MAPPING_LOST_FILE)
		return (struct place){ .kind = PLACE_UNKNOWN,
				       .name = mapping->lost_path,
				       .address = frame->address - mapping->start +
						  mapping->file_offset };
	struct jit_spot spot = jit_space_find(process->jit, frame->address, time_ns);

	return (struct place){ .kind = PLACE_JIT,
			       .jit = process->jit,
			       .code = spot.code,
			       .address = spot.code ? spot.offset : frame->address };
}
