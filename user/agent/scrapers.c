#include "agent/scrapers.h"

#define SCRAPERS_MAX_COUNT 16
/* For a scraper whose interval is not known yet. Prometheus's default is a minute. */
#define PATIENCE_FIRST_NS (90 * NS_PER_S)
#define PATIENCE_MIN_NS (10 * NS_PER_S)
/* After this long Prometheus takes a series to be stale. */
#define PATIENCE_MAX_NS (300 * NS_PER_S)

void scrapers_free(struct scrapers *scrapers)
{
	vec_free(&scrapers->all);
}

uint64_t scrapers_visit(struct scrapers *scrapers, uint64_t identity, uint64_t now)
{
	struct scraper visitor = { identity, now, PATIENCE_FIRST_NS };
	uint64_t seen_by_all_ns = UINT64_MAX, latest_ns = 0;

	for (size_t i = scrapers->all.count; i--;) {
		struct scraper scraper = scrapers->all.items[i];
		uint64_t absence_ns = now - scraper.scraped_ns;
		bool is_visitor = scraper.identity == identity;

		latest_ns = MAX(latest_ns, scraper.scraped_ns);
		if (is_visitor)
			visitor.patience_ns =
				MIN(MAX(absence_ns * 5 / 2, PATIENCE_MIN_NS), PATIENCE_MAX_NS);
		if (is_visitor || absence_ns <= scraper.patience_ns)
			seen_by_all_ns = MIN(seen_by_all_ns, scraper.scraped_ns);
		if (is_visitor || absence_ns > scraper.patience_ns)
			vec_remove(&scrapers->all, i);
	}
	if (scrapers->all.count == SCRAPERS_MAX_COUNT)
		vec_remove(&scrapers->all, 0);
	vec_push(&scrapers->all, visitor);
	/* If all are gone, the visitor may be one of them at a new address. */
	scrapers->known_ns = MAX(scrapers->known_ns, MIN(seen_by_all_ns, latest_ns));
	return scrapers->known_ns;
}
