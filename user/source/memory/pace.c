#include "source/memory/pace.h"

#include "base/log.h"
#include "uprobe/trap_cost.h"
#include "uprobe/uprobe_link.h"

#define TYPICAL_EMULATED_NS 900
#define TYPICAL_STEPPED_NS 9000
#define TYPICAL_TRAMPOLINE_NS 700
/* The part of our program that lies outside its own two readings of the clock. */
#define UNTIMED_NS 50
/* No program calls an allocator more often than this allows. */
#define OWN_MIN_NS_PER_TRAP 5

/* The share by which a trap's cost in the target usually differs from its price. */
#define PRICE_DOUBT 0.25
/* What remains in doubt after a lead-in: of its traps, and of the process's own time. */
#define PACED_DOUBT 0.1
#define PACE_MIN_COUNT 16
/* A place can be a pacer if it takes between these parts of all hits. */
#define PACER_LEAST_PART 256
#define PACER_MOST_PART 4
#define TICK_NS (4.0 * NS_PER_MS)
#define PACE_DECAY 0.8

void trap_prices_init(struct trap_prices *prices, bool has_multi, bool allows_trampolines)
{
	prices->ns[TRAP_EMULATED] = TYPICAL_EMULATED_NS;
	prices->ns[TRAP_STEPPED] = TYPICAL_STEPPED_NS;
	prices->ns[TRAP_TRAMPOLINE] = TYPICAL_TRAMPOLINE_NS;
	prices->has_multi = has_multi;
	prices->allows_trampolines = allows_trampolines;
	pthread_mutex_init(&prices->lock, NULL);
}

void trap_prices_measure_once(struct trap_prices *prices)
{
	struct trap_costs costs = { 0 };
	uint64_t trampoline_ns;
	fd_vec links = { 0 };

	pthread_mutex_lock(&prices->lock);
	if (!prices->is_measured && !trap_cost_measure(prices->has_multi, &links, &costs)) {
		prices->ns[TRAP_EMULATED] = costs.emulated_ns + UNTIMED_NS;
		prices->ns[TRAP_STEPPED] = costs.stepped_ns + UNTIMED_NS;
		if (prices->allows_trampolines &&
		    !trap_cost_measure_trampoline(prices->has_multi, &costs, &links,
						  &trampoline_ns))
			prices->ns[TRAP_TRAMPOLINE] = trampoline_ns + UNTIMED_NS;
		log_debug("a probe takes %lu ns if it is emulated and %lu if it is single-stepped, "
			  "and the trampoline %lu",
			  (uint64_t)prices->ns[TRAP_EMULATED], (uint64_t)prices->ns[TRAP_STEPPED],
			  (uint64_t)prices->ns[TRAP_TRAMPOLINE]);
	}
	prices->is_measured = true;
	pthread_mutex_unlock(&prices->lock);
	uprobe_detach(&links);
}

struct spent spent_on_set(const struct trap_prices *prices, const struct reading *from,
			  const struct reading *to, enum probe_set set)
{
	struct spent spent = { 0 };

	for (enum trap_kind kind = 0; kind < TRAP_KIND_COUNT; kind++) {
		uint64_t traps = to->counts[set].traps[kind] - from->counts[set].traps[kind];

		spent.traps += traps;
		spent.trap_ns += traps * prices->ns[kind];
	}
	spent.paces = set == SET_PACERS ? spent.traps : 0;
	spent.total_ns = spent.trap_ns + to->counts[set].program_ns - from->counts[set].program_ns;
	return spent;
}

struct spent spent_between(const struct trap_prices *prices, const struct reading *from,
			   const struct reading *to)
{
	struct spent sum = { 0 };

	for (enum probe_set set = 0; set < SET_COUNT; set++) {
		struct spent part = spent_on_set(prices, from, to, set);

		sum.traps += part.traps;
		sum.paces += part.paces;
		sum.trap_ns += part.trap_ns;
		sum.total_ns += part.total_ns;
	}
	return sum;
}

