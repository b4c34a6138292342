#include "agent/job_options.h"

char *job_option_key(const struct source_option *option)
{
	char *key = xstrdup(option->name);

	for (char *hyphen = key; (hyphen = strchr(hyphen, '-'));)
		*hyphen = '_';
	return key;
}

int job_choice_read(struct document *document, const cJSON *item, const char *(*name)(size_t index),
		    int otherwise)
{
	word_vec names = { 0 };

	do
		vec_push(&names, name(names.count));
	while (*vec_last(&names));
	int index = document_choice(document, item, names.items, otherwise);

	vec_free(&names);
	return index;
}

static void read_words(struct document *document, const cJSON *list, string_vec *words)
{
	if (!list)
		return;
	document_each(list, item) {
		const char *word = document_string(document, item, NULL);

		if (word)
			vec_push(words, xstrdup(word));
	}
}

static void read_option(struct document *document, const cJSON *item,
			const struct source_option *option, void *member)
{
	switch (option->type) {
	case OPTION_FLAG:
		*(bool *)member = document_flag(document, item, option->usual);
		break;
	case OPTION_CHOICE:
		*(unsigned int *)member = job_choice_read(document, item, option->choice, 0);
		break;
	case OPTION_WORDS:
		read_words(document, item, member);
		break;
	case OPTION_DURATION:
		*(uint64_t *)member =
			document_duration(document, item, option->min, option->max, option->usual);
		break;
	default:
		*(uint64_t *)member =
			document_number(document, item, option->min, option->max, option->usual);
	}
}

void job_options_read(struct document *document, const cJSON *job, struct source_setup *setup)
{
	each_source_option(setup->type->options, option) {
		AUTO_FREE char *key = job_option_key(option);
		const cJSON *item = document_member(job, key);

		if (option->required_example && (!item || (cJSON_IsArray(item) && !item->child)))
			document_fail(document, job, "say what to trace, as in \"%s\": [\"%s\"]",
				      key, option->required_example);
		read_option(document, item, option, source_option_member(option, setup->options));
	}
}
