/* Scans, watches and ops. A tensor crosses as a tuple that starts (address, size, dtype, reader). The reader is None,
 * or is called with an address and a memoryview to fill. Whoever watches a tensor keeps its tuple alive. */
#include "native.h"

/* Below this, giving up the GIL can cost more than the scan. */
#define LONG_SCAN_BYTES 65536

bool has_readers;

static int read_device(void *reader, void *to, const void *from, size_t size)
{
	if (!Py_IsInitialized()) /* libstatd's thread outlives the interpreter */
		return -1;

	PyGILState_STATE state = PyGILState_Ensure();
	PyObject *view = PyMemoryView_FromMemory(to, (Py_ssize_t)size, PyBUF_WRITE);
	PyObject *result = PyObject_CallFunction(reader, "KN", (unsigned long long)(uintptr_t)from, view);

	if (!result && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt))
		PyErr_SetInterrupt(); /* raised again once the call is over */
	PyErr_Clear();
	Py_XDECREF(result);
	PyGILState_Release(state);
	return result ? 0 : -1;
}

static int to_tensor(PyObject *tuple, void *ret_tensor)
{
	PyObject *reader = PyTuple_GetItem(tuple, 3);

	if (!reader)
		return false;
	has_readers |= reader != Py_None;
	*(statd_tensor *)ret_tensor = (statd_tensor){
		.data = PyLong_AsVoidPtr(PyTuple_GetItem(tuple, 0)),
		.size = PyLong_AsSize_t(PyTuple_GetItem(tuple, 1)),
		.dtype = (statd_dtype)PyLong_AsLong(PyTuple_GetItem(tuple, 2)),
		.read = reader == Py_None ? nullptr : read_device,
		.context = reader,
	};
	return !PyErr_Occurred();
}

static PyObject *tensor_error(int status)
{
	if (status == -EINVAL)
		return PyErr_Format(PyExc_ValueError, "a name is empty, or a size is no multiple of the element's");
	if (status == -EIO)
		return PyErr_Format(PyExc_OSError, "the tensor cannot be copied from its device");
	return raise_errno(-status);
}

static PyObject *count_result(int count)
{
	return count < 0 ? tensor_error(count) : PyLong_FromLong(count);
}

static PyObject *address(PyObject *Py_UNUSED(module), PyObject *object)
{
	Py_buffer buffer;

	if (PyObject_GetBuffer(object, &buffer, PyBUF_FULL_RO) < 0)
		return nullptr;

	PyObject *number = PyLong_FromVoidPtr(buffer.buf);

	PyBuffer_Release(&buffer);
	return number;
}

static PyObject *scan(PyObject *Py_UNUSED(module), PyObject *tuple)
{
	statd_tensor tensor;
	statd_tensor_summary s;

	if (!to_tensor(tuple, &tensor))
		return nullptr;

	int r = WITHOUT_GIL(tensor.size >= LONG_SCAN_BYTES, statd_scan(&tensor, &s));

	if (r < 0)
		return tensor_error(r);
	return Py_BuildValue("KKKKNdddd", s.count, s.nan, s.pos_inf, s.neg_inf,
	                     s.first_bad < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(s.first_bad), s.min, s.max,
	                     s.mean, s.norm);
}

/* What statd.torch asks of every op's output, given its address, size and dtype: a bit each for NaN, +Inf and -Inf. */
static PyObject *flaws(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	unsigned long long data, size;
	unsigned dtype;
	statd_tensor_summary s;

	if (!PyArg_ParseTuple(arguments, "KKI", &data, &size, &dtype))
		return nullptr;

	statd_tensor tensor = { .data = (const void *)(uintptr_t)data, .size = size, .dtype = dtype };
	int r = WITHOUT_GIL(size >= LONG_SCAN_BYTES, statd_scan(&tensor, &s));

	return r < 0 ? tensor_error(r) : PyLong_FromLong((s.nan ? 1 : 0) | (s.pos_inf ? 2 : 0) | (s.neg_inf ? 4 : 0));
}

static PyObject *watch(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	const char *name;
	statd_tensor tensor;
	int frozen, allow_inf, stays_mapped;

	if (!PyArg_ParseTuple(arguments, "O&O&ppp", to_text, &name, to_tensor, &tensor, &frozen, &allow_inf,
	                      &stays_mapped))
		return nullptr;

	unsigned flags = (frozen ? STATD_FROZEN : 0) | (allow_inf ? STATD_ALLOW_INF : 0) |
	                 (stays_mapped ? STATD_STAYS_MAPPED : 0);

	return count_result(WITHOUT_GIL(true, statd_watch(name, &tensor, flags)));
}

static PyObject *unwatch(PyObject *Py_UNUSED(module), PyObject *text)
{
	const char *name;

	if (!to_text(text, &name))
		return nullptr;

	int r = WITHOUT_GIL(true, statd_unwatch(name));

	/* From inside a check the watch stays, and so must its tensor. */
	return r == -EDEADLK ? raise_errno(-r) : PyBool_FromLong(r == 0);
}

static PyObject *watching(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
	return PyBool_FromLong(statd_watching());
}

static PyObject *ordered(PyObject *Py_UNUSED(module), PyObject *number)
{
	const void *data = PyLong_AsVoidPtr(number);

	return PyErr_Occurred() ? nullptr : PyBool_FromLong(WITHOUT_GIL(true, statd_watch_ordered(data)));
}

static PyObject *check(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
	return count_result(WITHOUT_GIL(true, statd_check()));
}

/* Another thread may be about to start the first watch. */
static bool may_check(void)
{
	return has_readers || statd_watching();
}

static PyObject *op_begin(PyObject *Py_UNUSED(module), PyObject *text)
{
	const char *name;

	return to_text(text, &name) ? count_result(WITHOUT_GIL(may_check(), statd_op_begin(name))) : nullptr;
}

static PyObject *op_end(PyObject *Py_UNUSED(module), PyObject *tuple)
{
	Py_ssize_t count = PyTuple_Size(tuple), done = 0;
	statd_tensor *outputs = count > 0 ? PyMem_Calloc((size_t)count, sizeof(*outputs)) : nullptr;

	while (outputs && done < count && to_tensor(PyTuple_GetItem(tuple, done), &outputs[done]))
		done++;

	int r = WITHOUT_GIL(may_check(), statd_op_end(outputs, (size_t)done));

	PyMem_Free(outputs);
	if (done != count)
		return PyErr_Occurred() ? nullptr : PyErr_NoMemory();
	return r == -EINVAL ? PyErr_Format(PyExc_ValueError, "no op is open in this thread") : count_result(r);
}

PyMethodDef tensor_functions[] = {
	FUNCTION(address, METH_O),
	FUNCTION(scan, METH_O),
	FUNCTION(watch, METH_VARARGS),
	FUNCTION(unwatch, METH_O),
	FUNCTION(watching, METH_NOARGS),
	FUNCTION(ordered, METH_O),
	FUNCTION(check, METH_NOARGS),
	FUNCTION(op_begin, METH_O),
	FUNCTION(op_end, METH_O),
	FUNCTION(flaws, METH_VARARGS),
	{},
};
