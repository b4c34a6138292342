#include "encode/markup.h"

#include "base/text.h"

void markup_text(FILE *out, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);

	for (const char *at = safe; *at; at++) {
		/* U+FFFE and U+FFFF are valid UTF-8, but end an XML document. */
		if (after_prefix(at, "\xef\xbf\xbe") || after_prefix(at, "\xef\xbf\xbf")) {
			at += 2;
			fprintf(out, "\\xef\\xbf\\x%02x", (uint8_t)*at);
		} else if (strchr("<>&\"'", *at)) {
			fprintf(out, "&#%d;", *at);
		} else {
			putc_unlocked(*at, out);
		}
	}
}
