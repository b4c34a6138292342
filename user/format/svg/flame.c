/* The flame graph. A box is a range of sorted paths with a common prefix, so no tree is built. */
#include <math.h>

#include "encode/markup.h"
#include "format/colours.h"
#include "format/paths.h"
#include "format/svg/svg.h"
#include "format/text/comparison.h"
#include "report/view.h"

#define ROW_HEIGHT 16
#define LEAST_WIDTH 0.5
#define USUAL_MAX_DEPTH 2000

struct box {
	uint32_t label, depth;
	uint32_t first, end; /* in the order of the paths */
	double x;
	struct path_weight weight;
};

struct flame {
	const struct report *report;
	const struct comparison *comparison;
	struct paths paths;
	u32_vec order;
	VEC(struct box) boxes; /* the first is the root, and depths never fall */
	double pixels_per_weight;
};

/* By name, so that two graphs of one program look alike. */
static int compare_paths(const void *left, const void *right, void *context)
{
	const struct paths *paths = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const uint32_t *a_labels = path_labels(paths, a), *b_labels = path_labels(paths, b);

	for (size_t i = 0; i < MIN(path_depth(paths, a), path_depth(paths, b)); i++)
		if (a_labels[i] != b_labels[i])
			return strcmp(intern_bytes(&paths->labels, a_labels[i]),
				      intern_bytes(&paths->labels, b_labels[i]));
	return ORDER(path_depth(paths, b), path_depth(paths, a));
}

/* INTERN_NONE past the path's end. */
static uint32_t label_at(const struct flame *flame, uint32_t rank, uint32_t depth)
{
	uint32_t path = flame->order.items[rank];

	return depth < path_depth(&flame->paths, path) ? path_labels(&flame->paths, path)[depth] :
							 INTERN_NONE;
}

static void widen(const struct flame *flame, struct box *box)
{
	const struct path_weight *weight =
		&flame->paths.weights.items[flame->order.items[box->end++]];

	for (int side = 0; side < SIDE_COUNT; side++)
		box->weight.of[side] += weight->of[side];
}

static double width_of(const struct flame *flame, const struct box *box)
{
	return box->weight.of[SIDE_NEW] * flame->pixels_per_weight;
}

static void add_children(struct flame *flame, struct box parent)
{
	for (uint32_t rank = parent.first; rank < parent.end;) {
		struct box child = { label_at(flame, rank, parent.depth), parent.depth + 1, rank,
				     rank, .x = parent.x };

		while (child.end < parent.end &&
		       label_at(flame, child.end, parent.depth) == child.label)
			widen(flame, &child);
		if (child.label != INTERN_NONE && width_of(flame, &child) >= LEAST_WIDTH)
			vec_push(&flame->boxes, child);
		parent.x += width_of(flame, &child);
		rank = child.end;
	}
}

static void lay_out(struct flame *flame, size_t max_depth)
{
	struct box root = { .label = INTERN_NONE, .x = SVG_MARGIN };

	for (uint32_t path = 0; path < flame->paths.weights.count; path++)
		vec_push(&flame->order, path);
	if (flame->order.count)
		qsort_r(flame->order.items, flame->order.count, sizeof(uint32_t), compare_paths,
			&flame->paths);
	while (root.end < flame->order.count)
		widen(flame, &root);
	flame->pixels_per_weight = SVG_BODY_WIDTH / MAX(root.weight.of[SIDE_NEW], 1);
	vec_push(&flame->boxes, root);
	for (size_t i = 0; i < flame->boxes.count && flame->boxes.items[i].depth < max_depth; i++)
		add_children(flame, flame->boxes.items[i]);
}

/* Between two colours, which are 0xRRGGBB. */
static uint32_t blend(uint32_t from, uint32_t to, double share)
{
	uint32_t colour = 0;

	for (int shift = 0; shift < 24; shift += 8)
		colour |= (uint32_t)((from >> shift & 255) * (1 - share) +
				     (to >> shift & 255) * share)
			  << shift;
	return colour;
}

