/* The user-space side of bpf/probesample/calls.bpf.h. */
#pragma once

#include "probesample/plan.h"

struct probesample_bpf;

struct call_sweeper {
	uint64_t without_room, swept_at;
};

/* Sizes the maps, and has the programs for a thread's exit loaded. Call before loading. */
void open_calls_configure(struct probesample_bpf *skel, const struct plan *plan, bool in_kernel);
/* If calls have found no room, frees that of the calls whose process has gone. */
int open_calls_sweep(struct call_sweeper *sweeper, struct probesample_bpf *skel);
