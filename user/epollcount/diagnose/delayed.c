/* `delayed`: a wait had an event or a timeout to return, and its thread could not run. */
#include <inttypes.h>

#include "epollcount/diagnose/loop.h"
#include "epollcount/diagnose/symptoms.h"
#include "epollcount/options.h"
#include "epollcount/stalls/explain.h"
#include "lib/base/text.h"

extern const struct finding_kind delayed_finding;

static void add_finding(const struct loop *loop, const struct episode *episode, bool is_ongoing)
{
	struct finding *finding = episode_finding(episode, &delayed_finding, loop->tracker);
	char *parts = explain_parts(&episode->profile, episode->cgroup);
	char *length = episode->count == 1
			       ? xasprintf("for %s%s", text_duration(episode->max_ns).text,
					   is_ongoing ? " so far" : "")
			       : xasprintf("%" PRIu64 " times, for up to %s and %u%% of the time",
					   episode->count, text_duration(episode->max_ns).text,
					   episode_percent(episode));

	report_number(finding->details, REPORT_BOOL, "ongoing", NULL, is_ongoing);
	finding_say(finding,
		    "had an event or a timeout due on epoll fd %d but could not run, %s. It spent "
		    "%s: %s.",
		    loop_epfd(loop), length, parts, explain_advice(&episode->profile, 0, 0));
	loop_add_finding(loop, finding);
	free(length);
	free(parts);
}

static bool is_notable(const struct episode *episode, uint64_t count)
{
	return are_notable_delays(count, episode->max_ns, episode->profile.time.ns[PART_THROTTLED],
				  epollcount_options->stall_ns);
}

static void conclude(struct loop *loop)
{
	struct episode *episode = &loop->delays;

	if (episode->has_grown && is_notable(episode, episode->count))
		add_finding(loop, episode, false);
	episode->has_grown = false;
}

static void on_stall(struct loop *loop, const struct stall *stall)
{
	struct episode ongoing = { 0 };

	if (stall->kind != STALL_DELAY)
		return;
	if (stall->is_ongoing) {
		episode_add(&ongoing, stall);
		if (stall->ns > epollcount_options->stall_ns)
			add_finding(loop, &ongoing, true);
		episode_clear(&ongoing);
		return;
	}
	/* Delays that have been reported for their length are no reason to report a few short ones.
	 */
	if (!episode_admits(&loop->delays, stall) ||
	    (!loop->delays.has_grown && is_notable(&loop->delays, 0))) {
		conclude(loop);
		episode_clear(&loop->delays);
	}
	episode_add(&loop->delays, stall);
}

const struct finding_kind delayed_finding = { "delayed", .on_stall = on_stall,
					      .conclude = conclude };
