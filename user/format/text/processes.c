#include "format/text/processes.h"

#include "report/view.h"

enum brevity {
	WHOLE,
	WITHOUT_SHARED_WORDS,
	WITHOUT_OPTIONS,
	WITHOUT_FOLDERS,
	BREVITY_COUNT,
};

/* The key in `words`. The program's own has the word "". */
static char *word_key(const char *cmdline, const char *word)
{
	return xasprintf("%.*s %s", (int)strcspn(cmdline, " "), cmdline, word);
}

static void count_words(struct process_names *names, const char *cmdline)
{
	CLEANUP(interner_free) struct interner seen = { 0 };
	AUTO_FREE char *copy = xasprintf(" %s", cmdline);

	for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
		size_t known = intern_count(&seen);

		if (intern(&seen, word, strlen(word)) < known)
			continue;
		AUTO_FREE char *key = word_key(cmdline, word);
		uint32_t id = intern(&names->words, key, strlen(key));

		vec_extend(&names->word_counts, id + 1);
		names->word_counts.items[id]++;
	}
}

struct process_names process_names_of(const struct report *report)
{
	struct process_names names = { 0 };
	int index = report_key_index(report, "pid");

	for (uint32_t row = 0; index >= 0 && row < report->rows.count; row++) {
		struct key cmdline = report_fact(report, row, "process", FACT_CMDLINE);

		if (cmdline.type != KEY_STRING)
			continue;
		uint32_t id = intern(&names.pids, &report_row_id(report, row)->keys[index].bits,
				     sizeof(uint64_t));

		vec_extend(&names.processes, id + 1);
		struct named_process *process = &names.processes.items[id];

		if (!process->cmdline || report_weight(report, row) > process->weight)
			*process = (struct named_process){ report_string(report, cmdline.bits),
							   report_weight(report, row) };
	}
	vec_each(&names.processes, process)
		count_words(&names, process->cmdline);
	return names;
}

void process_names_free(struct process_names *names)
{
	interner_free(&names->pids);
	vec_free(&names->processes);
	interner_free(&names->words);
	vec_free(&names->word_counts);
}

static uint32_t count_of(const struct process_names *names, const char *cmdline, const char *word)
{
	AUTO_FREE char *key = word_key(cmdline, word);
	uint32_t id = intern_find(&names->words, key, strlen(key));

	return id < names->word_counts.count ? names->word_counts.items[id] : 0;
}

static char *abridge(const struct process_names *names, const char *cmdline, enum brevity brevity)
{
	CLEANUP(interner_free) struct interner shown = { 0 };
	AUTO_FREE char *copy = xstrdup(cmdline);
	uint32_t namesakes = count_of(names, cmdline, "");
	char *rest = copy, *program = strsep(&rest, " ");
	char *text = xstrdup(path_base(program));

	for (const char *word; (word = strsep(&rest, " "));) {
		bool is_shared = namesakes > 1 && count_of(names, cmdline, word) == namesakes;
		size_t known = intern_count(&shown);

		if ((brevity >= WITHOUT_SHARED_WORDS && is_shared) ||
		    (brevity >= WITHOUT_OPTIONS && *word == '-'))
			continue;
		if (brevity >= WITHOUT_FOLDERS)
			word = path_base(word);
		if (brevity != WHOLE && intern(&shown, word, strlen(word)) < known)
			continue;
		AUTO_FREE char *before = text;

		text = xasprintf("%s %s", before, word);
	}
	return text;
}

char *process_names_get(const struct process_names *names, uint64_t pid, size_t columns)
{
	uint32_t id = intern_find(&names->pids, &pid, sizeof(pid));

	if (id >= names->processes.count)
		return xstrdup("");
	AUTO_FREE char *text = NULL;

	for (enum brevity brevity = 0; brevity < BREVITY_COUNT; brevity++) {
		free(text);
		text = abridge(names, names->processes.items[id].cmdline, brevity);
		if (strlen(text) <= columns)
			break;
	}
	return text_fit(text, columns);
}
