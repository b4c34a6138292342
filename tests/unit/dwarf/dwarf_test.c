#include "dwarf/dwarf.h"

#include "dwarf/writer.h"
#include "unit.h"

#define TEXT_BYTES 4096

static const struct dialect dialects[] = {
	{ 4, 4, false }, { 4, 8, false }, { 5, 4, false },
	{ 5, 8, false }, { 5, 4, true },  { 5, 8, true },
};

/* A random program, its ELF file, and the reader of that. */
struct program {
	struct model model;
	byte_vec file;
	size_t sections_bytes;
	struct object *object;
	struct dwarf *dwarf;
};

static void program_reopen(struct program *program)
{
	uint8_t *copy = xrealloc(NULL, program->file.count);

	dwarf_close(program->dwarf);
	object_unref(program->object);
	memcpy(copy, program->file.items, program->file.count);
	require(!object_from_image(copy, program->file.count, "made-up", &program->object));
	program->dwarf = dwarf_open(program->object, program->object, NULL);
	require(program->dwarf);
}

static struct program program_new(struct dialect dialect)
{
	struct program program = { .model = model_random() };

	program.file = write_elf_with_dwarf(&program.model, dialect, &program.sections_bytes);
	program_reopen(&program);
	return program;
}

static void program_free(struct program *program)
{
	dwarf_close(program->dwarf);
	object_unref(program->object);
	vec_free(&program->file);
	model_free(&program->model);
}

/* Puts what was read and what is true side by side, each as one string. */
static void look_up(struct program *program, uint64_t address, char *read, char *truth)
{
	AUTO_FCLOSE FILE *read_out = fmemopen(read, TEXT_BYTES, "w");
	AUTO_FCLOSE FILE *truth_out = fmemopen(truth, TEXT_BYTES, "w");
	source_frame_vec frames = { 0 };

	require(read_out && truth_out);
	fprintf(read_out, "%#lx: ", address);
	fprintf(truth_out, "%#lx: ", address);
	dwarf_frames_at(program->dwarf, address, &frames);
	assert_true(frames.count <= INLINED_MAX_DEPTH + 1);
	vec_each(&frames, frame)
		fprintf(read_out, "%s %s:%u;", frame->symbol ?: "?", frame->file ?: "?",
			frame->line);
	vec_free(&frames);
	model_print_frames(&program->model, address, truth_out);
}

TEST(dwarf_gives_the_lines_and_inlined_calls_of_every_address)
{
	char read[TEXT_BYTES], truth[TEXT_BYTES];
	size_t deep_count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++) {
		CLEANUP(program_free) struct program program = program_new(dialects[i]);

		/*
		 * A stride that shares no factor with the size visits all addresses, out of order.
		 */
		for (uint64_t step = 0; step < MODEL_END; step++) {
			size_t depth = 0;

			look_up(&program, step * 7919 % MODEL_END, read, truth);
			assert_string_equal(read, truth);
			for (const char *at = read; (at = strchr(at, ';')); at++)
				depth++;
			deep_count += depth >= 4;
		}
		assert_false(dwarf_lacks_parts(program.dwarf));
	}
	assert_true(deep_count > 1000);
}

TEST(dwarf_knows_which_functions_were_inlined)
{
	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++) {
		CLEANUP(program_free) struct program program = program_new(dialects[i]);

		vec_each(&program.model.units[1].functions, function) {
			AUTO_FREE char *scoped = xasprintf("shop::%s", function->name);

			assert_int_equal(dwarf_has_inlined(program.dwarf, random_below(2) ?
										  scoped :
										  function->name),
					 function->caller != MODEL_NO_CALLER);
		}
		assert_false(dwarf_has_inlined(program.dwarf, "absent"));
	}
}

/* Any answer will do for the damaged part. ASan and UBSan judge how it was reached. */
TEST(damaged_dwarf_is_survived_and_mostly_spoils_only_its_own_unit)
{
	char read[TEXT_BYTES], truth[TEXT_BYTES];
	size_t right_count = 0, wrong_count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++) {
		CLEANUP(program_free) struct program program = program_new(dialects[i]);
		CLEANUP(byte_vec_free) byte_vec intact = { 0 };

		bytes_put(&intact, program.file.items, program.file.count);
		for (int round = 0; round < 100; round++) {
			memcpy(program.file.items, intact.items, intact.count);
			random_damage(program.file.items + sizeof(Elf64_Ehdr),
				      program.sections_bytes);
			program_reopen(&program);
			dwarf_has_inlined(program.dwarf, "absent");
			for (int tries = 0; tries < 40; tries++) {
				struct span region = program.model.units[tries % MODEL_UNIT_COUNT]
							     .regions[random_below(2)];

				look_up(&program, region.start + random_below(MODEL_REGION_BYTES),
					read, truth);
				++*(streq(read, truth) ? &right_count : &wrong_count);
			}
		}
	}
	assert_true(wrong_count > 0 && right_count > 2 * wrong_count);
}

TEST(dwarf_that_is_cut_short_gives_no_wrong_function)
{
	char read[TEXT_BYTES], truth[TEXT_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(dialects); i++) {
		CLEANUP(program_free) struct program program = program_new(dialects[i]);
		const Elf64_Ehdr *header = (const Elf64_Ehdr *)program.file.items;
		Elf64_Shdr *info = (Elf64_Shdr *)(program.file.items + header->e_shoff) + 1;

		/* The last unit loses its end. */
		info->sh_size -= 1 + random_below(100);
		program_reopen(&program);
		for (int unit = 0; unit < MODEL_UNIT_COUNT; unit++) {
			uint64_t address = program.model.units[unit].regions[0].start + 100;

			look_up(&program, address, read, truth);
			if (unit < MODEL_UNIT_COUNT - 1)
				assert_string_equal(read, truth);
			else
				assert_null(strchr(read, ';'));
		}
	}
}
