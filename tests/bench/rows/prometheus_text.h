/* The series of rows/prometheus.c, on prometheus-cpp. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#define SCRAPED_FAMILIES 100
#define SCRAPED_QUEUES 1000
#define SCRAPED_VALUE 1234567

double prometheus_serialize(void);

#ifdef __cplusplus
}
#endif
