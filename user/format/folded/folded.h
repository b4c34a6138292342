/* The reader of folded stacks, for the format's table entry. */
#pragma once

#include "format/format.h"

enum recognition folded_recognise(struct cursor head);
char *folded_read(struct file_input *input, const char *sample_type, struct report **report);
