/* Checks those options, and turns them into a request for the call graph. */
#include "probesample/calls/options.h"

#include "lib/run/target.h"
#include "probesample/attach/kprobe_links.h"
#include "probesample/attach/uprobe_links.h"
#include "probesample/calls/graph.h"

int call_options_check(const struct call_options *options)
{
	return !options->depth && (options->also || options->most_functions)
		       ? error_usage("--also and --max-functions need --calls")
		       : 0;
}

int call_options_make_graph(const struct call_options *options, struct call_graph *graph,
			    struct sites *sites, const struct target_options *target,
			    char *const *command)
{
	bool has_target = command || target_selects_tasks(target);
	struct call_request request = {
		(unsigned int)options->depth,
		options->also,
		options->most_functions,
		target,
		command,
		has_target,
		sites->path ? host_has_uprobe_links(has_target ? 1 : ALL_PROCESSES)
			    : host_has_kprobe_links(),
		!sites->path && host_has_kprobe_sessions(),
	};

	return call_graph_make(graph, sites, &request);
}
