#include "handle.h"
#include "proto/address.h"
#include "proto/limits.h"
#include "proto/verdict.h"

PyObject *raise_errno(int number)
{
	switch (number) {
	case EINVAL:
		return PyErr_Format(PyExc_ValueError, "a name or a message is empty");
	case ENAMETOOLONG:
		return PyErr_Format(PyExc_ValueError, "too long: a name has at most %d bytes, a label %d and a kind %d",
		                    NAME_BYTES_MAX, LABEL_BYTES_MAX, FINDING_KIND_BYTES_MAX);
	case E2BIG:
		return PyErr_Format(PyExc_ValueError, "a series has at most %d labels", LABELS_MAX);
	case ENOSPC:
		return PyErr_Format(PyExc_ValueError,
		                    "a process has at most %d span and op names, %d heartbeats and %d watches",
		                    SPAN_NAMES_MAX, HEARTBEATS_MAX, WATCHES_MAX);
	default:
		errno = number;
		return PyErr_SetFromErrno(PyExc_OSError);
	}
}

PyObject *plain_number(PyObject *object)
{
	if (PyLong_CheckExact(object) || PyFloat_Check(object) || !PyObject_HasAttrString(object, "item"))
		return Py_NewRef(object);
	return PyObject_CallMethod(object, "item", nullptr);
}

/* As in the protocol, 3.0 is a count. */
static PyObject *whole_number(PyObject *object)
{
	AUTO(drop_object) PyObject *plain = plain_number(object);

	if (!plain || !PyFloat_Check(plain))
		return plain ? PyNumber_Index(plain) : nullptr;

	PyObject *number = PyNumber_Long(plain);

	if (!number || PyLong_AsDouble(number) == PyFloat_AsDouble(plain))
		return number;
	Py_DECREF(number);
	return PyErr_Format(PyExc_TypeError, "expected a whole number, not %R", object);
}

int to_amount(PyObject *object, void *ret_amount)
{
	PyObject *number = PyLong_CheckExact(object) ? Py_NewRef(object) : whole_number(object);
	int overflow;

	if (!number)
		return false;

	long long amount = PyLong_AsLongLongAndOverflow(number, &overflow);

	Py_DECREF(number);
	if (overflow > 0)
		PyErr_Format(PyExc_OverflowError, "an amount is at most 2**63-1, not %R", object);
	else if (amount < 0)
		PyErr_Format(PyExc_ValueError, "an amount cannot be negative, but is %R", object);
	*(uint64_t *)ret_amount = (uint64_t)amount;
	return amount >= 0;
}

int to_text(PyObject *object, void *ret_text)
{
	Py_ssize_t size;

	if (!PyUnicode_CheckExact(object) && !PyUnicode_Check(object)) {
		PyErr_Format(PyExc_TypeError, "expected a str, not %R", (PyObject *)Py_TYPE(object));
		return false;
	}

	const char *text = PyUnicode_AsUTF8AndSize(object, &size);

	if (text && strlen(text) != (size_t)size) {
		PyErr_Format(PyExc_ValueError, "%R holds a NUL character", object);
		return false;
	}
	*(const char **)ret_text = text;
	return text != nullptr;
}

static PyObject *sockets(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
	struct addresses found;

	if (addresses_find(nullptr, &found) < 0)
		return PyErr_Format(PyExc_ValueError, "$STATD_SOCKET is too long for a socket's path");
	return found.count == 1 ? Py_BuildValue("(y)", found.list[0].sun_path)
	                        : Py_BuildValue("(yy)", found.list[0].sun_path, found.list[1].sun_path);
}

static int dtypes_add(PyObject *module)
{
	PyObject *names = PyTuple_New(DTYPES);

	for (int i = 0; names && i < DTYPES; i++)
		PyTuple_SetItem(names, i, PyUnicode_FromString(dtype_names[i]));

	int r = PyErr_Occurred() ? -1 : PyModule_AddObjectRef(module, "DTYPES", names);

	Py_XDECREF(names);
	return r;
}

/* Never freed: what it holds is still watched while the interpreter shuts down. */
static int kept_add(PyObject *module)
{
	return PyModule_AddObjectRef(module, "kept", PyDict_New());
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	static PyMethodDef functions[] = { { "sockets", sockets, METH_NOARGS, nullptr }, {} };
	static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "statd._native", .m_size = -1,
		                          .m_methods = functions };
	PyObject *module = PyModule_Create(&definition);

	if (module && (PyModule_AddFunctions(module, process_functions) < 0 ||
	               PyModule_AddFunctions(module, tensor_functions) < 0 || handle_classes_add(module) < 0 ||
	               dtypes_add(module) < 0 || kept_add(module) < 0 ||
	               PyModule_AddStringConstant(module, "VERSION", STATD_RELEASE) < 0))
		Py_CLEAR(module);
	return module;
}
