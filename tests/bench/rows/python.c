/* The Python package. TENSOR_PYTHON names a Python with a newer PyTorch than Debian's. */
#include "tests/bench/bench.h"

#define COST(name, python)                                                                                       \
	static double name##_cost(void)                                                                          \
	{                                                                                                        \
		daemon_start("");                                                                                \
		return number_from("OMP_NUM_THREADS=1 \"" python "\" \"$(command -v python_costs.py)\" " #name); \
	}

#define DEBIAN_PYTHON "/usr/bin/python3"
#define TENSOR_PYTHON "${TENSOR_PYTHON:-" DEBIAN_PYTHON "}"

COST(add, DEBIAN_PYTHON)
COST(inc, DEBIAN_PYTHON)
COST(overhead, TENSOR_PYTHON)
COST(ops, TENSOR_PYTHON)
COST(anomaly, TENSOR_PYTHON)

ROW(400, python_add, "Add to a counter in Python", NANOSECONDS, add_cost, "prometheus_client", inc_cost, .times = 8)
ROW(401, torch_default, "What statd.torch adds to 100 ms of training", NANOSECONDS, overhead_cost, .at_most = 3e6)
ROW(402, torch_ops, "A small transformer's step under --ops", NANOSECONDS, ops_cost, "detect_anomaly", anomaly_cost,
    .times = 1)
