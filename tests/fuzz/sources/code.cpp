// Small, but with what debug information and unwind rules get complicated for.
extern "C" int imported(int);
int counter;

namespace space
{
struct Shape {
	int side;
	int area(int scale);
};

static inline __attribute__((always_inline)) int inner(int value)
{
	for (int i = 0; i < value; i++)
		counter += imported(i);
	return counter;
}

int Shape::area(int scale)
{
	if (__builtin_expect(scale < 0, 0))
		throw inner(scale);
	return inner(side) * scale;
}
} // namespace space

extern "C" int outer(int size)
{
	alignas(64) volatile char aligned[64] = {};

	try {
		return imported((long)__builtin_alloca(size)) + space::inner(aligned[size]);
	} catch (...) {
		return -1;
	}
}
