#include <Python.h>

static PyObject *twice(PyObject *self, PyObject *n) { return PyNumber_Add(n, n); }

static PyMethodDef methods[] = {{"twice", twice, METH_O, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods};

PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
