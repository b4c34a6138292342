/*
 * Namesakes are functions of scripts that have one name and different files, such as <module> or
 * run. Between two runs their files may have moved, as from /srv/v1/a/jobs.rb to /srv/v2/a/jobs.rb.
 * So each is known by the shortest end of its path that tells it from its namesakes in its own run.
 */
#pragma once

#include "report/report.h"

struct namesakes;

struct namesakes *namesakes_new(const struct report *first, const struct report *second);
void namesakes_free(struct namesakes *namesakes);

/* The end of the frame's file's path, or "" if its name is enough. Its strings are the report's. */
const char *namesakes_tell_apart(const struct namesakes *namesakes, const struct report *report,
				 const struct frame *frame);
