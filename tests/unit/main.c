#include "base/text.h"
#include "base/vec.h"
#include "unit.h"

static VEC(struct CMUnitTest) tests;
static uint64_t seed;

uint64_t random_bits(void)
{
	seed ^= seed << 13;
	seed ^= seed >> 7;
	seed ^= seed << 17;
	return seed;
}

uint64_t random_below(uint64_t limit)
{
	return random_bits() % limit;
}

uint64_t random_number(void)
{
	uint64_t number = random_below(2) ? random_bits() >> random_below(64) :
					    (1ULL << random_below(64)) + random_below(3) - 1;

	return random_below(3) ? number : -number;
}

void random_damage(uint8_t *bytes, size_t size)
{
	for (uint64_t left = 1 + random_below(4); left--;)
		bytes[random_below(size)] = random_below(2) ? random_bits() : 0xff;
}

static int reseed(void **state)
{
	seed = 0x2545f4914f6cdd1d;
	return 0;
}

void unit_register(const char *name, CMUnitTestFunction function)
{
	vec_push(&tests, { .name = name, .test_func = function, .setup_func = reseed });
}

int main(int argc, char **argv)
{
	text_init();
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("unit", tests.items, tests.count, NULL, NULL) != 0;
}
