/* epollcount's option table and help text, and the checks for conflicting options. */
#include "epollcount/options.h"

#include "epollcount/backends/backend.h"
#include "epollcount/diagnose/findings.h"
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
	{ "events", .flag = SET(events), .help = "also print each stall as it ends" },
	{ "format", .text = SET(format), .choices = "text|json|folded",
	  .help = "output format; folded gives the stacks of stalls, in nanoseconds" },
	{ "html", 0, "FILE", .text = SET(html_path),
	  .help = "also write a page with a timeline and a flame graph of stalls" },
	{ "fail-on", 0, "KIND,...", .text = SET(fail_on),
	  .help = "exit with status 4 if there is a finding of these kinds" },
	{ "fail-on-finding", .flag = SET(fail_on_finding),
	  .help = "exit with status 4 on any finding but herd and imbalance" },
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
		    "  epollcount -p 1234 --events     each stall, with its time and cause\n"
		    "  epollcount -j --by epoll -- ./server\n",
	.tables = { options },
	.max_operands = 2,
	.takes_command = true,
};

bool is_grouped_by(const char *what)
{
	return epollcount_options->by && !strcmp(epollcount_options->by, what);
}

bool is_formatted_as(const char *format)
{
	return epollcount_options->format && !strcmp(epollcount_options->format, format);
}

static struct table fatal_kinds;

bool is_fatal_kind(const struct finding_kind *kind)
{
	return (epollcount_options->fail_on_finding && !kind->is_advisory) ||
	       table_find(&fatal_kinds, kind->name, strlen(kind->name));
}

static int refuse_kind(const char *name)
{
	char *kinds = NULL;
	int err;

	for (const struct finding_kind *const *kind = finding_kinds; *kind; kind++)
		xappendf(&kinds, ", ", "%s", (*kind)->name);
	err = error_usage("--fail-on: '%s' is not one of %s", name, kinds);
	free(kinds);
	return err;
}

static int parse_fatal_kinds(const char *list)
{
	char *copy = xstrdup(list), *rest = copy, *name;
	int err = 0;

	while (!err && (name = strsep(&rest, ",")))
		err = finding_kind_named(table_intern(&fatal_kinds, name)) ? 0 : refuse_kind(name);
	free(copy);
	return err;
}

/* The first option that needs the diagnosis, or NULL. */
static const char *diagnosing_option(const struct epollcount_options *set)
{
	return set->stall_ns		   ? "--blocked"
	       : set->fail_on_finding	   ? "--fail-on-finding"
	       : set->fail_on		   ? "--fail-on"
	       : set->events		   ? "--events"
	       : set->html_path		   ? "--html"
	       : is_formatted_as("folded") ? "--format folded"
					   : NULL;
}

int epollcount_options_resolve(const struct common_options *common)
{
	struct epollcount_options *set = &parsed;
	/* -C hides the waits on other CPUs, so a healthy loop could seem blocked. */
	const char *limiting_option = set->count_only			    ? "--count-only"
				      : set->no_diagnosis		    ? "--no-diagnosis"
				      : cpu_set_count(&common->target.cpus) ? "-C"
									    : NULL;

	if (limiting_option && diagnosing_option(set))
		return error_usage("%s does not go with %s, which turns diagnosis off",
				   diagnosing_option(set), limiting_option);
	if (set->count_only && set->histograms)
		return error_usage("--histograms does not go with --count-only");
	if (set->top && (common->json || common->report_path))
		return error_usage("--top does not go with -j or -o");
	if (set->top && (set->events || (set->format && !is_formatted_as("text"))))
		return error_usage("--top does not go with --events or --format");
	if (common->json && set->format && !is_formatted_as("json"))
		return error_usage("-j does not go with --format %s", set->format);
	if (is_formatted_as("folded") && (set->events || common->check))
		return error_usage("--format folded does not go with --events or --check");
	set->no_diagnosis = limiting_option != NULL;
	set->stall_ns = set->stall_ns ?: 100 * NS_PER_MS;
	return set->fail_on ? parse_fatal_kinds(set->fail_on) : 0;
}
