#include "dwarf/model.h"

#include "unit.h"

const char *const model_folders[3] = { "/build", "src", "/usr/include/" };
const struct model_file model_files[MODEL_FILE_COUNT] = {
	{ "main.c", 0, "/build/main.c" },
	{ "./parse.c", 1, "/build/src/parse.c" },
	{ "sys/stat.h", 2, "/usr/include/sys/stat.h" },
	{ "/opt/absolute.h", 1, "/opt/absolute.h" },
};

/* Takes a random piece off the front of a span, often after a gap. It is empty if none is left. */
static struct span cut_piece(struct span *rest, uint64_t max_bytes)
{
	uint64_t start = rest->start + random_below(2) * random_below(8);
	uint64_t end = start + 1 + random_below(max_bytes);

	rest->start = MIN(end, rest->end);
	return start < rest->end ? (struct span){ start, rest->start } : (struct span){ 0 };
}

/* Fills hot with functions or calls. Some also get a second piece: of cold, or else of hot. */
static void add_functions(struct model_unit *unit, int caller, struct span hot, struct span *cold)
{
	uint64_t max_bytes = (hot.end - hot.start) / (cold ? 4 : 1) + 1;

	for (struct span first; (first = cut_piece(&hot, max_bytes)).end;) {
		struct model_function function = { .spans = { first },
						   .caller = caller,
						   .call_file = 1 + random_below(MODEL_FILE_COUNT),
						   .call_line = 1 + random_below(60000) };
		int index = (int)unit->functions.count;

		if (!random_below(3))
			function.spans[1] = cut_piece(cold ?: &hot, max_bytes);
		snprintf(function.name, sizeof(function.name), "f%x_%d",
			 (unsigned int)first.start & 0xffff, index & 0xfff);
		if (random_below(2))
			snprintf(function.symbol, sizeof(function.symbol), "_Z%s", function.name);
		vec_push(&unit->functions, function);
		if (first.end - first.start > 12 && random_below(4))
			add_functions(unit, index,
				      function.spans[random_below(2) && function.spans[1].end],
				      NULL);
	}
}

/* Steps are mostly small, as special opcodes have them, but some are of no length or very long. */
static void add_rows(struct model_unit *unit, int region)
{
	struct model_row row = { unit->regions[region].start, 1, 1000 };

	while (row.address < unit->regions[region].end) {
		vec_push(&unit->rows[region], row);
		row.address += random_below(random_below(30) ? 8 : 70);
		row.line = random_below(10) ? MAX(row.line, 9) + random_below(17) - 8 :
					      1 + random_below(100000);
		row.file = random_below(6) ? row.file : 1 + random_below(MODEL_FILE_COUNT);
	}
}

struct model model_random(void)
{
	struct model model = { 0 };

	for (int i = 0; i < MODEL_UNIT_COUNT; i++) {
		struct model_unit *unit = &model.units[i];

		/* All cold regions come first, as .text.unlikely does. */
		for (int region = 0; region < 2; region++) {
			uint64_t slot = region ? MODEL_UNIT_COUNT - 1 - i : MODEL_UNIT_COUNT + i;
			uint64_t start = MODEL_START + 2 * slot * MODEL_REGION_BYTES;

			unit->regions[region] = (struct span){ start, start + MODEL_REGION_BYTES };
			add_rows(unit, region);
		}
		struct span cold = unit->regions[1];

		add_functions(unit, MODEL_NO_CALLER, unit->regions[0], &cold);
	}
	return model;
}

void model_free(struct model *model)
{
	for (int i = 0; i < MODEL_UNIT_COUNT; i++) {
		vec_free(&model->units[i].functions);
		vec_free(&model->units[i].rows[0]);
		vec_free(&model->units[i].rows[1]);
	}
}

static bool covers(struct span span, uint64_t address)
{
	return address >= span.start && address < span.end;
}

static void print_frames(const struct model_unit *unit, int region, uint64_t address, FILE *out)
{
	struct model_row place = { .file = 1 };
	int index = MODEL_NO_CALLER;

	vec_each(&unit->rows[region], row)
		if (row->address <= address)
			place = *row;
	vec_each(&unit->functions, function)
		if (covers(function->spans[0], address) || covers(function->spans[1], address))
			index = (int)(function - unit->functions.items);
	if (index == MODEL_NO_CALLER)
		fprintf(out, "? %s:%u;", model_files[place.file - 1].path, place.line);
	while (index != MODEL_NO_CALLER) {
		const struct model_function *function = &unit->functions.items[index];

		fprintf(out, "%s %s:%u;", *function->symbol ? function->symbol : function->name,
			model_files[place.file - 1].path, place.line);
		place = (struct model_row){ 0, function->call_file, function->call_line };
		index = function->caller;
	}
}

void model_print_frames(const struct model *model, uint64_t address, FILE *out)
{
	for (int i = 0; i < MODEL_UNIT_COUNT; i++)
		for (int region = 0; region < 2; region++)
			if (covers(model->units[i].regions[region], address))
				print_frames(&model->units[i], region, address, out);
}
