#include "runtime/java/names.h"

#include <ctype.h>

/* The JDK numbers these classes in the order in which a run happens to need them. */
static const char *const numbered_stems[] = {
	"$$Lambda$",
	"$Proxy",
	"GeneratedMethodAccessor",
	"GeneratedConstructorAccessor",
	"GeneratedSerializationConstructorAccessor",
};

/* No part of a declared name starts with a digit, so "Foo+0x7f00" and "Foo/1234" are generated. */
static void drop_address(char *name)
{
	char *plus = strrchr(name, '+'), *slash = strrchr(name, '/');

	if (plus && after_prefix(plus, "+0x"))
		*plus = 0;
	else if (slash && isdigit((unsigned char)slash[1]))
		*slash = 0;
}

static void drop_serial_number(char *name)
{
	char *end = name + strlen(name);

	while (end > name && isdigit((unsigned char)end[-1]))
		end--;
	for (size_t i = 0; i < ARRAY_SIZE(numbered_stems); i++) {
		size_t length = strlen(numbered_stems[i]);

		if ((size_t)(end - name) >= length &&
		    memcmp(end - length, numbered_stems[i], length) == 0) {
			end[end[-1] == '$' ? -1 : 0] = 0;
			return;
		}
	}
}

/* Proxy classes live in packages named jdk.proxy1, jdk.proxy2 and so on. */
static void drop_proxy_package_number(char *name)
{
	const char *number = after_prefix(name, "jdk/proxy");

	if (number) {
		const char *rest = number + strspn(number, "0123456789");

		memmove(name + (number - name), rest, strlen(rest) + 1);
	}
}

/* Class files store a character beyond U+FFFF as two surrogates of three bytes each. */
static void join_surrogates(char *text)
{
	const unsigned char *in = (unsigned char *)text;

	while (*in) {
		if (in[0] != 0xed || (in[1] & 0xf0) != 0xa0 || !in[2] || in[3] != 0xed ||
		    (in[4] & 0xf0) != 0xb0 || !in[5]) {
			*text++ = (char)*in++;
			continue;
		}
		uint32_t code_point = 0x10000 + ((in[1] & 15) << 16 | (in[2] & 63) << 10 |
						 (in[4] & 15) << 6 | (in[5] & 63));

		*text++ = (char)(0xf0 | code_point >> 18);
		for (int shift = 12; shift >= 0; shift -= 6)
			*text++ = (char)(0x80 | (code_point >> shift & 63));
		in += 6;
	}
	*text = 0;
}

char *java_class_name(const char *internal_name)
{
	char *name = xstrdup(internal_name);

	drop_address(name);
	drop_serial_number(name);
	drop_proxy_package_number(name);
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	join_surrogates(name);
	return name;
}

char *java_method_name(const char *internal_class_name, const char *method)
{
	AUTO_FREE char *class_name = java_class_name(internal_class_name);
	char *name = xasprintf("%s.%s", class_name, method);

	join_surrogates(name);
	return name;
}

/* A Java string may hold lone surrogates, which iconv() would refuse. */
char *java_text(struct cursor characters, size_t character_bytes)
{
	char *text = xcalloc(3 * cursor_left(&characters) + 1, 1), *out = text;

	for (uint32_t unit; (unit = cursor_unsigned(&characters, character_bytes));) {
		int more = (unit >= 0x80) + (unit >= 0x800);

		*out++ = (char)((more == 2 ? 0xe0 : more ? 0xc0 : 0) | unit >> 6 * more);
		while (more--)
			*out++ = (char)(0x80 | (unit >> 6 * more & 63));
	}
	join_surrogates(text);
	return text;
}
