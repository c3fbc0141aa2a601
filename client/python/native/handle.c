#include "handle.h"

PyObject *handle_new(PyTypeObject *type, uint32_t id, PyObject *arguments, PyObject *keywords)
{
	/* A process that is out of room carries on with an inert handle, and the daemon raises that as `dropped`. */
	if (!id && errno != ENOMEM && errno != EFBIG)
		return raise_errno(errno);

	struct handle *handle = (struct handle *)PyType_GenericAlloc(type, 0);

	if (handle) {
		handle->id = id;
		handle->arguments = Py_NewRef(arguments);
		handle->keywords = Py_XNewRef(keywords);
	}
	return (PyObject *)handle;
}

static void handle_free(struct handle *handle)
{
	PyTypeObject *type = Py_TYPE(&handle->base);

	Py_XDECREF(handle->arguments);
	Py_XDECREF(handle->keywords);
	Py_XDECREF(handle->running);
	((freefunc)PyType_GetSlot(type, Py_tp_free))(handle);
	Py_DECREF(type);
}

static PyObject *handle_reduce(struct handle *handle, PyObject *Py_UNUSED(unused))
{
	AUTO(drop_object) PyObject *copyreg = PyImport_ImportModule("copyreg");

	if (!copyreg)
		return nullptr;
	return Py_BuildValue("N(OON)", PyObject_GetAttrString(copyreg, "__newobj_ex__"), Py_TYPE(&handle->base),
	                     handle->arguments, handle->keywords ? Py_NewRef(handle->keywords) : PyDict_New());
}

/* The dict, into which a stretch that was alone until now moves. */
static PyObject *handle_running(struct handle *handle, void *Py_UNUSED(unused))
{
	AUTO(drop_object) PyObject *made = handle->running ? nullptr : PyDict_New();

	/* Making it may have collected garbage, and so let another thread in. */
	if (!handle->running)
		handle->running = Py_XNewRef(made);
	if (handle->running && handle->began) {
		AUTO(drop_object) PyObject *began = PyLong_FromUnsignedLongLong(handle->began);

		if (!began || PyDict_SetItem(handle->running, began, began) < 0)
			return nullptr;
		handle->began = 0;
	}
	return Py_XNewRef(handle->running);
}

bool one_argument(const char *method, const char *name, PyObject *const *arguments, Py_ssize_t count, PyObject *names,
                  PyObject **ret_argument)
{
	if (names && PyTuple_Size(names)) {
		count += PyTuple_Size(names);
		if (PyUnicode_CompareWithASCIIString(PyTuple_GetItem(names, 0), name) != 0) {
			PyErr_Format(PyExc_TypeError, "%s() takes only %s; labels go to the call that names the series",
			             method, name);
			return false;
		}
	}
	if (count > 1) {
		PyErr_Format(PyExc_TypeError, "%s() takes at most one argument, not %zd", method, count);
		return false;
	}
	*ret_argument = count ? arguments[0] : nullptr;
	return true;
}

static int classes_add(PyObject *module, PyObject *base, const struct handle_class *classes)
{
	int r = 0;

	for (const struct handle_class *class = classes; r == 0 && class->name; class++) {
		PyType_Slot slots[] = {
			{ Py_tp_doc, (void *)(uintptr_t)class->doc },
			{ Py_tp_new, class->make },
			{ Py_tp_dealloc, handle_free },
			{ Py_tp_methods, class->methods },
			{ class->properties ? Py_tp_getset : 0, class->properties },
			{},
		};
		PyType_Spec spec = { class->name, 0, 0, Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE, slots };
		PyObject *type = PyType_FromSpecWithBases(&spec, base);

		r = type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;
		Py_XDECREF(type);
	}
	return r;
}

int handle_classes_add(PyObject *module)
{
	static PyMethodDef methods[] = { METHOD("__reduce__", handle_reduce, METH_NOARGS, nullptr), {} };
	static PyGetSetDef properties[] = { { "_running", (getter)handle_running, nullptr, nullptr, nullptr }, {} };
	static PyType_Slot slots[] = {
		{ Py_tp_dealloc, handle_free },
		{ Py_tp_methods, methods },
		{ Py_tp_getset, properties },
		{},
	};
	static PyType_Spec spec = { "statd.Handle", sizeof(struct handle), 0,
		                    Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
		                    slots };
	PyObject *base = PyType_FromSpec(&spec);
	bool added = base && classes_add(module, base, series_classes) == 0 &&
	             classes_add(module, base, process_classes) == 0;

	Py_XDECREF(base);
	return added ? 0 : -1;
}
