/* Adds up struct totals, and formats one as the columns and histograms of a report row. */
#include "epollcount/counters/totals.h"

#include "lib/base/table.h"
#include "lib/output/histogram.h"

__u64 *error_count_of(error_counts *errors, __u32 errnum)
{
	struct error_count *added;

	vector_for_each(error, errors)
		if (error->errnum == errnum)
			return &error->count;
	added = vector_push(errors);
	added->errnum = errnum;
	return &added->count;
}

void totals_add(struct totals *into, const struct totals *from)
{
	for (size_t i = 0; i < CALL_KINDS; i++)
		into->calls[i] += from->calls[i];
	for (size_t i = 0; i < COUNTERS; i++)
		into->counters[i] += from->counters[i];
	into->waiting_ns += from->waiting_ns;
	into->busy_ns += from->busy_ns;
	for (size_t time = 0; time < TIMES; time++)
		for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
			into->buckets[time][i] += from->buckets[time][i];
	for (size_t i = 0; i < BUSY_STEPS; i++)
		into->busy_steps[i] += from->busy_steps[i];
	if (from->longest_busy_ns > into->longest_busy_ns)
		into->longest_busy_ns = from->longest_busy_ns;
	vector_for_each(error, &from->errors)
		*error_count_of(&into->errors, error->errnum) += error->count;
}

void totals_clear(struct totals *totals)
{
	vector_free(&totals->errors);
	*totals = (struct totals){ 0 };
}

bool totals_busy_p99(const struct totals *totals, uint64_t *ns)
{
	uint64_t count = 0, seen = 0;

	for (size_t i = 0; i < BUSY_STEPS; i++)
		count += totals->busy_steps[i];
	for (unsigned int i = 0; count && i < HISTOGRAM_OVERFLOW / BUSY_STEP_WIDTH; i++) {
		uint64_t low = i ? histogram_upper_bound(i * BUSY_STEP_WIDTH - 1) : 0;

		seen += totals->busy_steps[i];
		if (seen * 100 < count * 99)
			continue;
		*ns = (low + histogram_upper_bound((i + 1) * BUSY_STEP_WIDTH - 1)) / 2;
		*ns = *ns < totals->longest_busy_ns ? *ns : totals->longest_busy_ns;
		return true;
	}
	return false;
}

/* A seccomp filter can return any errno, including one that has no name. */
static const char *errno_name(__u32 errnum)
{
	const char *name = strerrorname_np((int)errnum);
	char *number;

	if (name)
		return name;
	number = xasprintf("E%u", errnum);
	name = intern(number);
	free(number);
	return name;
}

static struct report *add_histogram(struct report *row, const struct totals *totals,
				    enum epoll_time time, bool is_shown)
{
	static const char *const names[TIMES][2] = {
		[TIME_WAITING] = { "wait", "waits" },
		[TIME_BUSY] = { "busy", "busy stretches" },
		[TIME_ASKED] = { "timeout", "timeouts asked for" },
		[TIME_OVERSHOOT] = { "overshoot", "overshoot of timeouts" },
	};
	struct report *histogram;
	__u64 count = 0;

	for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
		count += totals->buckets[time][i];
	histogram = report_add(row, REPORT_OBJECT, names[time][0],
			       is_shown && count ? names[time][1] : NULL);
	report_count(histogram, "count", "count", count);
	report_duration(histogram, "sum_ns", "sum", totals->counters[COUNTER_FIRST_TIME + time]);
	report_octave_buckets(histogram, "", totals->buckets[time], 0);
	return histogram;
}

/* Several threads can wait in one loop at once, so their sum is cut to the time that is left. */
static void add_times(struct report *row, const struct totals *totals, struct time_shares shares)
{
	uint64_t busy = shares.busy_ns < shares.interval_ns ? shares.busy_ns : shares.interval_ns;
	uint64_t rest = shares.interval_ns - busy, p99 = 0;
	bool has_p99 = totals_busy_p99(totals, &p99);

	report_duration(row, "wait_ns", NULL, totals->waiting_ns);
	report_duration(row, "busy_ns", NULL, totals->busy_ns);
	report_share(row, "wait_share", "WAITING",
		     shares.waiting_ns < rest ? shares.waiting_ns : rest, shares.interval_ns);
	report_share(row, "busy_share", "BUSY", busy, shares.interval_ns);
	report_number_if(has_p99, row, REPORT_DURATION, "busy_p99_ns", "P99", p99);
	report_number_if(has_p99 || totals->longest_busy_ns, row, REPORT_DURATION, "busy_max_ns",
			 "MAX", totals->longest_busy_ns);
}

static void add_results(struct report *row, const struct totals *totals, struct time_shares shares,
			bool shows_histograms)
{
	const __u64 *counters = totals->counters;
	struct report *errors, *timeouts;

	report_count(row, "ready", "READY", counters[COUNTER_READY]);
	report_count(row, "events", "EVENTS", counters[COUNTER_EVENTS]);
	report_ratio(row, "events_per_call", "EV/CALL", counters[COUNTER_EVENTS],
		     counters[COUNTER_READY]);
	report_count(row, "full_batches", "FULL", counters[COUNTER_FULL_BATCHES]);
	report_count(row, "timeouts", "TIMEOUTS", counters[COUNTER_TIMEOUTS]);
	report_count(row, "empty_polls", "EMPTY", counters[COUNTER_EMPTY_POLLS]);
	add_times(row, totals, shares);
	errors = report_add(row, REPORT_TALLY, "errors", "ERRORS");
	vector_for_each(error, &totals->errors)
		report_count(errors, errno_name(error->errnum), NULL, error->count);
	add_histogram(row, totals, TIME_WAITING, shows_histograms);
	add_histogram(row, totals, TIME_BUSY, shows_histograms);
	timeouts = add_histogram(row, totals, TIME_ASKED, shows_histograms);
	report_count(timeouts, "zero", "also zero",
		     counters[COUNTER_EMPTY_POLLS] + counters[COUNTER_READY_POLLS]);
	report_count(timeouts, "infinite", "infinite", counters[COUNTER_UNLIMITED]);
	add_histogram(row, totals, TIME_OVERSHOOT, shows_histograms);
}

void totals_report(struct report *row, const struct totals *totals, struct time_shares shares,
		   bool has_results, bool shows_histograms)
{
	static const char *const calls[CALL_KINDS] = { "epoll_wait", "epoll_pwait",
						       "epoll_pwait2" };
	struct report *results = report_add(NULL, REPORT_OBJECT, NULL, NULL), *by_call;

	report_count(row, "calls", "CALLS", totals_calls(totals));
	add_results(results, totals, shares, shows_histograms);
	if (has_results)
		report_take_members(row, results);
	report_for_each(result, results)
		report_add(row, REPORT_UNKNOWN, result->key, NULL);
	report_free(results);
	by_call = report_add(row, REPORT_TALLY, "by_syscall", has_results ? NULL : "SYSTEM CALLS");
	for (size_t call = 0; call < CALL_KINDS; call++)
		report_count(by_call, calls[call], NULL, totals->calls[call]);
}
