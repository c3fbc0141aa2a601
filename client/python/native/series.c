/* Everything but tensors. A handle crosses as its number. */
#include "native.h"

#include "proto/limits.h"

struct labels {
	const char *list[2 * LABELS_MAX + 1];
};

/* From a dict of str to str. */
static int to_labels(PyObject *dict, void *ret_labels)
{
	const char **next = ((struct labels *)ret_labels)->list;
	PyObject *name, *value;

	if (PyDict_Size(dict) > LABELS_MAX) {
		raise_errno(E2BIG);
		return false;
	}
	for (Py_ssize_t place = 0; PyDict_Next(dict, &place, &name, &value); next += 2)
		if (!to_text(name, &next[0]) || !to_text(value, &next[1]))
			return false;
	*next = NULL;
	return !PyErr_Occurred();
}

/* A process that is out of room carries on with an inert handle, and the daemon raises that as `dropped`. */
static PyObject *handle_result(uint32_t id)
{
	return id || errno == ENOMEM || errno == EFBIG ? PyLong_FromUnsignedLong(id) : raise_errno(errno);
}

#define GET(kind, ...)                                                                                              \
	static PyObject *kind##_get(PyObject *Py_UNUSED(module), PyObject *arguments)                               \
	{                                                                                                           \
		const char *name;                                                                                   \
		struct labels labels;                                                                               \
		uint64_t extra = 0;                                                                                 \
                                                                                                                    \
		if (!PyArg_ParseTuple(arguments, "O&O&|O&", to_text, &name, to_labels, &labels, to_amount, &extra)) \
			return NULL;                                                                                \
		return handle_result(statd_##kind##_get(__VA_ARGS__).id);                                           \
	}

GET(counter, name, labels.list)
GET(gauge, name, labels.list)
GET(timer, name, labels.list)
GET(resource, name, labels.list, extra ? STATD_UNPAIRED : 0)
GET(heartbeat, name, extra)
GET(span, name)

#define UPDATE(kind, verb)                                                                        \
	static PyObject *kind##_##verb(PyObject *Py_UNUSED(module), PyObject *id)                 \
	{                                                                                         \
		statd_##kind##_##verb((statd_##kind){ (uint32_t)PyLong_AsUnsignedLongMask(id) }); \
		return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);                              \
	}

UPDATE(resource, acquiring)
UPDATE(resource, releasing)
UPDATE(heartbeat, beat)
UPDATE(heartbeat, idle)
UPDATE(span, end)

static int to_real(PyObject *object, void *ret_real)
{
	*(double *)ret_real = PyFloat_AsDouble(object);
	return !PyErr_Occurred();
}

#define UPDATE_WITH(kind, verb, type, convert)                                           \
	static PyObject *kind##_##verb(PyObject *Py_UNUSED(module), PyObject *arguments) \
	{                                                                                \
		statd_##kind handle;                                                     \
		type value;                                                              \
                                                                                         \
		if (!PyArg_ParseTuple(arguments, "IO&", &handle.id, convert, &value))    \
			return NULL;                                                     \
		statd_##kind##_##verb(handle, value);                                    \
		Py_RETURN_NONE;                                                          \
	}

UPDATE_WITH(gauge, set, double, to_real)
UPDATE_WITH(gauge, add, double, to_real)
UPDATE_WITH(timer, observe, uint64_t, to_amount)
UPDATE_WITH(resource, acquired, uint64_t, to_amount)
UPDATE_WITH(resource, released, uint64_t, to_amount)
UPDATE_WITH(span, begin, uint64_t, to_amount)
UPDATE_WITH(span, event, uint64_t, to_amount)

static PyObject *span_record(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	statd_span span;
	uint64_t item;
	unsigned long long began;

	if (!PyArg_ParseTuple(arguments, "IO&K", &span.id, to_amount, &item, &began))
		return NULL;
	statd_span_record(span, item, began);
	Py_RETURN_NONE;
}

static PyObject *gauge_value(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	statd_gauge gauge;

	return PyArg_ParseTuple(arguments, "I", &gauge.id) ? PyFloat_FromDouble(statd_gauge_value(gauge)) : NULL;
}

/* An inert handle reads as zeros. */
static PyObject *timer_read(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	statd_timer timer;
	statd_timer_summary s = { 0 };

	if (!PyArg_ParseTuple(arguments, "I", &timer.id))
		return NULL;
	statd_timer_read(timer, &s);
	return Py_BuildValue("KKKKKKKK", s.count, s.sum_ns, s.min_ns, s.max_ns, s.second_max_ns, s.p50_ns, s.p90_ns,
	                     s.p99_ns);
}

static PyObject *resource_read(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	statd_resource resource;
	statd_resource_summary s = { 0 };

	if (!PyArg_ParseTuple(arguments, "I", &resource.id))
		return NULL;
	statd_resource_read(resource, &s);
	return Py_BuildValue("KKKKKKLL", s.acquire_attempts, s.acquired, s.acquired_bytes, s.release_attempts,
	                     s.released, s.released_bytes, s.live, s.live_bytes);
}

static PyObject *init(PyObject *Py_UNUSED(module), PyObject *name)
{
	const char *app;

	if (!to_text(name, &app))
		return NULL;

	int r = statd_init(app);

	return r == 0 || r == -EALREADY ? PyBool_FromLong(r == 0) : raise_errno(-r);
}

static PyObject *step(PyObject *Py_UNUSED(module), PyObject *number)
{
	uint64_t value;

	if (!to_amount(number, &value))
		return NULL;
	statd_step(value);
	Py_RETURN_NONE;
}

static PyObject *report(PyObject *Py_UNUSED(module), PyObject *arguments)
{
	const char *kind, *name, *op, *message;

	if (!PyArg_ParseTuple(arguments, "szzs:report", &kind, &name, &op, &message))
		return NULL;
	return status_result(statd_report(kind, name, op, message));
}

static PyObject *now(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
	return PyLong_FromUnsignedLongLong(statd_now());
}

static PyObject *profiling(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
	return PyBool_FromLong(statd_profiling());
}

PyMethodDef series_functions[] = {
	FUNCTION(counter_get, METH_VARARGS),
	FUNCTION(gauge_get, METH_VARARGS),
	FUNCTION(gauge_set, METH_VARARGS),
	FUNCTION(gauge_add, METH_VARARGS),
	FUNCTION(gauge_value, METH_VARARGS),
	FUNCTION(timer_get, METH_VARARGS),
	FUNCTION(timer_observe, METH_VARARGS),
	FUNCTION(timer_read, METH_VARARGS),
	FUNCTION(resource_get, METH_VARARGS),
	FUNCTION(resource_acquiring, METH_O),
	FUNCTION(resource_acquired, METH_VARARGS),
	FUNCTION(resource_releasing, METH_O),
	FUNCTION(resource_released, METH_VARARGS),
	FUNCTION(resource_read, METH_VARARGS),
	FUNCTION(heartbeat_get, METH_VARARGS),
	FUNCTION(heartbeat_beat, METH_O),
	FUNCTION(heartbeat_idle, METH_O),
	FUNCTION(span_get, METH_VARARGS),
	FUNCTION(span_begin, METH_VARARGS),
	FUNCTION(span_end, METH_O),
	FUNCTION(span_event, METH_VARARGS),
	FUNCTION(span_record, METH_VARARGS),
	FUNCTION(init, METH_O),
	FUNCTION(step, METH_O),
	FUNCTION(report, METH_VARARGS),
	FUNCTION(now, METH_NOARGS),
	FUNCTION(profiling, METH_NOARGS),
	{ 0 },
};
