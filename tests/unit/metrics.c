/* Tests how Prometheus metrics accumulate over intervals. */
#include "lib/output/metrics.h"

#include "lib/base/file.h"
#include "unit.h"

Test(metrics, intervals_add_up_in_fixed_buckets_and_gauges_start_afresh)
{
	static const struct metric times = { "t_seconds", METRIC_HISTOGRAM, "T.", true, 10, 11 };
	static const struct metric gauge = { "g", METRIC_GAUGE, "G." };
	char directory[] = "/tmp/probekit-unit-XXXXXX", *text;
	struct metrics metrics = { 0 };

	cr_assert(mkdtemp(directory) && !chdir(directory) &&
		  !metrics_open(&metrics, "x", "x.prom"));
	metrics_add(&metrics, &gauge, (struct labels){ "name", "a\"\\\n" }, 5);
	for (int interval = 0; interval < 2; interval++) {
		metrics_begin_interval(&metrics);
		metrics_observe(&metrics, &times, (struct labels){ 0 }, 1024, 1, 1000);
		metrics_observe(&metrics, &times, (struct labels){ 0 }, 4096, 2, 1000000000);
	}
	cr_assert_eq(metrics_write(&metrics), 0);
	text = file_read("x.prom");
	cr_assert_str_eq(text, "# HELP x_g G.\n# TYPE x_g gauge\nx_g{name=\"a\\\"\\\\\\\\x0a\"} 0\n"
			       "# HELP x_t_seconds T.\n# TYPE x_t_seconds histogram\n"
			       "x_t_seconds_bucket{le=\"0.000001024\"} 2\n"
			       "x_t_seconds_bucket{le=\"0.000002048\"} 2\n"
			       "x_t_seconds_bucket{le=\"+Inf\"} 6\n"
			       "x_t_seconds_sum 2.000002000\nx_t_seconds_count 6");
	free(text);
	cr_assert(!unlink("x.prom") && !rmdir(directory));
}