uint64_t own_time_between(const struct trap_prices *prices, const struct reading *from,
			  const struct reading *to)
{
	struct spent spent = spent_between(prices, from, to);
	uint64_t cpu_ns = to->cpu_ns - from->cpu_ns;

	return MAX(cpu_ns - MIN(cpu_ns, spent.total_ns), spent.traps * OWN_MIN_NS_PER_TRAP);
}

static struct pace_sums sums_between(const struct trap_prices *prices, const struct reading *from,
				     const struct reading *to)
{
	struct spent spent = spent_between(prices, from, to);

	return (struct pace_sums){ (double)spent.paces,
				   (double)(to->cpu_ns - from->cpu_ns) -
					   (double)(spent.total_ns - spent.trap_ns),
				   (double)spent.trap_ns };
}

static void add_sums(struct pace_sums *sums, struct pace_sums more)
{
	sums->paces = sums->paces * PACE_DECAY + more.paces;
	sums->cpu_ns = sums->cpu_ns * PACE_DECAY + more.cpu_ns;
	sums->trap_ns = sums->trap_ns * PACE_DECAY + more.trap_ns;
}

void pace_add_lead_in(struct pace *pace, const struct trap_prices *prices,
		      const struct reading *from, const struct reading *to)
{
	add_sums(&pace->lead_ins, sums_between(prices, from, to));
	pace->has_lead_in = true;
}

void pace_choose_pacer(struct pace *pace, const uint32_t hits[static PLACE_COUNT], uint64_t paces)
{
	uint64_t total = 0;
	size_t best = PLACE_COUNT;

	for (size_t place = 0; place < PLACE_COUNT; place++)
		total += hits[place];
	if (paces >= total / PACER_LEAST_PART / 2)
		return;
	for (size_t place = 0; place < PLACE_COUNT; place++)
		if (hits[place] > total / PACER_LEAST_PART &&
		    hits[place] < total / PACER_MOST_PART &&
		    (best == PLACE_COUNT || hits[place] < hits[best]))
			best = place;
	if (best < PLACE_COUNT)
		*pace = (struct pace){ .has_pacing_place = true, .pacing_place = best };
}

static double clamp(double value, double low, double high)
{
	return MAX(MIN(value, high), low);
}

void pace_measure_span(struct pace *pace, const struct trap_prices *prices,
		       const struct reading *from, const struct reading *to, struct span *span)
{
	struct pace_sums own = sums_between(prices, from, to);
	const struct pace_sums *light = &pace->lead_ins, *heavy = &pace->windows;
	double least_ns = (double)(spent_between(prices, from, to).traps * OWN_MIN_NS_PER_TRAP);
	bool has_lead_in = pace->has_lead_in;

	span->own_ns = own_time_between(prices, from, to);
	span->doubt_ns = (uint64_t)(PRICE_DOUBT * own.trap_ns);
	span->trap_ns = (uint64_t)own.trap_ns;
	pace->has_lead_in = false;
	if (has_lead_in)
		add_sums(&pace->windows, own);
	if (!has_lead_in || MIN(light->paces, heavy->paces) < PACE_MIN_COUNT)
		return;
	if (own.paces < PACE_MIN_COUNT)
		own.paces = own.trap_ns * heavy->paces / heavy->trap_ns;
	double light_price = light->trap_ns / light->paces, light_ns = light->cpu_ns / light->paces;
	double scale = (heavy->cpu_ns / heavy->paces - light_ns) /
		       MAX(heavy->trap_ns / heavy->paces - light_price, 1);

	pace->scale = clamp(scale, SCALE_MIN, SCALE_MAX);
	double own_ns = own.paces * (light_ns - pace->scale * light_price);

	/* Whatever the earlier windows say, this one's CPU time must add up, to within a tick. */
	own_ns = clamp(own_ns, own.cpu_ns - SCALE_MAX * own.trap_ns - TICK_NS,
		       own.cpu_ns - SCALE_MIN * own.trap_ns + TICK_NS);
	span->own_ns = (uint64_t)MAX(own_ns, least_ns);
	span->is_paced = true;
	span->doubt_ns =
		(uint64_t)MIN(PACED_DOUBT * (own.paces * light_price + (double)span->own_ns),
			      (double)span->doubt_ns);
}
