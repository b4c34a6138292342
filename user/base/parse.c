#include "base/parse.h"

#include <ctype.h>
#include <strings.h>

struct unit {
	const char *suffix;
	uint64_t scale;
};

int parse_wide(const char *text, wide_int *value)
{
	const char *digits = text + (*text == '-');
	size_t length = strspn(digits, "0123456789");

	if (!length || digits[length])
		return -EINVAL;
	if (length > 38)
		return -ERANGE;
	for (*value = 0; *digits; digits++)
		*value = *value * 10 + (*digits - '0');
	if (*text == '-')
		*value = -*value;
	return 0;
}

int parse_unsigned(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	wide_int wide;
	int error = parse_wide(text, &wide);

	if (error)
		return error;
	if (wide < min || wide > max)
		return -ERANGE;
	*value = wide;
	return 0;
}

static int parse_scaled(const char *text, const struct unit *units, uint64_t *value)
{
	wide_int digits = 0, divisor = 1;
	bool in_fraction = false;
	size_t count = 0;

	for (; isdigit((uint8_t)*text) || (*text == '.' && !in_fraction); text++) {
		if (*text == '.') {
			in_fraction = true;
			continue;
		}
		if (++count > 20)
			return -ERANGE;
		digits = digits * 10 + (*text - '0');
		divisor *= in_fraction ? 10 : 1;
	}
	for (text += *text == ' '; count && units->suffix; units++) {
		if (strcasecmp(text, units->suffix) != 0)
			continue;
		wide_int scaled = digits * units->scale / divisor;

		*value = scaled;
		return scaled > INT64_MAX ? -ERANGE : 0;
	}
	return -EINVAL;
}

int parse_duration(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {
		{ "", NS_PER_S },
		{ "ns", 1 },
		{ "us", NS_PER_US },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_S },
		{ "m", 60 * NS_PER_S },
		{ "min", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S },
		{ 0 },
	};
	int error = parse_scaled(text, units, ns);

	return !error && !*ns ? -ERANGE : error;
}

int parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "", 1 },    { "B", 1 },    { "K", KIB },   { "KB", KIB }, { "KiB", KIB },
		{ "M", MIB }, { "MB", MIB }, { "MiB", MIB }, { 0 },
	};

	return parse_scaled(text, units, bytes);
}
