/* The methods. docs/protocol.md describes them. */
#pragma once

#include "daemon/rpc/call.h"

typedef int method(struct call *call, uint64_t deadline);

method method_hello, method_doorbell;
method method_push, method_counter_get, method_counter_add;
method method_beat, method_idle, method_span_begin, method_span_end, method_span_record, method_span_event, method_step;
method method_profile_start, method_profile_stop, method_profile_clear, method_profile_save, method_profile_summary;
method method_report, method_watch_add, method_watch_sample, method_watch_remove;
method method_watch_check, method_watch_ops, method_watch_clear, method_watch_history;
method method_reset, method_forget;
method method_track, method_untrack, method_ended;
method method_devices_update;
method method_status, method_dump, method_metrics;
