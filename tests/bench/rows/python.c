/* The Python package. TENSOR_PYTHON names a Python with a newer PyTorch than Debian's. */
#include "tests/bench/bench.h"

#define COST(name, python, arguments)                                                                                \
	static double name##_cost(void)                                                                              \
	{                                                                                                            \
		daemon_start("");                                                                                    \
		return number_from("OMP_NUM_THREADS=1 \"" python "\" \"$(command -v python_costs.py)\" " arguments); \
	}

#define DEBIAN_PYTHON "/usr/bin/python3"
#define TENSOR_PYTHON "${TENSOR_PYTHON:-" DEBIAN_PYTHON "}"

COST(add, DEBIAN_PYTHON, "add")
COST(inc, DEBIAN_PYTHON, "inc")
COST(lookup, DEBIAN_PYTHON, "lookup")
COST(labels, DEBIAN_PYTHON, "labels")
COST(timed, DEBIAN_PYTHON, "timed")
COST(histogram, DEBIAN_PYTHON, "histogram")
COST(overhead, TENSOR_PYTHON, "overhead")
COST(ops, TENSOR_PYTHON, "ops")
COST(anomaly, TENSOR_PYTHON, "anomaly")
COST(many_series, DEBIAN_PYTHON, "series 10000")
COST(few_series, DEBIAN_PYTHON, "series 1000")
COST(many_parameters, TENSOR_PYTHON, "parameters 2000")
COST(few_parameters, TENSOR_PYTHON, "parameters 200")

ROW(360, scale_python_series, "Look up and add in Python, over 10,000 series", NANOSECONDS, many_series_cost,
    "1,000 series", few_series_cost, .times = 0.5)
ROW(361, scale_torch_parameters, "A step under --ops, for each of 2,000 parameter tensors", NANOSECONDS,
    many_parameters_cost, "200 tensors", few_parameters_cost, .times = 0.5)
ROW(400, python_add, "Add to a counter in Python", NANOSECONDS, add_cost, "prometheus_client", inc_cost, .times = 8)
ROW(401, python_lookup, "Look up by name and labels, then add, in Python", NANOSECONDS, lookup_cost,
    "prometheus_client", labels_cost, .times = 4)
ROW(402, python_timer, "Time a block in Python", NANOSECONDS, timed_cost, "prometheus_client", histogram_cost,
    .times = 4)
ROW(403, torch_default, "What statd.torch adds to 100 ms of training", NANOSECONDS, overhead_cost, .at_most = 3e6)
ROW(404, torch_ops, "A small transformer's step under --ops", NANOSECONDS, ops_cost, "detect_anomaly", anomaly_cost,
    .times = 1)
