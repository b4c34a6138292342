#include "format/format.h"

#include <strings.h>

#include "base/log.h"

/* Those that are only read come last. */
static const struct output_format *const formats[] = {
	&output_text,	   &output_json,  &output_html, &output_svg,	  &output_folded,
	&output_recording, &output_pprof, &output_otlp, &output_perfetto, &format_perf_script,
};

const struct output_format *format_recognise(struct cursor head)
{
	const struct output_format *surest = NULL;
	enum recognition best = RECOGNISED_NOT;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		enum recognition found =
			formats[i]->recognise ? formats[i]->recognise(head) : RECOGNISED_NOT;

		if (found > best) {
			best = found;
			surest = formats[i];
		}
	}
	return surest;
}

const char *output_format_name(size_t index)
{
	return index < ARRAY_SIZE(formats) && formats[index]->extension ? formats[index]->name :
									  NULL;
}

static char *list_formats(bool by_extension)
{
	char *list = xstrdup("");

	for (size_t i = 0; output_format_name(i); i++) {
		AUTO_FREE char *before = list;

		list = xasprintf("%s%s%s", before, i ? ", " : "",
				 by_extension ? formats[i]->extension : formats[i]->name);
	}
	return list;
}

const struct output_format *output_format_named(const char *name)
{
	for (size_t i = 0; output_format_name(i); i++)
		if (strcasecmp(formats[i]->name, name) == 0)
			return formats[i];
	AUTO_FREE char *known = list_formats(false);

	log_info("unknown format %s; use one of %s", name, known);
	return NULL;
}

static bool has_extension(const char *path, const char *extension)
{
	return extension && strlen(path) >= strlen(extension) &&
	       strcasecmp(path + strlen(path) - strlen(extension), extension) == 0;
}

const struct output_format *output_format_of_path(const char *path)
{
	for (size_t i = 0; output_format_name(i); i++)
		if (has_extension(path, formats[i]->extension) ||
		    has_extension(path, formats[i]->other_extension))
			return formats[i];
	AUTO_FREE char *known = list_formats(true);

	log_info("cannot tell the format of %s; end the name with one of %s", path, known);
	return NULL;
}
