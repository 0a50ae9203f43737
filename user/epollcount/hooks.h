/* Chooses the programs of each backend. */
#pragma once

#include <stdint.h>

struct epollcount_bpf;

int hooks_use_fentry(struct epollcount_bpf *skel);
void hooks_use_tracepoints(struct epollcount_bpf *skel);
/* Calls that went uncounted because the kernel skipped an entry program. */
uint64_t hooks_skipped_entries(const struct epollcount_bpf *skel);
