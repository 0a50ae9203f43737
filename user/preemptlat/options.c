/* preemptlat's option table, help text, defaults and checks of option combinations. */
#include "preemptlat/options.h"

#include "lib/base/clock.h"
#include "lib/run/target.h"
#include "preemptlat/engines/engine.h"

#define DEFAULT_THRESHOLD_NS (100 * NS_PER_US)
#define DEFAULT_TOP 5
#define NOT_GIVEN UINT64_MAX

const char *const kind_names[KINDS] = { "preempt", "irq" };

static struct preemptlat_options parsed = {
	.threshold_ns = NOT_GIVEN,
	.period_ns = NS_PER_MS,
	.priority = 95,
};

const struct preemptlat_options *const preemptlat_options = &parsed;

#define SET(member) &parsed.member

static const struct cli_option options[] = {
	{ "engine", .text = SET(engine), .choice_at = engine_name_at,
	  .help = "exact; sampled on any kernel; or with no thread or timer" },
	{ "kind", .text = SET(kind), .choices = "preempt|irq",
	  .help = "measure only preempt-off or only irq-off latency" },
	{ "victims", .flag = SET(victims),
	  .help = "also time every task's waits for a CPU; -p, -t, -c and --comm pick some" },
	{ "threshold", 0, "TIME", .threshold = SET(threshold_ns),
	  .help = "record longer latencies as events, with stacks (default 100us)" },
	{ "period", 0, "TIME", .threshold = SET(period_ns), .min = 100 * NS_PER_US,
	  .max = NS_PER_SECOND, .help = "how often the canary wakes (default 1ms)" },
	{ "priority", 0, "N", .number = SET(priority), .min = 1, .max = 99,
	  .help = "the canary's SCHED_FIFO priority (default 95)" },
	{ "no-user-stacks", .flag = SET(omits_user_stacks),
	  .help = "copy no user stacks, and follow no mappings" },
	{ "linear", 0, "WIDTH", .threshold = SET(linear_width_ns), .min = 1, .max = NS_PER_SECOND,
	  .help = "use 4096 linear buckets of this width, such as 256ns" },
	{ "per-cpu", .flag = SET(per_cpu), .help = "show each CPU's histogram, and every bucket" },
	{ "top", 0, "N", .number = SET(top), .min = 1, .max = 100,
	  .help = "how many rows each table of the text has (default 5)" },
	{ "sort", .text = SET(sort), .choices = "max|total",
	  .help = "also show the sites, by longest event or by total time" },
	{ "events", .flag = SET(events), .help = "also print each latency event as it happens" },
	{ "format", .text = SET(format), .choices = "text|json|folded",
	  .help = "output format; folded gives stacks weighted by nanoseconds" },
	{ "html", 0, "FILE", .text = SET(html_path),
	  .help = "also write a page with heat maps and a flame graph" },
	{ "fail-above", 0, "TIME", .threshold = SET(fail_above_ns), .min = 1,
	  .help = "exit with 4 if any latency exceeds TIME" },
	{ "stop-above", 0, "TIME", .threshold = SET(stop_above_ns), .min = 1,
	  .help = "end the run at the first latency that exceeds TIME" },
	{ 0 },
};

const struct cli_command preemptlat_cli = {
	.name = "preemptlat",
	.usage = "[OPTIONS] [interval [count]] [-- COMMAND...]",
	.summary = "Measure how long each CPU cannot schedule, who waits, and which code holds it.",
	.examples =
		"  preemptlat -d 10                      histograms and culprits of ten seconds\n"
		"  preemptlat -p 1234 -d 10              and how long that process waited, and "
		"why\n"
		"  preemptlat --engine passive -C 3      leave CPU 3 undisturbed\n"
		"  preemptlat --events --threshold 1ms   each event as it happens\n"
		"  preemptlat --html report.html -d 1m   heat maps and a flame graph\n"
		"  preemptlat --fail-above 2ms -- ./job  a gate for CI\n",
	.tables = { options },
	.max_operands = 2,
	.takes_command = true,
};

bool options_want_kind(enum latency_kind kind)
{
	return !preemptlat_options->kind || !strcmp(preemptlat_options->kind, kind_names[kind]);
}

bool options_want_format(const char *format)
{
	return preemptlat_options->format && !strcmp(preemptlat_options->format, format);
}

static uint64_t at_most(uint64_t value, uint64_t limit_if_given)
{
	return limit_if_given && limit_if_given < value ? limit_if_given : value;
}

int options_resolve(const struct common_options *common)
{
	struct preemptlat_options *set = &parsed;

	set->victims |= target_has_listed_ids(&common->target) || common->target.cgroup ||
			common->target.comm;
	set->top_is_given = set->top != 0;
	set->top = set->top ?: DEFAULT_TOP;
	set->timestamps = common->timestamps;
	/* Whatever ends or fails the run should be a latency event, so that it has a stack. */
	if (set->threshold_ns == NOT_GIVEN)
		set->threshold_ns = at_most(at_most(DEFAULT_THRESHOLD_NS, set->stop_above_ns),
					    set->fail_above_ns);
	if (set->stop_above_ns && set->stop_above_ns < set->threshold_ns)
		return error_usage("--stop-above must not be below --threshold");
	if (common->json && set->format && !options_want_format("json"))
		return error_usage("-j does not go with --format %s", set->format);
	if (options_want_format("folded") && (set->events || common->check))
		return error_usage("--format folded does not go with --events or --check");

	return 0;
}
