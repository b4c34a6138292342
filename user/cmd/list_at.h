/* `tracer list FILE --at OFFSET`: what a report would say of places in a file. */
#pragma once

#include "elf/object.h"
#include "report/report.h"

/* A row for each offset; "-" reads them from standard input. Errors are told to the user. */
int list_at_name(struct object *object, const word_vec *offsets, struct report **report);

void list_at_write_text(const struct report *report, FILE *out);
