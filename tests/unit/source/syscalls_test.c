#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>

#include "arch/syscall.h"
#include "base/text.h"
#include "socket_text.h"
#include "source/syscalls/decoder.h"
#include "unit.h"

typedef VEC(uint8_t) byte_vec;

static void add_note(byte_vec *notes, enum note_kind kind, uint64_t address, const void *bytes,
		     size_t size)
{
	struct note note = { address, size, kind, 0 };
	size_t start = notes->count;

	vec_extend(notes, start + sizeof(note) + (size + 7) / 8 * 8);
	memcpy(mempcpy(notes->items + start, &note, sizeof(note)), bytes, size);
}

/* Empties the notes. The text is valid until the next call. */
static const char *text_of(uint32_t table, struct finished_call call, byte_vec *notes)
{
	static struct line line;
	struct decoder decoder = decoder_of(table, call.name);

	call.notes = cursor_over(notes->items, notes->count);
	decoder_write(&decoder, &call, &line);
	vec_free(notes);
	return line.bytes;
}

#define TEXT(name, result, ...) \
	text_of(0, (struct finished_call){ name, { __VA_ARGS__ }, result, { 0 } }, &notes)

TEST(the_table_has_every_native_call_that_linux_implements)
{
	static const char never[] =
		" _sysctl afs_syscall create_module epoll_ctl_old epoll_wait_old"
		" get_kernel_syms getpmsg lookup_dcookie nfsservctl putpmsg"
		" query_module security tuxcall vserver ";
	int decoded = 0;

	for (uint32_t id = 0; id < SYSCALL_NUMBER_MASK; id++) {
		const char *name = syscall_name(id);
		AUTO_FREE char *word = xasprintf(" %s ", name ?: "_sysctl");
		const struct syscall_entry *entry = name ? syscall_entry_named(name) : NULL;

		if (!entry && !strstr(never, word))
			fail_msg("%s is missing, or out of order", name);
		if (!entry)
			continue;
		assert_in_range(syscall_argument_count(entry), 0, SYSCALL_ARGUMENT_COUNT);
		for (int i = syscall_argument_count(entry); i < SYSCALL_ARGUMENT_COUNT; i++)
			assert_int_equal(entry->types[i], ARG_HEX);
		decoded += entry->types[0] != ARG_HEX;
	}
	assert_true(decoded > 150);
	for (int type = 0; type < ARG_TYPE_COUNT; type++)
		assert_true(!argument_types[type].write != !argument_types[type].constants);
}

TEST(arguments_are_found_by_the_kernels_names)
{
	assert_int_equal(syscall_argument_index("openat", "filename"), 1);
	assert_int_equal(syscall_argument_index("openat", "mode"), 3);
	assert_int_equal(syscall_argument_index("openat", "file"), -1);
	assert_int_equal(syscall_argument_index("nothing", "fd"), -1);
	assert_int_equal(syscall_argument_index(syscall_of_tracepoint("newfstat"), "statbuf"), 1);
}

TEST(calls_show_only_the_arguments_that_count)
{
	byte_vec notes = { 0 };

	add_note(&notes, NOTE_AT_ENTRY, 64, "/etc/hosts", 10);
	assert_string_equal(TEXT("openat", 3, (uint32_t)AT_FDCWD, 64, O_RDONLY | O_CLOEXEC, 0777),
			    "openat(AT_FDCWD, \"/etc/hosts\", O_RDONLY|O_CLOEXEC) = 3");
	assert_string_equal(TEXT("openat", -EFAULT, 9, 64, O_RDWR | O_TMPFILE | 1 << 30, 0640),
			    "openat(9, 0x40, O_RDWR|O_TMPFILE|0x40000000, 0640) = -1 EFAULT (Bad "
			    "address)");
	assert_string_equal(TEXT("getpid", 7, 1, 2), "getpid() = 7");
	assert_string_equal(TEXT("futex", 0, 64, FUTEX_WAIT_BITSET, 2, 0, 8, 0xff),
			    "futex(0x40, FUTEX_WAIT_BITSET, 2, NULL, 0xff) = 0");
	assert_string_equal(TEXT("futex", 1, 64, FUTEX_WAKE, 2, 3, 8, 0xff),
			    "futex(0x40, FUTEX_WAKE, 2) = 1");
	assert_string_equal(TEXT("futex", 0, 64, FUTEX_UNLOCK_PI, 2, 3, 8, 0xff),
			    "futex(0x40, FUTEX_UNLOCK_PI) = 0");
	assert_string_equal(TEXT("fcntl", 1, 0, F_GETFD, 99),
			    "fcntl(0, F_GETFD) = 0x1 (flags FD_CLOEXEC)");
	assert_string_equal(TEXT("kcmp", 0, 1, 2, 0, 16, 17, 18),
			    "kcmp(0x1, 0x2, 0, 0x10, 0x11) = 0");
	assert_string_equal(TEXT("syscall_999", -4000, 1),
			    "syscall_999(0x1, 0, 0, 0, 0, 0) = -1 E4000 (Unknown error)");
	assert_string_equal(TEXT("pause", -514, 0),
			    "pause() = ? ERESTARTNOHAND (Interrupted by a signal)");
}

