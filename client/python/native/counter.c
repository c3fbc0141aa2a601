/* The one class written in C, since a Python method would cost more than the rest of an add. */
#include "native.h"

struct counter {
	PyObject base;
	statd_counter handle;
	PyObject *recipe; /* what __reduce__ returns */
};

static PyObject *counter_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
	statd_counter handle;
	PyObject *recipe;

	if (!PyArg_ParseTuple(arguments, "IO:Counter", &handle.id, &recipe))
		return NULL;

	struct counter *counter = (struct counter *)PyType_GenericAlloc(type, 0);

	if (counter) {
		counter->handle = handle;
		counter->recipe = Py_NewRef(recipe);
	}
	return (PyObject *)counter;
}

static void counter_free(struct counter *counter)
{
	PyTypeObject *type = Py_TYPE(&counter->base);

	Py_DECREF(counter->recipe);
	PyObject_Free(counter);
	Py_DECREF(type);
}

static PyObject *counter_add(struct counter *counter, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords)
{
	uint64_t amount = 1;

	if (keywords && PyTuple_Size(keywords)) {
		count += PyTuple_Size(keywords);
		if (PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), "n") != 0)
			return PyErr_Format(PyExc_TypeError, "add() takes only n; labels go to statd.counter()");
	}
	if (count > 1)
		return PyErr_Format(PyExc_TypeError, "add() takes at most one argument, not %zd", count);
	if (count && !to_amount(arguments[0], &amount))
		return NULL;
	statd_counter_add(counter->handle, amount);
	Py_RETURN_NONE;
}

static PyObject *counter_value(struct counter *counter, void *Py_UNUSED(unused))
{
	return PyLong_FromUnsignedLongLong(statd_counter_value(counter->handle));
}

static PyObject *counter_reduce(struct counter *counter, PyObject *Py_UNUSED(unused))
{
	return Py_NewRef(counter->recipe);
}

int counter_type_add(PyObject *module)
{
	static PyMethodDef methods[] = {
		{ "add", (PyCFunction)(void (*)(void))counter_add, METH_FASTCALL | METH_KEYWORDS,
		  "add($self, /, n=1)\n--\n\nAdds a whole number that is not negative." },
		{ "__reduce__", (PyCFunction)counter_reduce, METH_NOARGS, NULL },
		{ 0 },
	};
	static PyGetSetDef properties[] = {
		{ "value", (getter)counter_value, NULL, "What this process has added.", NULL },
		{ 0 },
	};
	static PyType_Slot slots[] = {
		{ Py_tp_doc, "A total that only rises. statd.counter() gives one." },
		{ Py_tp_new, counter_new },
		{ Py_tp_dealloc, counter_free },
		{ Py_tp_methods, methods },
		{ Py_tp_getset, properties },
		{ 0 },
	};
	static PyType_Spec spec = { "statd.Counter", sizeof(struct counter), 0, Py_TPFLAGS_IMMUTABLETYPE, slots };
	PyObject *type = PyType_FromSpec(&spec);
	int r = PyModule_AddObjectRef(module, "Counter", type);

	Py_XDECREF(type);
	return r;
}
