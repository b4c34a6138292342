/* Escapes untrusted text for HTML and XML. */
#pragma once

#include "base/base.h"

/* The output suits an element or a quoted attribute. What XML cannot hold is spelled \xNN. */
void markup_text(FILE *out, const char *text);
