#include "run/export.h"

#include <sys/resource.h>

#include "base/clock.h"

static const struct metric info = { "info", METRIC_GAUGE,
				    "1, with the version and the method in use." };
static const struct metric lost = { "lost_total", METRIC_COUNTER,
				    "What was dropped or missed, by cause." };
static const struct metric observed = { "observed_seconds_total", METRIC_COUNTER,
					"The time that the other metrics cover.", true };
static const struct metric cpu = { "cpu_seconds_total", METRIC_COUNTER,
				   "The tool's own CPU time, without that of its probes.", true };
static const struct metric memory = { "peak_resident_bytes", METRIC_GAUGE,
				      "The most memory that the tool's process has had." };
static const struct metric written = { "last_report_timestamp_seconds", METRIC_GAUGE,
				       "When this file was written.", true };

static void add_own_cost(struct metrics *metrics)
{
	static __u64 reported_ns;
	struct timespec used;
	struct rusage usage;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	getrusage(RUSAGE_SELF, &usage);
	metrics_add(metrics, &cpu, (struct labels){ 0 },
		    counter_advance(&reported_ns, clock_ns_of(used)));
	metrics_add(metrics, &memory, (struct labels){ 0 }, (uint64_t)usage.ru_maxrss * 1024);
}

int export_metrics(struct run *run, const struct report *report)
{
	struct metrics *metrics = &run->metrics;
	const struct tool *tool = run->tool;
	static bool is_failing;
	int err;

	metrics_begin_interval(metrics);
	tool->add_metrics(metrics, report);
	metrics_add(metrics, &info,
		    (struct labels){ "version", PROBEKIT_VERSION, tool->method_key,
				     tool->methods[run->method] },
		    1);
	report_for_each(cause, report_find(report, "lost_by_cause"))
		metrics_add(metrics, &lost, (struct labels){ "cause", cause->key }, cause->number);
	metrics_add(metrics, &observed, (struct labels){ 0 },
		    report_number_at(report, "duration_ns"));
	add_own_cost(metrics);
	metrics_add(metrics, &written, (struct labels){ 0 }, clock_date_of(clock_kernel_ns()));

	/* The series go on adding up, so a disk that is full for a while costs no counts. */
	err = metrics_write(metrics);
	if (err && !is_failing && !run->is_final)
		log_note("%s; trying again at each interval", error_message());
	is_failing = err != 0;
	return run->is_final ? err : 0;
}
