/* What the classes of all handles share. */
#pragma once

#include "native.h"

struct handle {
	PyObject base;
	uint32_t id;
	uint64_t item;                  /* of a span */
	PyObject *arguments, *keywords; /* what it was made from, and is pickled as */
	/* Stretches that overlap are left to _stretch.py, and its dict. A timer's only one needs neither. */
	PyObject *running;
	uint64_t began;
};

struct handle_class {
	const char *name, *doc;
	newfunc make;
	PyMethodDef *methods;
	PyGetSetDef *properties;
};

/* Each list ends with a zeroed class. */
extern const struct handle_class series_classes[], process_classes[];

int handle_classes_add(PyObject *module);

/* Wraps what a get gave, or raises its errno. `keywords` may be NULL. */
PyObject *handle_new(PyTypeObject *type, uint32_t id, PyObject *arguments, PyObject *keywords);

/* The only argument of a method, by place or by name. It is NULL if none was given. */
bool one_argument(const char *method, const char *name, PyObject *const *arguments, Py_ssize_t count, PyObject *names,
                  PyObject **ret_argument);

#define METHOD(name, function, flags, doc) { name, (PyCFunction)(void (*)(void))(function), flags, doc }
#define ONE_ARGUMENT (METH_FASTCALL | METH_KEYWORDS)
