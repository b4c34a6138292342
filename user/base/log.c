#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>

#include "base/text.h"

static bool is_verbose;
static atomic_bool status_shown;

void log_set_verbose(bool verbose)
{
	is_verbose = verbose;
}

bool log_is_verbose(void)
{
	return is_verbose;
}

void log_status_clear(void)
{
	if (atomic_exchange(&status_shown, false))
		fputs("\r\033[K", stderr);
}

void log_info(const char *format, ...)
{
	char message[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	AUTO_FREE char *safe = text_printable(message);

	log_status_clear();
	fprintf(stderr, "tracer: %s\n", safe);
}

void log_caret(const char *source, size_t offset)
{
	size_t start = offset;

	while (start > 0 && source[start - 1] != '\n')
		start--;
	AUTO_FREE char *line = xstrndup(source + start, strcspn(source + start, "\n"));

	for (char *tab = line; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	AUTO_FREE char *before = xstrndup(line, offset - start);
	AUTO_FREE char *safe_line = text_printable(line);
	AUTO_FREE char *safe_before = text_printable(before);

	fprintf(stderr, "  %s\n  %*s^\n", safe_line, (int)text_columns(safe_before), "");
}

void log_status(const char *format, ...)
{
	char message[128];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	fprintf(stderr, "\r%.*s\033[K", (int)terminal_columns(STDERR_FILENO, 80) - 1, message);
	status_shown = true;
}
