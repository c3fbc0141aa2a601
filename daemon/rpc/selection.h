/* Which processes a profile method is about. It is the start of that method's job. */
#pragma once

#include "daemon/input/profiler.h"
#include "daemon/input/sampler.h"
#include "daemon/rpc/call.h"

struct selection {
	pid_t pid;
	bool flight;
	struct filter filter;
	struct catch_up catch_up;
};

/* Starts a job of `size` the first time, and catches up. Returns PROGRESS_DONE when the method can go on. */
int selection_prepare(struct call *call, size_t size, bool takes_flight);

bool recording_selected(const struct call *call, const struct recording *recording);
/* The selected recording with the next higher id, or NULL. */
struct recording *selected_after(const struct call *call, uint64_t id);

int fail_no_recording(struct call *call);
