/* Counters, gauges, timers and resources. */
#include <math.h>
#include <string.h>

#include "handle.h"
#include "proto/limits.h"

struct naming {
	const char *name, *labels[2 * LABELS_MAX + 1];
	PyObject *keywords; /* the labels as text; it keeps the strings above alive */
	unsigned flags;
};

static void naming_clear(struct naming *naming)
{
	Py_XDECREF(naming->keywords);
}

/* A number is written as the daemon writes one that a JSON client sends, so that both name one series. */
static PyObject *label_text(PyObject *name, PyObject *value)
{
	AUTO(drop_object) PyObject *number = plain_number(value);

	if (!number)
		return nullptr;
	if (PyBool_Check(number))
		return PyUnicode_FromString(number == Py_True ? "true" : "false");
	if (PyLong_Check(number))
		return PyNumber_ToBase(number, 10);
	if (!PyFloat_Check(number))
		return PyErr_Format(PyExc_TypeError, "the label %R must be a str or a number, not %R", name,
		                    (PyObject *)Py_TYPE(value));

	double real = PyFloat_AsDouble(number);
	AUTO(drop_object) PyObject *simplest = fmod(real, 1) == 0 ? PyLong_FromDouble(real) : PyFloat_FromDouble(real);

	return simplest ? PyObject_Repr(simplest) : nullptr;
}

/* Returns the text, which `naming` holds. The caller's own dict is left as it was. */
static PyObject *label_convert(struct naming *naming, PyObject *given, PyObject *name, PyObject *value)
{
	AUTO(drop_object) PyObject *text = label_text(name, value);

	if (text && naming->keywords == given) {
		naming->keywords = PyDict_Copy(given);
		Py_DECREF(given);
	}
	return text && naming->keywords && PyDict_SetItem(naming->keywords, name, text) == 0 ? text : nullptr;
}

/* `flag` is a keyword that is no label but sets STATD_UNPAIRED, or NULL. */
static bool naming_parse(struct naming *naming, PyObject *arguments, PyObject *keywords, const char *flag)
{
	const char **next = naming->labels;
	PyObject *name, *value;

	naming->keywords = Py_XNewRef(keywords);
	if (PyTuple_Size(arguments) != 1) {
		PyErr_SetString(PyExc_TypeError, "expected the series' name, and then its labels as keywords");
		return false;
	}
	for (Py_ssize_t place = 0; keywords && PyDict_Next(keywords, &place, &name, &value);) {
		if (!to_text(name, &next[0]))
			return false;
		if (flag && strcmp(next[0], flag) == 0) {
			int set = PyObject_IsTrue(value);

			if (set < 0)
				return false;
			naming->flags = set ? STATD_UNPAIRED : 0;
			continue;
		}
		if (next == &naming->labels[2 * LABELS_MAX]) {
			raise_errno(E2BIG);
			return false;
		}
		if (!PyUnicode_CheckExact(value) && !PyUnicode_Check(value))
			value = label_convert(naming, keywords, name, value);
		if (!value || !to_text(value, &next[1]))
			return false;
		next += 2;
	}
	*next = nullptr;
	return to_text(PyTuple_GetItem(arguments, 0), &naming->name);
}

