/* A span as LTTng-UST's two events. It reads this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER span
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/programs/lttng_span.h"

#if !defined(LTTNG_SPAN_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define LTTNG_SPAN_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(span, begin, LTTNG_UST_TP_ARGS(uint64_t, item),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, item, item)))
LTTNG_UST_TRACEPOINT_EVENT(span, end, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())

#endif

#include <lttng/tracepoint-event.h>
