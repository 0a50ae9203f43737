/* Adds version, loss and self-overhead metrics at each interval, and writes the file. */
#include "lib/run/export.h"

#include <sys/resource.h>

#include "lib/base/clock.h"
#include "lib/base/counter.h"
#include "lib/cli/options.h"

static const struct metric info = { "info", METRIC_GAUGE,
				    "Always 1; labels give the version and tracing method." };
static const struct metric lost = { "lost_total", METRIC_COUNTER,
				    "What was dropped or missed, by cause." };
static const struct metric observed = { "observed_seconds_total", METRIC_COUNTER,
					"The time that the other metrics cover.", true };
static const struct metric cpu = { "cpu_seconds_total", METRIC_COUNTER,
				   "The tool's own CPU time, without that of its probes.", true };
static const struct metric memory = { "peak_resident_bytes", METRIC_GAUGE,
				      "Peak resident memory of the tool's process." };
static const struct metric written = { "last_report_timestamp_seconds", METRIC_GAUGE,
				       "When this file was written.", true };

static void add_own_cost(struct exporter *exporter)
{
	struct metrics *metrics = &exporter->metrics;
	struct timespec used;
	struct rusage usage;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	getrusage(RUSAGE_SELF, &usage);
	metrics_add(metrics, &cpu, (struct labels){ 0 },
		    counter_delta(&exporter->cpu_ns, clock_ns_of(used)));
	metrics_add(metrics, &memory, (struct labels){ 0 }, (uint64_t)usage.ru_maxrss * 1024);
}

int exporter_write(struct exporter *exporter, const struct exported_interval *interval)
{
	struct metrics *metrics = &exporter->metrics;
	int err;

	metrics_add(metrics, &info,
		    (struct labels){ "version", PROBEKIT_VERSION, interval->method_key,
				     interval->method },
		    1);
	vector_for_each(loss, interval->losses)
		metrics_add(metrics, &lost, (struct labels){ "cause", loss->cause }, loss->count);
	metrics_add(metrics, &observed, (struct labels){ 0 }, interval->duration_ns);
	add_own_cost(exporter);
	metrics_add(metrics, &written, (struct labels){ 0 }, clock_realtime_of(clock_kernel_ns()));

	/* Counters are cumulative, so a failed write loses no counts: the next one has them. */
	err = metrics_write(metrics);
	if (err && !exporter->is_failing && !interval->is_final)
		log_note("%s; trying again at each interval", error_message());
	exporter->is_failing = err != 0;
	return interval->is_final ? err : 0;
}
