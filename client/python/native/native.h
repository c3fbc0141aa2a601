/* statd._native: libstatd's calls. Handles are classes written in C, since a Python method costs more than an update.
 */
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <statd.h>

#include "proto/base.h"

static inline void drop_object(PyObject **object)
{
	Py_XDECREF(*object);
}

/* Sets the exception that says what libstatd means by this errno, and returns NULL. */
PyObject *raise_errno(int number);

/* Converters for PyArg_ParseTuple(). An amount is a uint64_t, and text a const char *. */
int to_amount(PyObject *object, void *ret_amount);
int to_text(PyObject *object, void *ret_text);
/* The Python number in a NumPy scalar or in a tensor of one element. Anything else is returned as it is. */
PyObject *plain_number(PyObject *object);

/* A check holds the watches' lock while a device tensor's reader waits for the GIL, so nobody may wait for that lock
 * with the GIL. Once there has been a reader, that goes for gets and beats too: without libstatd's thread, they carry
 * out the checks that an operator orders. */
extern bool has_readers;

#define WITHOUT_GIL(needed, call)                                                \
	({                                                                       \
		PyThreadState *saved = (needed) ? PyEval_SaveThread() : nullptr; \
		auto outcome = (call);                                           \
		if (saved)                                                       \
			PyEval_RestoreThread(saved);                             \
		outcome;                                                         \
	})

#define FUNCTION(name, flags) { #name, name, flags, nullptr }

extern PyMethodDef process_functions[], tensor_functions[];