TEST(a_buffer_shows_no_more_than_the_call_filled)
{
	struct user_piece pieces[] = { { 128, 3 }, { 256, 8 } };
	byte_vec notes = { 0 };

	add_note(&notes, NOTE_AT_RETURN, 64, pieces, sizeof(pieces));
	add_note(&notes, NOTE_AT_RETURN, 128, "a\0001", 3);
	add_note(&notes, NOTE_AT_RETURN, 256, "b-stale-", 8);
	assert_string_equal(TEXT("readv", 4, 0, 64, 2),
			    "readv(0, [{iov_base=\"a\\0001\", iov_len=3}, {iov_base=\"b\", "
			    "iov_len=8}], 2) = 4");
	assert_string_equal(TEXT("read", 0, 0, 64, 9), "read(0, \"\", 9) = 0");
}

TEST(a_32_bit_call_is_decoded_only_where_its_layout_is_the_same)
{
	struct finished_call call = { .name = "pread64",
				      .arguments = { 1, 64, 2, 16, 32 },
				      .result = 2 };
	byte_vec notes = { 0 };

	add_note(&notes, NOTE_AT_RETURN, 64, "ab", 2);
	assert_string_equal(text_of(SYSCALL_IS_32_BIT, call, &notes),
			    "pread64(1, \"ab\", 2, 0x10, 0x20, 0) = 2");
	assert_int_equal(decoder_of(SYSCALL_IS_32_BIT, "fstat").shape.captures[1].kind,
			 CAPTURE_NOTHING);
	assert_int_equal(decoder_of(SYSCALL_IS_32_BIT, "mmap").shape.file, NO_ARGUMENT);
}

TEST(file_is_the_path_or_descriptor_that_a_user_would_name)
{
	static const struct {
		const char *name;
		uint8_t file, path;
	} cases[] = {
		{ "renameat", 0, 1 },		{ "symlinkat", 1, 2 },
		{ "sendfile", 1, NO_ARGUMENT }, { "epoll_ctl", 2, NO_ARGUMENT },
		{ "mmap", 4, NO_ARGUMENT },	{ "inotify_add_watch", NO_ARGUMENT, 1 },
		{ "mount", NO_ARGUMENT, 1 },	{ "futex", NO_ARGUMENT, NO_ARGUMENT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(decoder_of(0, cases[i].name).shape.file, cases[i].file);
		assert_int_equal(decoder_of(0, cases[i].name).shape.path, cases[i].path);
	}
}

TEST(any_call_with_any_notes_is_one_line_of_printable_text)
{
	for (int i = 0; i < 20000; i++) {
		struct finished_call call = { .name = syscall_name(random_below(470)) ?: "read",
					      .result = (int64_t)random_number() };
		byte_vec notes = { 0 };

		for (int argument = 0; argument < SYSCALL_ARGUMENT_COUNT; argument++) {
			uint64_t words[16];

			for (size_t word = 0; word < ARRAY_SIZE(words); word++)
				words[word] = random_below(2) ? random_below(12) : random_bits();
			call.arguments[argument] =
				random_below(4) ? random_below(12) : random_number();
			add_note(&notes, random_below(NOTE_DESCRIPTOR + 1),
				 call.arguments[argument], words, random_below(sizeof(words)));
		}
		notes.count -= random_below(2) * random_below(notes.count);
		const char *text = text_of(0, call, &notes);
		AUTO_FREE char *printable = text_printable(text);

		assert_string_equal(text, printable);
		require(after_prefix(text, call.name) && strstr(text, ") = "));
	}
}

TEST(addresses_are_spelled_as_inet_ntop_spells_them)
{
	for (int i = 0; i < 20000; i++) {
		struct sockaddr_in6 native = { .sin6_family = AF_INET6,
					       .sin6_port = random_number() };
		struct socket_address address = { .size = sizeof(native) };
		struct small_text text = { 0 };
		char host[INET6_ADDRSTRLEN];

		for (int group = 0; group < IPV6_GROUPS; group++)
			native.sin6_addr.s6_addr16[group] = random_below(2) ? 0 : random_number();
		memcpy(&address, &native, sizeof(native));
		inet_ntop(AF_INET6, &native.sin6_addr, host, sizeof(host));
		const char *mapped = strchr(host, '.') ? after_prefix(host, "::ffff:") : NULL;
		AUTO_FREE char *expected = xasprintf(mapped ? "%s:%u" : "[%s]:%u", mapped ?: host,
						     ntohs(native.sin6_port));

		require(text_put_address(&text, &address));
		/* The C library still has the abandoned form ::1.2.3.4. */
		if (mapped || !strchr(host, '.'))
			assert_string_equal(text.bytes, expected);
	}
}

TEST(an_abstract_socket_is_spelled_with_at_signs)
{
	struct socket_address address = { .family = AF_UNIX, .path = "\0a\0bstale", .size = 6 };
	struct small_text text = { 0 };

	require(text_put_address(&text, &address));
	assert_string_equal(text.bytes, "@a@b");
}