/* From HSL, with saturation and lightness between 0 and 1. */
static uint32_t rgb_of(double hue_degrees, double saturation, double lightness)
{
	static const int red_green_blue_phases[] = { 0, 8, 4 };
	double spread = saturation * MIN(lightness, 1 - lightness);
	uint32_t colour = 0;

	for (size_t i = 0; i < ARRAY_SIZE(red_green_blue_phases); i++) {
		double phase = red_green_blue_phases[i] + hue_degrees / 30;

		phase -= phase < 12 ? 0 : 12;
		double drop = MAX(MIN(MIN(phase - 3, 9 - phase), 1), -1);

		colour = colour << 8 | (uint32_t)(255 * (lightness - spread * drop));
	}
	return colour;
}

/* A name always gets the same shade of its frame's hue. */
static uint32_t colour_of_frame(const struct report *report, uint32_t frame, const char *name)
{
	uint64_t hash = 0;

	if (frame == INTERN_NONE)
		return 0xd9dbe0;
	struct frame_colour colour = frame_colour(report, report_frame(report, frame));

	for (; *name; name++)
		hash = hash_mix(hash, (uint8_t)*name);
	double shade = (double)(hash & 255) / 255;

	return rgb_of(colour.hue_degrees + 24 * (shade - 0.5), colour.saturation_percent / 100.0,
		      0.72 + 0.07 * shade);
}

static uint32_t colour_of_change(struct change change)
{
	double size = fabs(change_delta(change)) /
		      MAX(change.amounts[SIDE_BASE], change.amounts[SIDE_NEW]);

	if (change.is_noise)
		return 0xdfe1e5;
	return change_delta(change) > 0 ? blend(0xf8d5cd, 0xf07f6c, size) :
					  blend(0xd0e2f7, 0x6fa8ea, size);
}

static void write_box(FILE *out, const struct flame *flame, const struct box *box, int y)
{
	const struct report *report = flame->report;
	bool is_root = box->label == INTERN_NONE;
	const char *name = is_root ? "all" : intern_bytes(&flame->paths.labels, box->label);
	uint32_t colour = colour_of_frame(
		report, is_root ? INTERN_NONE : flame->paths.frames.items[box->label], name);
	wide_int weight = (wide_int)box->weight.of[SIDE_NEW];
	double width = width_of(flame, box);

	fprintf(out, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\"", box->x, y,
		MAX(width - LEAST_WIDTH, LEAST_WIDTH), ROW_HEIGHT - 1);
	struct change change = flame->comparison ?
				       comparison_change(flame->comparison, box->weight.of) :
				       (struct change){ 0 };

	fprintf(out, " fill=\"#%06x\"><title>",
		flame->comparison ? colour_of_change(change) : colour);
	markup_text(out, name);
	fprintf(out, " (%s, %.1f%%", format_amount(report_weight_unit(report), weight).text,
		100 * width / SVG_BODY_WIDTH);
	if (flame->comparison)
		fprintf(out, "; %s%s", change_text(change).text, change.is_noise ? ", noise" : "");
	fputs(")</title></rect>", out);
	svg_text(out, NULL, box->x + 3, y + 11, width - 5, name);
	putc('\n', out);
}

void svg_flame_graph(FILE *out, const struct report *report, const struct comparison *comparison,
		     const struct output_style *style)
{
	struct flame flame = { .report = report, .comparison = comparison };
	size_t max_depth = style->max_rows ?: USUAL_MAX_DEPTH;

	paths_build(&flame.paths, report,
		    (struct path_options){ comparison, .shows_plumbing = style->shows_plumbing });
	lay_out(&flame, max_depth);
	int depth = (int)vec_last(&flame.boxes)->depth;
	AUTO_FREE char *remark = xasprintf(
		"%s%s",
		comparison ? "Against the base, red grew, blue shrank, and grey is noise." :
			     "Callers are above their callees.",
		(size_t)depth < max_depth ? "" : " Deeper frames are left out.");

	svg_begin(out, comparison ? comparison->reports[SIDE_NEW] : report, remark,
		  (depth + 1) * ROW_HEIGHT);
	vec_each(&flame.boxes, box)
		write_box(out, &flame, box, SVG_BODY_TOP + (int)box->depth * ROW_HEIGHT);
	paths_free(&flame.paths);
	vec_free(&flame.order);
	vec_free(&flame.boxes);
}
