#include "format/colours.h"

/* These are apart from each other, and from the hues of the kinds. */
static const unsigned int language_hues[] = { 206, 160, 184, 350, 298, 238, 66 };

static unsigned int hue_of_language(const char *name)
{
	unsigned int hash = 0;

	for (; *name; name++)
		hash = (2 * hash + (uint8_t)*name) % 65521;
	return language_hues[hash % ARRAY_SIZE(language_hues)];
}

struct frame_colour frame_colour(const struct report *report, const struct frame *frame)
{
	static const struct frame_colour of_kind[FRAME_KIND_COUNT] = {
		[FRAME_NATIVE] = { "native", 30, 88 },
		[FRAME_KERNEL] = { "kernel", 272, 70 },
		[FRAME_JIT] = { "JIT", 122, 48 },
		[FRAME_INTERPRETED] = { "interpreted", 206, 70 },
	};
	const char *language = report_string(report, frame->language);

	return *language ? (struct frame_colour){ language, hue_of_language(language), 70 } :
			   of_kind[frame->kind];
}
