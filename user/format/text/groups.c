#include "format/text/groups.h"

#include "report/view.h"

void groups_free(struct groups *groups)
{
	vec_each(&groups->all, group)
		vec_free(&group->rows);
	vec_free(&groups->all);
	interner_free(&groups->keys);
}

void groups_add(struct groups *groups, const char *key, const struct report *report, uint32_t row)
{
	uint32_t id = intern(&groups->keys, key, strlen(key));

	vec_extend(&groups->all, id + 1);
	struct group *group = &groups->all.items[id];

	group->key = intern_bytes(&groups->keys, id);
	group->weight += report_weight(report, row);
	vec_push(&group->rows, row);
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return ORDER(b->weight, a->weight) ?: ORDER(a->rows.items[0], b->rows.items[0]);
}

void groups_sort(struct groups *groups)
{
	vec_sort(&groups->all, compare_groups);
}
