/* One program holds all targets. --target=NAME picks one, and libFuzzer passes over such flags. */
#include <fcntl.h>

#include "base/text.h"
#include "base/vec.h"
#include "fuzz.h"

struct named_target {
	const char *name;
	fuzz_target *run;
};

static VEC(struct named_target) targets;
static fuzz_target *chosen;
static bool checks_seeds;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

void fuzz_register(const char *name, fuzz_target *target)
{
	vec_push(&targets, { name, target });
}

char *fuzz_text(const uint8_t *bytes, size_t size)
{
	return memcpy(xcalloc(size + 1, 1), bytes, size);
}

void fuzz_touch(const char *text)
{
	volatile size_t length = text ? strlen(text) : 0;

	(void)length;
}

void fuzz_save(const char *name, const uint8_t *bytes, size_t size)
{
	AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	require(fd >= 0 && write(fd, bytes, size) == (ssize_t)size && !ftruncate(fd, size));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	text_init();
	for (char **word = *argv; *word; word++) {
		checks_seeds |= streq(*word, "--seeds");
		vec_each(&targets, target)
			if (streq(after_prefix(*word, "--target=") ?: "", target->name))
				chosen = target->run;
	}
	if (chosen)
		return 0;
	vec_each(&targets, target)
		puts(target->name);
	exit(*argc > 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	bool is_understood = chosen(bytes, size);

	require(is_understood || !checks_seeds);
	return 0;
}
