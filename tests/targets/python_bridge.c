/* An extension for any Python 3: bridge.call(f) calls f from a native function of its own. */
#ifdef FREE_THREADED
#include <Python.h>
#else
#define Py_LIMITED_API 0x03090000
#include <python3.11/Python.h>
#endif

static volatile int calls;

__attribute__((noinline)) static PyObject *cross_bridge(PyObject *function)
{
	PyObject *result = PyObject_CallObject(function, NULL);

	calls++;
	return result;
}

static PyObject *call(PyObject *self, PyObject *function)
{
	return cross_bridge(function);
}

static PyMethodDef methods[] = { { "call", call, METH_O, NULL }, { 0 } };
static PyModuleDef module = { PyModuleDef_HEAD_INIT, "bridge", NULL, -1, methods };

PyMODINIT_FUNC PyInit_bridge(void)
{
	return PyModule_Create(&module);
}
