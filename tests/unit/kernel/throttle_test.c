/* The arithmetic by which the kernel side lowers a process's sampling rate. */
#include "throttle.h"

#include "unit.h"

#define ALLOWED_NS 200000
#define TICKS 400000

struct outcome {
	uint64_t samples, spent_ns, weights[2];
};

/* The process alternates between two phases of the same length, whose samples differ in cost. */
static struct outcome simulate(const uint64_t costs_ns[2], uint64_t phase_ticks)
{
	struct throttle throttle = { 0 };
	struct outcome outcome = { 0 };

	for (uint64_t tick = 0; tick < TICKS; tick++) {
		uint64_t phase = tick / phase_ticks % 2;
		uint32_t weight = throttle_tick(&throttle, ALLOWED_NS, random_bits());

		if (!weight)
			continue;
		throttle_charge(&throttle, costs_ns[phase]);
		outcome.samples++;
		outcome.spent_ns += costs_ns[phase];
		outcome.weights[phase] += weight;
	}
	return outcome;
}

TEST(samples_that_fit_the_limit_are_all_taken)
{
	assert_int_equal(simulate((uint64_t[]){ ALLOWED_NS, ALLOWED_NS }, 1).samples, TICKS);
	assert_int_equal(simulate((uint64_t[]){ 0, 2ULL * ALLOWED_NS }, 5).samples, TICKS);
}

TEST(costly_samples_use_the_limit_and_no_more)
{
	for (uint64_t cost_ns = ALLOWED_NS + 20000; cost_ns < 100ULL * ALLOWED_NS; cost_ns *= 2) {
		struct outcome outcome = simulate((uint64_t[]){ cost_ns, cost_ns }, 1);

		assert_in_range(outcome.spent_ns / TICKS, ALLOWED_NS * 0.99, ALLOWED_NS * 1.01);
		assert_in_range(outcome.weights[0] + outcome.weights[1], TICKS - 200, TICKS + 200);
	}
}

TEST(a_lowered_rate_favours_neither_cheap_stacks_nor_costly_ones)
{
	for (uint64_t phase_ticks = 1; phase_ticks < 200; phase_ticks = 2 * phase_ticks + 1) {
		struct outcome outcome =
			simulate((uint64_t[]){ 10000, 10ULL * ALLOWED_NS }, phase_ticks);

		assert_true(outcome.spent_ns / TICKS <= ALLOWED_NS + ALLOWED_NS / 100);
		for (int phase = 0; phase < 2; phase++)
			assert_in_range(outcome.weights[phase], TICKS * 0.49, TICKS * 0.51);
	}
}
