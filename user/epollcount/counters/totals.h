/* The counts, times, histograms and errors of a set of epoll calls. */
#pragma once

#include "epollcount.h"
#include "lib/base/vector.h"
#include "lib/output/report.h"

struct error_count {
	__u32 errnum;
	__u64 count;
};

typedef VECTOR(struct error_count) error_counts;

struct totals {
	__u64 calls[CALL_KINDS];
	__u64 counters[COUNTERS];
	/* These include unfinished waits and busy stretches. `counters` and `buckets` do not. */
	__u64 waiting_ns, busy_ns;
	__u64 buckets[TIMES][HISTOGRAM_OCTAVES];
	/* The busy stretches in finer buckets; and the longest, which may be unfinished. */
	__u64 busy_steps[BUSY_STEPS], longest_busy_ns;
	error_counts errors;
};

__u64 *error_count_of(error_counts *errors, __u32 errnum);
void totals_add(struct totals *into, const struct totals *from);
void totals_clear(struct totals *totals);
/* The 99th percentile of the finished busy stretches, within 12%. False if there is none. */
bool totals_busy_p99(const struct totals *totals, uint64_t *ns);

/* How one loop or thread spent a report's interval. `interval_ns` is 0 if that is unknown. */
struct time_shares {
	uint64_t waiting_ns, busy_ns, interval_ns;
};

/* Adds a report row's columns. Without `has_results`, all but the call counts are null. */
void totals_report(struct report *row, const struct totals *totals, struct time_shares shares,
		   bool has_results, bool shows_histograms);

static inline __u64 totals_calls(const struct totals *totals)
{
	return totals->calls[CALL_EPOLL_WAIT] + totals->calls[CALL_EPOLL_PWAIT] +
	       totals->calls[CALL_EPOLL_PWAIT2];
}
