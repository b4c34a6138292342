/* C++ names. */
#include "target.h"

namespace geometry
{
template <typename T> struct Grid {
	KEEP void fill(T value, long ms)
	{
		BURN(ms);
	}
};
} // namespace geometry

int main()
{
	for (long rounds = strtol(getenv("ROUNDS") ?: "1", NULL, 10); rounds--;)
		geometry::Grid<double>().fill(1.5, 300);
	return 0;
}
