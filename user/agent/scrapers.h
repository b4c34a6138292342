/*
 * Prometheus computes an increase from two scrapes of a series, so it never counts what a series
 * had when it first appeared. For crashes that is often all. A new series is therefore shown to
 * scrapers as zero until each of them has seen it.
 *
 * A scraper that saw a series go back to zero would take that for a reset, and count it twice. So
 * all scrapers are shown the same, and a series that was once shown in full stays so.
 */
#pragma once

#include "base/vec.h"

struct scraper {
	uint64_t identity;
	uint64_t scraped_ns;
	uint64_t patience_ns; /* if it has not come back within this time, it is taken to be gone */
};

/* Zeroed, there has been no scrape. */
struct scrapers {
	VEC(struct scraper) all;
	uint64_t known_ns; /* every scraper has seen the series that were born until then */
};

void scrapers_free(struct scrapers *scrapers);
/* Records a scrape. The series that were born after the result must be shown as zero. */
uint64_t scrapers_visit(struct scrapers *scrapers, uint64_t identity, uint64_t now);
