#include "source/func/budget.h"

#include "base/text.h"
#include "proc/tracker.h"
#include "source/func/source.h"

/* What our programs add to the kernel's own cost. */
#define PROGRAM_NS 60
/* The most that all probes of one call take on any machine. Below the rate at which that would
 * matter, we need not read the target's CPU time. */
#define CALL_MAX_NS (25 * NS_PER_US)
/* Below this share of one CPU a probe is left alone, however idle the target is otherwise. */
#define HARMLESS_PERCENT 2
/*
 * Our estimate can exceed the target's whole CPU time; its own work is taken to be at least this.
 */
#define OWN_WORK_MIN_PERCENT 10

struct verdict {
	uint32_t name;
	double share;
};

struct budget {
	struct job *job;
	const struct func_selector *selector;
	struct call_counters counters;
	uint8_t generation;

	uint64_t checked_ns;
	bool knows_cpu_time;
	uint64_t entered[FUNC_MAX_NAMES];
	double cost_ns[FUNC_MAX_NAMES];
	bool is_judged[FUNC_MAX_NAMES];
};

struct enforcement {
	struct budget *budget;
	VEC(struct verdict) verdicts;
};

struct func_counter call_counters_total(const struct call_counters *counters, uint32_t name)
{
	struct func_counter total = { 0 };

	for (size_t row = 0; row < counters->row_count; row++) {
		total.entered += counters->rows[row * FUNC_MAX_NAMES + name].entered;
		total.left += counters->rows[row * FUNC_MAX_NAMES + name].left;
	}
	return total;
}

struct budget *budget_new(struct job *job, const struct func_selector *selector,
			  struct call_counters counters)
{
	struct budget *budget = xcalloc(1, sizeof(*budget));

	budget->job = job;
	budget->selector = selector;
	budget->counters = counters;
	return budget;
}

void budget_free(struct budget *budget)
{
	free(budget);
}

static bool keeps_probe(void *context, struct uprobe *probe)
{
	const struct budget *budget = context;
	struct func_cookie cookie = func_cookie_unpack(probe->cookie);

	cookie.generation = budget->generation;
	probe->cookie = func_cookie_pack(cookie);
	return !budget->counters.is_muted[cookie.name];
}

static void enforce(void *opaque)
{
	AUTO_FREE struct enforcement *enforcement = opaque;
	struct budget *budget = enforcement->budget;
	bool detaches = false;

	vec_each(&enforcement->verdicts, verdict) {
		const char *name = attacher_site_name(budget->job, verdict->name);

		if (budget->selector->facts[verdict->name].is_exact) {
			attacher_note(attacher_of(budget->job),
				      "probing %s takes about %.0f%% of the target's CPU time, and "
				      "inflates durations; it stays because it was named exactly",
				      name, verdict->share);
			continue;
		}
		attacher_note(
			attacher_of(budget->job),
			"%s was detached, because probing it took about %.0f%% of the target's CPU "
			"time; its figures are partial. Name it exactly, or raise --max-overhead",
			name, verdict->share);
		budget->counters.is_muted[verdict->name] = detaches = true;
	}
	vec_free(&enforcement->verdicts);
	/* Once the generations have run out, a probe stays in place and its program returns at
	 * once. */
	if (detaches && budget->generation < UINT8_MAX) {
		budget->generation++;
		attacher_replace(attacher_of(budget->job), keeps_probe, budget);
	}
}

/* Each function is judged by the share of the CPU time that its probes would take if no other
 * function had any. */
static void judge(struct budget *budget, double cpu_ns, double total_cost_ns, uint64_t window_ns)
{
	const struct func_options *options = budget->job->request.options;
	double own_work_ns = MAX(cpu_ns - total_cost_ns, cpu_ns * OWN_WORK_MIN_PERCENT / 100);
	struct enforcement *enforcement = xcalloc(1, sizeof(*enforcement));

	enforcement->budget = budget;
	for (uint32_t name = 0; name < budget->selector->name_count; name++) {
		double cost_ns = budget->cost_ns[name];

		if (budget->is_judged[name] ||
		    100 * cost_ns < (double)(HARMLESS_PERCENT * window_ns))
			continue;
		double share = 100 * cost_ns / (own_work_ns + cost_ns);

		if (share > (double)options->max_overhead_percent) {
			budget->is_judged[name] = true;
			vec_push(&enforcement->verdicts, { name, share });
		}
	}
	if (enforcement->verdicts.count)
		attacher_submit(attacher_of(budget->job), enforce, enforcement);
	else
		free(enforcement);
}

void budget_check(struct budget *budget)
{
	const struct func_options *options = budget->job->request.options;
	uint64_t now = now_ns(), window_ns = now - (budget->checked_ns ?: now), most_calls = 0;
	double total_cost_ns = 0;

	budget->checked_ns = now;
	for (uint32_t name = 0; name < budget->selector->name_count; name++) {
		const struct func_facts *facts = &budget->selector->facts[name];
		uint64_t calls = call_counters_total(&budget->counters, name).entered -
				 budget->entered[name];
		uint64_t stepped = calls * facts->stepped_probes;
		uint64_t hits = stepped + calls * facts->emulated_probes;

		budget->entered[name] += calls;
		budget->job->overhead.stepped_hits += stepped;
		budget->cost_ns[name] =
			(double)(overhead_of_traps(budget->job, hits, stepped) + hits * PROGRAM_NS);
		total_cost_ns += budget->cost_ns[name];
		most_calls = budget->is_judged[name] ? most_calls : MAX(most_calls, calls);
	}
	if (!options->max_overhead_percent || !window_ns ||
	    most_calls * CALL_MAX_NS < window_ns * HARMLESS_PERCENT / 100) {
		budget->knows_cpu_time = false;
		return;
	}
	uint64_t cpu_ns = tracker_take_cpu_time(budget->job->environment->tracker);

	if (budget->knows_cpu_time && cpu_ns)
		judge(budget, (double)cpu_ns, total_cost_ns, window_ns);
	budget->knows_cpu_time = true;
}