#define NEW(kind, flag, ...)                                                                                     \
	static PyObject *kind##_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)                 \
	{                                                                                                        \
		AUTO(naming_clear) struct naming naming = {};                                                    \
                                                                                                                 \
		if (!naming_parse(&naming, arguments, keywords, flag))                                           \
			return nullptr;                                                                          \
		return handle_new(type, WITHOUT_GIL(has_readers, statd_##kind##_get(__VA_ARGS__).id), arguments, \
		                  naming.keywords);                                                              \
	}

NEW(counter, nullptr, naming.name, naming.labels)
NEW(gauge, nullptr, naming.name, naming.labels)
NEW(timer, nullptr, naming.name, naming.labels)
NEW(resource, "unpaired", naming.name, naming.labels, naming.flags)

static int to_real(PyObject *object, double *ret_real)
{
	*ret_real = PyFloat_AsDouble(object);
	return *ret_real != -1 || !PyErr_Occurred();
}

/* Nanoseconds, or a timedelta. A fraction is refused, since it is most likely seconds. */
static int to_duration(PyObject *object, uint64_t *ret_ns)
{
	if (PyFloat_Check(object) && fmod(PyFloat_AsDouble(object), 1) != 0) {
		PyErr_Format(PyExc_TypeError, "observe() takes whole nanoseconds or a timedelta, not %R", object);
		return false;
	}
	if (PyLong_CheckExact(object) || !PyObject_HasAttrString(object, "total_seconds"))
		return to_amount(object, ret_ns);

	AUTO(drop_object) PyObject *seconds = PyObject_CallMethod(object, "total_seconds", nullptr);
	double real;

	if (!seconds || !to_real(seconds, &real))
		return false;

	AUTO(drop_object) PyObject *ns = PyLong_FromDouble(round(real * 1e6) * 1e3);

	return ns && to_amount(ns, ret_ns);
}

#define REQUIRED (-1)

/* The method `verb`, whose one argument is called `name` and is `otherwise` if it is left out. */
#define UPDATE(kind, verb, name, type, convert, otherwise)                                                             \
	static PyObject *kind##_##verb(struct handle *handle, PyObject *const *arguments, Py_ssize_t count,            \
	                               PyObject *names)                                                                \
	{                                                                                                              \
		type value = (type)(otherwise);                                                                        \
		PyObject *given;                                                                                       \
                                                                                                                       \
		if (!one_argument(#verb, name, arguments, count, names, &given) || (given && !convert(given, &value))) \
			return nullptr;                                                                                \
		if (!given && (otherwise) == REQUIRED)                                                                 \
			return PyErr_Format(PyExc_TypeError, #verb "() needs its argument, " name);                    \
		statd_##kind##_##verb((statd_##kind){ handle->id }, value);                                            \
		Py_RETURN_NONE;                                                                                        \
	}

UPDATE(counter, add, "n", uint64_t, to_amount, 1)
UPDATE(gauge, set, "value", double, to_real, REQUIRED)
UPDATE(gauge, add, "step", double, to_real, 1)
UPDATE(timer, observe, "ns", uint64_t, to_duration, REQUIRED)
UPDATE(resource, acquired, "bytes", uint64_t, to_amount, 0)
UPDATE(resource, released, "bytes", uint64_t, to_amount, 0)

static PyObject *resource_acquiring(struct handle *handle, PyObject *Py_UNUSED(unused))
{
	statd_resource_acquiring((statd_resource){ handle->id });
	Py_RETURN_NONE;
}

static PyObject *resource_releasing(struct handle *handle, PyObject *Py_UNUSED(unused))
{
	statd_resource_releasing((statd_resource){ handle->id });
	Py_RETURN_NONE;
}

static PyObject *counter_value(struct handle *handle, void *Py_UNUSED(unused))
{
	return PyLong_FromUnsignedLongLong(statd_counter_value((statd_counter){ handle->id }));
}

static PyObject *gauge_value(struct handle *handle, void *Py_UNUSED(unused))
{
	return PyFloat_FromDouble(statd_gauge_value((statd_gauge){ handle->id }));
}

static bool overlaps(const struct handle *handle)
{
	return handle->running && PyDict_Size(handle->running);
}

static PyObject *timer_enter(struct handle *handle, PyObject *Py_UNUSED(unused))
{
	if (handle->began || overlaps(handle))
		return PyObject_CallMethod(&handle->base, "_begin", nullptr);
	handle->began = clock_ns(CLOCK_MONOTONIC);
	return Py_NewRef(&handle->base);
}

static PyObject *timer_exit(struct handle *handle, PyObject *const *Py_UNUSED(arguments), Py_ssize_t Py_UNUSED(count))
{
	if (!handle->began || overlaps(handle))
		return PyObject_CallMethod(&handle->base, "_end", nullptr);
	statd_timer_observe((statd_timer){ handle->id }, clock_ns(CLOCK_MONOTONIC) - handle->began);
	handle->began = 0;
	Py_RETURN_NONE;
}

/* An inert handle reads as zeros. */
static PyObject *timer_read(struct handle *handle, PyObject *Py_UNUSED(unused))
{
	statd_timer_summary s = {};

	statd_timer_read((statd_timer){ handle->id }, &s);
	return Py_BuildValue("KKKKKKKK", s.count, s.sum_ns, s.min_ns, s.max_ns, s.second_max_ns, s.p50_ns, s.p90_ns,
	                     s.p99_ns);
}

static PyObject *resource_read(struct handle *handle, PyObject *Py_UNUSED(unused))
{
	statd_resource_summary s = {};

	statd_resource_read((statd_resource){ handle->id }, &s);
	return Py_BuildValue("KKKKKKLL", s.acquire_attempts, s.acquired, s.acquired_bytes, s.release_attempts,
	                     s.released, s.released_bytes, s.live, s.live_bytes);
}

static PyMethodDef counter_methods[] = {
	METHOD("add", counter_add, ONE_ARGUMENT, "add($self, /, n=1)\n--\n\nAdds a whole number that is not negative."),
	{},
};
static PyGetSetDef counter_properties[] = {
	{ "value", (getter)counter_value, nullptr, "What this process has added.", nullptr },
	{},
};
static PyMethodDef gauge_methods[] = {
	METHOD("set", gauge_set, ONE_ARGUMENT, "set($self, /, value)\n--\n\n"),
	METHOD("add", gauge_add, ONE_ARGUMENT, "add($self, /, step=1)\n--\n\n"),
	{},
};
static PyGetSetDef gauge_properties[] = { { "value", (getter)gauge_value, nullptr, nullptr, nullptr }, {} };
static PyMethodDef timer_methods[] = {
	METHOD("observe", timer_observe, ONE_ARGUMENT, "observe($self, /, ns)\n--\n\nAlso takes a timedelta."),
	METHOD("__enter__", timer_enter, METH_NOARGS, nullptr),
	METHOD("__exit__", timer_exit, METH_FASTCALL, nullptr),
	METHOD("_read", timer_read, METH_NOARGS, nullptr),
	{},
};
static PyMethodDef resource_methods[] = {
	METHOD("acquiring", resource_acquiring, METH_NOARGS, "Counts an attempt."),
	METHOD("acquired", resource_acquired, ONE_ARGUMENT, "acquired($self, /, bytes=0)\n--\n\n"),
	METHOD("releasing", resource_releasing, METH_NOARGS, "Counts an attempt."),
	METHOD("released", resource_released, ONE_ARGUMENT, "released($self, /, bytes=0)\n--\n\n"),
	METHOD("_read", resource_read, METH_NOARGS, nullptr),
	{},
};

const struct handle_class series_classes[] = {
	{ "statd.Counter", "Counter(name, /, **labels)\n--\n\nA total that only rises.", counter_new, counter_methods,
	  counter_properties },
	{ "statd.Gauge", "Gauge(name, /, **labels)\n--\n\nOne value for the whole process.", gauge_new, gauge_methods,
	  gauge_properties },
	{ "statd._native.Timer", "Timer(name, /, **labels)\n--\n\n", timer_new, timer_methods, nullptr },
	{ "statd._native.Resource", "Resource(name, /, *, unpaired=False, **labels)\n--\n\n", resource_new,
	  resource_methods, nullptr },
	{},
};
