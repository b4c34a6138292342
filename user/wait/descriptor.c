#include "wait/descriptor.h"

#include <arpa/inet.h>
#include <limits.h>

#include "base/fs.h"
#include "base/text.h"

#define TABLE_MAX_COLUMNS 10
#define INTERNET_INODE_COLUMN 9
#define UNIX_INODE_COLUMN 6

void sockets_free(struct sockets *sockets)
{
	interner_free(&sockets->namespaces);
	interner_free(&sockets->inodes);
	string_vec_free(&sockets->texts);
}

/* From HEX:PORT, where HEX is the address as 32-bit words in our byte order. */
static struct short_text format_end(const char *text)
{
	size_t words = MIN(strcspn(text, ":") / 8, 4);
	char printed[INET6_ADDRSTRLEN] = "";
	uint32_t address[4] = { 0 };
	struct short_text end;

	for (size_t i = 0; i < words; i++) {
		AUTO_FREE char *digits = xstrndup(text + 8 * i, 8);

		address[i] = strtoul(digits, NULL, 16);
	}
	inet_ntop(words == 1 ? AF_INET : AF_INET6, address, printed, sizeof(printed));
	snprintf(end.text, sizeof(end.text), words == 1 ? "%s:%hu" : "[%s]:%hu", printed,
		 (unsigned short)strtoul(text + 8 * words + (text[8 * words] != 0), NULL, 16));
	return end;
}

static void add_socket(struct sockets *sockets, const char *inode, char *text)
{
	if (intern(&sockets->inodes, inode, strlen(inode)) == sockets->texts.count)
		vec_push(&sockets->texts, text);
	else
		free(text);
}

static void read_table(struct sockets *sockets, pid_t tid, const char *protocol)
{
	AUTO_FREE char *text = fs_read_text("/proc/%d/net/%s", tid, protocol);
	bool is_unix = streq(protocol, "unix");
	size_t inode_column = is_unix ? UNIX_INODE_COLUMN : INTERNET_INODE_COLUMN;
	char *rest = text;

	text_next_line(&rest);
	for (char *line; (line = text_next_line(&rest));) {
		char *columns[TABLE_MAX_COLUMNS], *more = NULL;
		size_t count = 0;

		while (count <= inode_column &&
		       (columns[count] = strtok_r(count ? NULL : line, " ", &more)))
			count++;
		if (count <= inode_column)
			continue;
		if (is_unix)
			add_socket(sockets, columns[inode_column],
				   *more ? xasprintf("unix %s", more) :
					   xasprintf("unix socket:[%s]", columns[inode_column]));
		else if (has_suffix(columns[2], ":0000"))
			add_socket(sockets, columns[inode_column],
				   xasprintf("%.3s %s", protocol, format_end(columns[1]).text));
		else
			add_socket(sockets, columns[inode_column],
				   xasprintf("%.3s %s -> %s", protocol, format_end(columns[1]).text,
					     format_end(columns[2]).text));
	}
}

static char *read_link(pid_t tid, const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", tid, name);
	char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof(target));

	return length > 0 ? xstrndup(target, length) : NULL;
}

static const char *find_socket(struct sockets *sockets, pid_t tid, const char *inode)
{
	static const char *const protocols[] = { "tcp", "tcp6", "udp", "udp6", "unix" };
	AUTO_FREE char *space = read_link(tid, "ns/net");
	size_t known = intern_count(&sockets->namespaces);

	if (space && intern(&sockets->namespaces, space, strlen(space)) == known)
		for (size_t i = 0; i < ARRAY_SIZE(protocols); i++)
			read_table(sockets, tid, protocols[i]);
	uint32_t id = intern_find(&sockets->inodes, inode, strcspn(inode, "]"));

	return id < sockets->texts.count ? sockets->texts.items[id] : NULL;
}

char *descriptor_describe(struct sockets *sockets, pid_t tid, int fd, const char **kind)
{
	AUTO_FREE char *name = xasprintf("fd/%d", fd);
	AUTO_FREE char *target = read_link(tid, name);
	const char *inode = target ? after_prefix(target, "socket:[") : NULL;

	*kind = target && after_prefix(target, "pipe:[") ? "pipe" : "file";
	if (!inode)
		return take(target);
	*kind = "socket";
	return xstrdup(find_socket(sockets, tid, inode) ?: target);
}
