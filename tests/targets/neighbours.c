/* Runs Python beside a second, idle copy of it, and lets it call a Ruby in the same process. */
#include <dlfcn.h>
#include <python3.11/Python.h>

#include "target.h"

static void *ruby;

/* Python calls this through ctypes. */
KEEP void run_ruby(const char *text)
{
	((long (*)(const char *))dlsym(ruby, "rb_eval_string"))(text);
	NO_TAIL_CALL();
}

/* Its arguments are the two libraries to load, and the script. */
int main(int argc, char **argv)
{
	CHECK(argc == 4 && dlopen(argv[1], RTLD_NOW | RTLD_LOCAL));
	CHECK((ruby = dlopen(argv[2], RTLD_NOW | RTLD_GLOBAL)));
	((void (*)(void *))dlsym(ruby, "ruby_init_stack"))(&argc);
	((void (*)(void))dlsym(ruby, "ruby_init"))();
	Py_InitializeEx(0);
	return PyRun_SimpleString(argv[3]);
}
