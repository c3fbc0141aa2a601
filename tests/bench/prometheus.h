/* The same loops as in rows/library.c, on prometheus-cpp. Each checks its total and gives the cost of one turn. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DURATIONS 1024
#define QUEUES 1000

double prometheus_observe(const uint64_t *durations, unsigned turns);
double prometheus_look_up(char *const *queues, unsigned turns);

#ifdef __cplusplus
}
#endif
