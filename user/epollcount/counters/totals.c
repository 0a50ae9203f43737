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
	vector_for_each(error, &from->errors)
		*error_count_of(&into->errors, error->errnum) += error->count;
}

void totals_clear(struct totals *totals)
{
	vector_free(&totals->errors);
	*totals = (struct totals){ 0 };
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
		{ "wait", "waits" },
		{ "busy", "busy stretches" },
		{ "timeout", "timeouts asked for" },
		{ "overshoot", "overshoot of timeouts" },
	};
	struct report *histogram;
	__u64 count = 0;

	for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
		count += totals->buckets[time][i];
	histogram = report_add(row, REPORT_OBJECT, names[time][0],
			       is_shown && count ? names[time][1] : NULL);
	report_count(histogram, "count", "count", count);
	report_duration(histogram, "sum_ns", "sum", totals->counters[COUNTER_FIRST_TIME + time]);
	report_octave_buckets(histogram, "", totals->buckets[time]);
	return histogram;
}

static void add_results(struct report *row, const struct totals *totals, bool shows_histograms)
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
	report_duration(row, "wait_ns", "WAITING", totals->waiting_ns);
	report_duration(row, "busy_ns", "BUSY", totals->busy_ns);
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

void totals_report(struct report *row, const struct totals *totals, bool has_results,
		   bool shows_histograms)
{
	static const char *const calls[CALL_KINDS] = { "epoll_wait", "epoll_pwait",
						       "epoll_pwait2" };
	struct report *results = report_add(NULL, REPORT_OBJECT, NULL, NULL), *by_call;

	report_count(row, "calls", "CALLS", totals_calls(totals));
	add_results(results, totals, shows_histograms);
	if (has_results)
		report_take_members(row, results);
	report_for_each(result, results)
		report_add(row, REPORT_UNKNOWN, result->key, NULL);
	report_free(results);
	by_call = report_add(row, REPORT_TALLY, "by_syscall", has_results ? NULL : "SYSTEM CALLS");
	for (size_t call = 0; call < CALL_KINDS; call++)
		report_count(by_call, calls[call], NULL, totals->calls[call]);
}
