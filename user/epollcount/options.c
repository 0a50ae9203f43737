/* epollcount's option table and help text, and the checks for conflicting options. */
#include "epollcount/options.h"

#include "epollcount/backends/backend.h"
#include "lib/base/clock.h"

static struct epollcount_options parsed;
const struct epollcount_options *const epollcount_options = &parsed;

#define SET(member) &parsed.member

static const struct cli_option options[] = {
	{ "by", .text = SET(by), .choices = "process|thread|epoll|cgroup",
	  .help = "also count by thread, epoll instance or cgroup" },
	{ "blocked", 0, "TIME", .threshold = SET(stall_ns), .min = NS_PER_MS,
	  .max = 3600 * NS_PER_SECOND,
	  .help = "report a loop that goes longer than this between waits (default 100ms)" },
	{ "fail-on-finding", .flag = SET(fail_on_finding),
	  .help = "exit with status 4 if there is any finding" },
	{ "no-diagnosis", .flag = SET(no_diagnosis),
	  .help = "count and time waits, but report no findings" },
	{ "count-only", .flag = SET(count_only),
	  .help = "count calls but not results or times (lowest overhead)" },
	{ "histograms", .flag = SET(histograms), .help = "show each row's histograms in text too" },
	{ "top", .flag = SET(top),
	  .help = "show a live view; < and > pick the sort column, q quits" },
	{ "backend", .text = SET(backend), .choice_at = backend_name_at,
	  .help = "how to hook the calls (default: the cheapest that is exact)" },
	{ 0 },
};

const struct cli_command epollcount_cli = {
	.name = "epollcount",
	.usage = "[OPTIONS] [interval [count]] [-- COMMAND...]",
	.summary = "Count and time every epoll wait, and say which event loop spins or is stuck.",
	.examples = "  epollcount -p 1234 -d 3         what is wrong with this process?\n"
		    "  epollcount --top                every process, live\n"
		    "  epollcount -j --by epoll -- ./server\n",
	.tables = { options },
	.max_operands = 2,
	.takes_command = true,
};

bool is_grouped_by(const char *what)
{
	return epollcount_options->by && !strcmp(epollcount_options->by, what);
}

int epollcount_options_resolve(const struct common_options *common)
{
	struct epollcount_options *set = &parsed;
	/* -C hides the waits on other CPUs, so a healthy loop could seem blocked. */
	const char *limiting_option = set->count_only			    ? "--count-only"
				      : set->no_diagnosis		    ? "--no-diagnosis"
				      : cpu_set_count(&common->target.cpus) ? "-C"
									    : NULL;

	if (limiting_option && (set->fail_on_finding || set->stall_ns))
		return error_usage("%s does not go with %s, which turns diagnosis off",
				   set->stall_ns ? "--blocked" : "--fail-on-finding",
				   limiting_option);
	if (set->count_only && set->histograms)
		return error_usage("--histograms does not go with --count-only");
	if (set->top && (common->json || common->report_path))
		return error_usage("--top does not go with -j or -o");
	set->no_diagnosis = limiting_option != NULL;
	set->stall_ns = set->stall_ns ?: 100 * NS_PER_MS;
	return 0;
}
