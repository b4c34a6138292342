#include "uprobe/trap_cost.h"

#include <link.h>

#include "arch/architecture.h"
#include "uprobe/uprobe_link.h"

#define SAMPLE_ROUNDS 5
#define SAMPLE_HITS 40

/* The first object that it is called for is the program. */
static int note_load_bias(struct dl_phdr_info *info, size_t size, void *bias)
{
	*(uint64_t *)bias = info->dlpi_addr;
	return 1;
}

static uint64_t time_sample(void (*sample)(void))
{
	uint64_t least_ns = UINT64_MAX;

	for (int round = 0; round < SAMPLE_ROUNDS; round++) {
		uint64_t start_ns = now_ns();

		for (int i = 0; i < SAMPLE_HITS; i++)
			sample();
		least_ns = MIN(least_ns, now_ns() - start_ns);
	}
	return MAX(least_ns / SAMPLE_HITS, 1);
}

/* A return probe goes on the emulated sample alone. */
static int probe_samples(bool uses_multi, enum uprobe_kind kind, fd_vec *links)
{
	void (*const samples[])(void) = { arch.emulated_sample, arch.stepped_sample };
	CLEANUP(object_unref_at) struct object *self = NULL;
	AUTO_CLOSE int program_fd = uprobe_load_empty_program(uses_multi);
	struct uprobe probes[ARRAY_SIZE(samples)] = { 0 };
	uint64_t bias = 0;
	int error = program_fd < 0 ? program_fd : object_open("/proc/self/exe", &self);

	dl_iterate_phdr(note_load_bias, &bias);
	for (size_t i = 0; i < ARRAY_SIZE(samples) && !error; i++)
		error = object_file_offset(self, (uintptr_t)samples[i] - bias,
					   &probes[i].file_offset);
	struct uprobe_request request = { program_fd, kind, uses_multi, self, getpid() };

	return error ?:
		       uprobe_attach(&request, probes,
				     kind == UPROBE_RETURN ? 1 : ARRAY_SIZE(probes), links);
}

int trap_cost_measure(bool uses_multi, fd_vec *links, struct trap_costs *costs)
{
	int error = probe_samples(uses_multi, UPROBE_PLAIN, links);

	if (error)
		return error;
	costs->stepped_ns = time_sample(arch.stepped_sample);
	costs->emulated_ns = time_sample(arch.emulated_sample);
	return 0;
}

int trap_cost_measure_trampoline(bool uses_multi, const struct trap_costs *costs, fd_vec *links,
				 uint64_t *trampoline_ns)
{
	int error = probe_samples(uses_multi, UPROBE_RETURN, links);

	if (error)
		return error;
	uint64_t both_ns = time_sample(arch.emulated_sample);

	*trampoline_ns = both_ns - MIN(both_ns, costs->emulated_ns);
	return 0;
}
