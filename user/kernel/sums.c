#include "kernel/sums.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#define READ_ENTRIES 1024
#define TABLE_MAX_BYTES (4 * MIB)
#define POLL_US 100

struct sums {
	struct bpf_map *tables[2], *writers;
	size_t key_bytes, cpu_count;
	bool is_switched; /* the idle map still has to be emptied */
	uint64_t emptied_ns;
	uint8_t *keys;
	struct sum values[READ_ENTRIES];
	uint64_t writer_counts[];
};

struct sums *sums_new(struct bpf_object *object, const struct settings *settings)
{
	size_t cpu_count = MAX(libbpf_num_possible_cpus(), 1),
	       key_bytes = sizeof(struct event_key) + settings->program.key_bytes;
	struct bpf_map *tables[] = { bpf_object__find_map_by_name(object, "sums_0"),
				     bpf_object__find_map_by_name(object, "sums_1") };

	for (size_t i = 0; i < ARRAY_SIZE(tables) && tables[i]; i++) {
		bpf_map__set_key_size(tables[i], MIN(key_bytes, SUM_KEY_MAX_BYTES));
		bpf_map__set_max_entries(
			tables[i], settings->sums_in_kernel ?
					   MIN(TABLE_MAX_BYTES / key_bytes, SUM_TABLE_ENTRIES) :
					   1);
	}
	if (!tables[0] || !settings->sums_in_kernel)
		return NULL;
	struct sums *sums = xcalloc(1, sizeof(*sums) + cpu_count * sizeof(uint64_t));

	memcpy(sums->tables, tables, sizeof(tables));
	sums->writers = bpf_object__find_map_by_name(object, "sum_writers");
	sums->key_bytes = key_bytes;
	sums->cpu_count = cpu_count;
	sums->keys = xcalloc(READ_ENTRIES, key_bytes);
	return sums;
}

void sums_free(struct sums *sums)
{
	if (sums)
		free(sums->keys);
	free(sums);
}

static bool has_writers(struct sums *sums, uint32_t table)
{
	uint64_t any = 0;

	bpf_map_lookup_elem(bpf_map__fd(sums->writers), &table, sums->writer_counts);
	for (size_t cpu = 0; cpu < sums->cpu_count; cpu++)
		any |= sums->writer_counts[cpu];
	return any;
}

static void empty_table(struct sums *sums, uint32_t table, sum_visitor visit, void *context)
{
	uint32_t position = 0;

	for (int error = 0; !error;) {
		uint32_t count = READ_ENTRIES;

		error = bpf_map_lookup_and_delete_batch(bpf_map__fd(sums->tables[table]), &position,
							&position, sums->keys, sums->values, &count,
							NULL);
		for (size_t i = 0; (!error || error == -ENOENT) && i < count; i++)
			visit(context, (const void *)(sums->keys + i * sums->key_bytes),
			      &sums->values[i]);
	}
}

void sums_drain(struct sums *sums, volatile struct control *control, uint64_t timeout_ns,
		sum_visitor visit, void *context)
{
	uint64_t deadline_ns = now_ns() + timeout_ns;

	for (bool is_catching_up = true; is_catching_up; sums->is_switched = false) {
		is_catching_up = sums->is_switched;
		if (!sums->is_switched)
			__atomic_fetch_xor(&control->sums_in_use, 1, __ATOMIC_SEQ_CST);
		sums->is_switched = true;
		while (has_writers(sums, !control->sums_in_use)) {
			if (now_ns() > deadline_ns)
				return;
			usleep(POLL_US);
		}
		empty_table(sums, !control->sums_in_use, visit, context);
	}
	sums->emptied_ns = now_ns();
}

uint64_t sums_emptied_ns(const struct sums *sums)
{
	return sums->emptied_ns;
}
