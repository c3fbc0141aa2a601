/* statd._native: libstatd's calls, one for one. The package's Python code gives them their shape. */
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <statd.h>

#include "proto/base.h"

/* The result of a call that gave 0 or a negative errno: None, or NULL with an exception. */
PyObject *status_result(int status);
/* Sets the exception that says what libstatd means by this errno, and returns NULL. */
PyObject *raise_errno(int number);

/* Converters for PyArg_ParseTuple(). An amount is a uint64_t, and text a const char *. */
int to_amount(PyObject *object, void *ret_amount);
int to_text(PyObject *object, void *ret_text);

#define FUNCTION(name, flags)            \
	{                                \
#name, name, flags, NULL \
	}

int counter_type_add(PyObject *module);
extern PyMethodDef series_functions[], tensor_functions[];
