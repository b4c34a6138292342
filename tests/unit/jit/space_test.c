#include <sys/mman.h>

#include "jit/space.h"
#include "unit.h"

#define CODE_ADDRESS 0x10000

/* A JIT_CODE_LOAD record for one byte of code, with a name of up to six letters. */
static void append_load(int fd, const char *name)
{
	struct {
		uint32_t kind, bytes;
		uint64_t time_ns;
		uint32_t pid, tid;
		uint64_t vma, address, code_bytes, index;
		char name_and_code[8];
	} record = { 0, sizeof(record), now_ns(), .address = CODE_ADDRESS, .code_bytes = 1 };

	memcpy(record.name_and_code, name, strlen(name));
	require(write(fd, &record, sizeof(record)) == sizeof(record));
}

static const char *name_at(struct jit_space *space, uint64_t time_ns)
{
	jit_space_reach(space, time_ns);
	const struct jit_code *code = jit_space_find(space, CODE_ADDRESS, time_ns).code;

	return code ? code->name : "none";
}

TEST(a_sample_that_is_newer_than_the_last_refresh_gets_the_code_of_its_moment)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };
	struct process *process = process_new(getpid(), 0, NULL);
	struct jit_space *space = jit_space_new(process);
	int fd = process->jitdump_fd = memfd_create("jitdump", MFD_CLOEXEC);

	require(write(fd, header, sizeof(header)) == sizeof(header));
	append_load(fd, "old");
	jit_space_refresh(space, process);
	uint64_t before_ns = now_ns();

	append_load(fd, "new");
	assert_string_equal(name_at(space, now_ns()), "new");
	assert_string_equal(name_at(space, before_ns), "old");
	jit_space_unref(space);
	process_free(process);
}
