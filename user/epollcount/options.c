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
	  .help = "a loop that stays away from its wait for longer is blocked (default 100ms)" },
	{ "fail-on-finding", .flag = SET(fail_on_finding),
	  .help = "exit with 4 if anything is found" },
	{ "no-diagnosis", .flag = SET(no_diagnosis), .help = "measure, and never look deeper" },
	{ "count-only", .flag = SET(count_only),
	  .help = "the cheapest: count calls, and no results" },
	{ "histograms", .flag = SET(histograms), .help = "show each row's histograms in text too" },
	{ "top", .flag = SET(top), .help = "a live view; < and > choose the order, and q ends it" },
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
	/* With -C, a loop that seems away may be waiting on another CPU. */
	const char *limiting_option = set->count_only			    ? "--count-only"
				      : set->no_diagnosis		    ? "--no-diagnosis"
				      : cpu_set_count(&common->target.cpus) ? "-C"
									    : NULL;

	if (limiting_option && (set->fail_on_finding || set->stall_ns))
		return error_usage("%s does not go with %s, under which nothing is diagnosed",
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
