/* A program that embeds Python, and runs a script from a function of its own. */
#include <python3.11/Python.h>

__attribute__((noinline)) int run_plugin(int argc, char **argv)
{
	return Py_BytesMain(argc, argv) != 0;
}

int main(int argc, char **argv)
{
	return run_plugin(argc, argv) ? EXIT_FAILURE : fflush(stdout);
}
