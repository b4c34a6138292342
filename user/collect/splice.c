/*
 * Each time that C calls into an interpreter, the native stack gains one frame of the interpreter's
 * loop. That frame then runs any number of script frames, which we call its run. A reader marks the
 * outermost frame of each run as SCRIPT_ENTERED. Splicing puts each run just inside its own loop.
 * Here a script calls a sort in C, which calls back into the script:
 *
 *	native, from the innermost	script			spliced
 *	memcmp				compare (entered)	memcmp
 *	loop				main			compare
 *	sort				<module> (entered)	loop
 *	loop							sort
 *	start							main
 *								<module>
 *								loop
 *								start
 *
 * Where an interpreter keeps a mark of each entry on the native stack, the reader sends its
 * address (SCRIPT_ON_STACK), and the run belongs to the native frame around that address. The other
 * interpreters leave no such evidence, so their runs and loops are paired from the innermost on,
 * which also works if the native stack is cut. Either way, a loop that is left without a run means
 * that script frames are missing. Only the innermost is excused, since it may be just starting or
 * ending.
 */
#include "collect/splice.h"

struct splicer {
	const struct runtime_file *file;
	const struct runtime_stack *stack;
	const bool *is_loop;
	size_t at; /* the native frames before this one belong to earlier runs */
};

/* The next loop; or, if there is none, the outermost place that the interpreter can have run at. */
static size_t next_loop(const struct splicer *splicer)
{
	const unwound_vec *native = splicer->stack->native;
	size_t last_own = native->count;

	for (size_t i = splicer->at; i < native->count; i++) {
		if (splicer->is_loop[i])
			return i;
		if (splicer->stack->is_native_whole &&
		    runtime_file_holds(splicer->file, &native->items[i]))
			last_own = i;
	}
	return last_own;
}

static size_t frame_around(const struct splicer *splicer, uint64_t address)
{
	const unwound_vec *native = splicer->stack->native;

	for (size_t i = splicer->at; i + 1 < native->count; i++)
		if (native->items[i].sp <= address && address < native->items[i + 1].sp)
			return i;
	return next_loop(splicer);
}

/*
 * A script frame for a C function goes just outside that function's native frame, or outside the
 * frame of whatever it has tail-called.
 */
static size_t place_native_method(struct splicer *splicer, uint64_t address, size_t loop)
{
	const struct unwound_frame *native = splicer->stack->native->items;
	bool is_own =
		object_segment_at(splicer->file->object, address - splicer->stack->process->bias);

	for (size_t i = splicer->at; i < loop; i++)
		if (native[i].address - native[i].elf_vaddr + native[i].function_vaddr == address)
			return splicer->at = i + 1;
	for (size_t i = splicer->at + 1; is_own && i < loop; i++)
		if (runtime_file_holds(splicer->file, &native[i - 1]) &&
		    !runtime_file_holds(splicer->file, &native[i]))
			return splicer->at = i;
	return loop;
}

/* How many more loops than runs there are. A loop and its run do not begin or end at one instant,
 * so the innermost of either may lack the other. */
static long count_surplus(const struct runtime_stack *stack, const bool *is_loop)
{
	long surplus = 0;

	for (size_t i = 0; i < stack->count; i++) {
		if (stack->frames[i].flags & SCRIPT_ON_STACK)
			return 0;
		surplus -= stack->frames[i].flags & SCRIPT_ENTERED;
	}
	for (size_t i = 0; i < stack->native->count; i++)
		surplus += is_loop[i];
	return stack->is_native_whole ? surplus : 0;
}

static bool has_loop_without_run(const struct runtime_stack *stack, const bool *is_loop,
				 const uint32_t *depths)
{
	bool is_innermost = true;

	for (size_t i = 0, next = 0; i < stack->native->count; i++) {
		while (next < stack->count && depths[next] < i)
			next++;
		if (is_loop[i] && !is_innermost && (next == stack->count || depths[next] != i))
			return true;
		is_innermost &= !is_loop[i];
	}
	return false;
}

bool splice_frames(const struct runtime_stack *stack, const bool *is_loop, uint32_t *depths)
{
	struct splicer splicer = { stack->process->file, stack, is_loop, 0 };
	long surplus = count_surplus(stack, is_loop);

	if (surplus == 1)
		splicer.at = next_loop(&splicer) + 1;
	for (size_t first = 0, last = 0; first < stack->count; first = ++last) {
		while (last + 1 < stack->count && !(stack->frames[last].flags & SCRIPT_ENTERED))
			last++;
		const struct script_frame *entry = &stack->frames[last];
		bool has_loop = first || surplus != -1;
		size_t loop = entry->flags & SCRIPT_ON_STACK ?
				      frame_around(&splicer, entry->address) :
				      next_loop(&splicer);

		for (size_t i = first; i <= last; i++)
			depths[i] = stack->frames[i].flags & SCRIPT_IS_NATIVE ?
					    place_native_method(&splicer, stack->frames[i].address,
								loop) :
				    has_loop ? loop :
					       splicer.at;
		if (has_loop)
			splicer.at = loop + (loop < stack->native->count &&
					     (is_loop[loop] || (entry->flags & SCRIPT_ON_STACK)));
	}
	for (size_t i = stack->count; i-- > 1;)
		depths[i - 1] = MIN(depths[i - 1], depths[i]);
	return !has_loop_without_run(stack, is_loop, depths);
}
