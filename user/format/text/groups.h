/* Rows that share a text, such as a sentence or the id of a stack. */
#pragma once

#include "report/report.h"

struct group {
	const char *key;
	u32_vec rows;
	double weight;
};

/* Zeroed, it is empty. Until they are sorted, groups are in the order of their first rows. */
struct groups {
	struct interner keys;
	VEC(struct group) all;
};

void groups_free(struct groups *groups);
void groups_add(struct groups *groups, const char *key, const struct report *report, uint32_t row);
/* Heaviest first. No row can be added afterwards. */
void groups_sort(struct groups *groups);
