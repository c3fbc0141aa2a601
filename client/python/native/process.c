/* What tells how a process is doing: its name, heartbeats, spans, steps and findings. */
#include "handle.h"

static PyObject *heartbeat_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
	const char *name;
	uint64_t timeout_ns;

	if (!PyArg_ParseTuple(arguments, "O&O&:Heartbeat", to_text, &name, to_amount, &timeout_ns))
		return nullptr;
	return handle_new(type, WITHOUT_GIL(has_readers, statd_heartbeat_get(name, timeout_ns).id), arguments, nullptr);
}

static PyObject *heartbeat_beat(struct handle *handle, PyObject *Py_UNUSED(unused))
{
	WITHOUT_GIL(has_readers, (statd_heartbeat_beat((statd_heartbeat){ handle->id }), 0));
	Py_RETURN_NONE;
}

static PyObject *heartbeat_idle(struct handle *handle, PyObject *Py_UNUSED(unused))
{
	statd_heartbeat_idle((statd_heartbeat){ handle->id });
	Py_RETURN_NONE;
}

static PyObject *span_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
	static char name_word[] = "name", item_word[] = "item", *words[] = { name_word, item_word, nullptr };
	const char *name;
	uint64_t item = 0;

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&|O&:span", words, to_text, &name, to_amount, &item))
		return nullptr;

	PyObject *span = handle_new(type, WITHOUT_GIL(has_readers, statd_span_get(name).id), arguments, keywords);

	if (span)
		((struct handle *)span)->item = item;
	return span;
}

static PyObject *span_enter(struct handle *handle, PyObject *Py_UNUSED(unused))
{
	statd_span_begin((statd_span){ handle->id }, handle->item);
	return Py_NewRef(&handle->base);
}

static PyObject *span_exit(struct handle *handle, PyObject *const *Py_UNUSED(arguments), Py_ssize_t Py_UNUSED(count))
{
	statd_span_end((statd_span){ handle->id });
	Py_RETURN_NONE;
}

static PyObject *span_record(struct handle *handle, PyObject *const *arguments, Py_ssize_t count, PyObject *names)
{
	PyObject *given;
	uint64_t began;

	if (!one_argument("record", "began", arguments, count, names, &given))
		return nullptr;
	if (!given)
		return PyErr_Format(PyExc_TypeError, "record() needs its argument, began");
	if (!to_amount(given, &began))
		return nullptr;
	statd_span_record((statd_span){ handle->id }, handle->item, began);
	Py_RETURN_NONE;
}

static PyObject *span_event(struct handle *handle, PyObject *Py_UNUSED(unused))
{
	statd_span_event((statd_span){ handle->id }, handle->item);
	Py_RETURN_NONE;
}

static PyMethodDef heartbeat_methods[] = {
	METHOD("beat", heartbeat_beat, METH_NOARGS, nullptr),
	METHOD("idle", heartbeat_idle, METH_NOARGS, "No beat is expected until the next one."),
	{},
};
static PyMethodDef span_methods[] = {
	METHOD("__enter__", span_enter, METH_NOARGS, nullptr),
	METHOD("__exit__", span_exit, METH_FASTCALL, nullptr),
	METHOD("record", span_record, ONE_ARGUMENT,
	       "record($self, /, began)\n--\n\nRecords a span that ends now. `began` is from statd.now()."),
	METHOD("event", span_event, METH_NOARGS, "Records an instant."),
	{},
};

const struct handle_class process_classes[] = {
	{ "statd.Heartbeat", "A sign of life. Once it has beaten, a silence longer than its timeout is a stall.",
	  heartbeat_new, heartbeat_methods, nullptr },
	{ "statd._native.Span", "Span(name, item=0)\n--\n\n", span_new, span_methods, nullptr },
	{},
};

static PyObject *init(PyObject *Py_UNUSED(module), PyObject *name)
{
	const char *app;

	if (!to_text(name, &app))
		return nullptr;

	int r = statd_init(app);

	return r == 0 || r == -EALREADY ? PyBool_FromLong(r == 0) : raise_errno(-r);
}

static PyObject *step(PyObject *Py_UNUSED(module), PyObject *number)
{
	uint64_t value;

	if (!to_amount(number, &value))
		return nullptr;
	statd_step(value);
	Py_RETURN_NONE;
}

static PyObject *report(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	const char *kind, *name, *op, *message;

	if (!PyArg_ParseTuple(arguments, "szzs:report", &kind, &name, &op, &message))
		return nullptr;

	int r = statd_report(kind, name, op, message);

	return r < 0 ? raise_errno(-r) : Py_NewRef(Py_None);
}

static PyObject *now(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
	return PyLong_FromUnsignedLongLong(statd_now());
}

static PyObject *profiling(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
	return PyBool_FromLong(WITHOUT_GIL(has_readers, statd_profiling()));
}

PyMethodDef process_functions[] = {
	FUNCTION(init, METH_O),     FUNCTION(step, METH_O),           FUNCTION(report, METH_VARARGS),
	FUNCTION(now, METH_NOARGS), FUNCTION(profiling, METH_NOARGS), {},
};
