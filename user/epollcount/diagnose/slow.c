/* `slow`: stalls shorter than --blocked take a large share of a loop's time, while events wait. */
#include <inttypes.h>

#include "epollcount/diagnose/loop.h"
#include "epollcount/diagnose/symptoms.h"
#include "epollcount/options.h"
#include "epollcount/stalls/explain.h"
#include "lib/base/text.h"

/* Healthy loops have the odd short stall, so an episode's first ones are not unwound. */
#define STALLS_WITHOUT_STACKS 2

extern const struct finding_kind slow_finding;

static void conclude(struct loop *loop)
{
	struct episode *episode = &loop->short_stalls;
	struct finding *finding;
	const char *advice;
	char *parts;

	if (!episode->has_grown || episode->count < SMALLEST_EPISODE)
		return;
	episode->has_grown = false;
	finding = episode_finding(episode, &slow_finding, loop->tracker);
	parts = explain_parts(&episode->profile, episode->cgroup);
	explain_own_time(&parts, &episode->profile, "they", false);
	advice = explain_advice(&episode->profile, episode->count,
				epollcount_options->stall_ns / SHORT_STALLS_PER_STALL);
	finding_say(finding,
		    "was away from its wait on epoll fd %d for %u%% of the time, in %" PRIu64
		    " stalls of up to %s. Of those %s, it spent %s%s%s.",
		    loop_epfd(loop), episode_percent(episode), episode->count,
		    text_duration(episode->max_ns).text, text_duration(episode->total_ns).text,
		    parts, advice ? ": " : "", advice ?: "");
	explain_stacks(finding->details, &episode->profile, true);
	loop_add_finding(loop, finding);
	free(parts);
}

/* A quota that stops a handler makes the reply late, whether or not more events wait. */
static bool has_made_work_wait(const struct loop *loop, const struct stall *stall)
{
	return time_split_cause(&stall->profile.time) == PART_THROTTLED ||
	       ((stall->work == WORK_PENDING || follows_batch(stall)) &&
		!unwinder_is_go(loop->context->unwinder, loop->tracker->process));
}

static void on_stall(struct loop *loop, const struct stall *stall)
{
	struct episode *episode = &loop->short_stalls;

	if (stall->kind != STALL_SHORT || !stall->has_time || stall->is_harmless ||
	    !has_made_work_wait(loop, stall))
		return;
	if (!episode_admits(episode, stall)) {
		conclude(loop);
		episode_clear(episode);
	}
	episode_add(episode, stall);
	if (episode->count > STALLS_WITHOUT_STACKS)
		stall_profile_add_samples(&episode->profile, &stall->profile.time, stall->samples,
					  loop->context->unwinder, loop->tracker->process);
}

const struct finding_kind slow_finding = { "slow", .on_stall = on_stall, .conclude = conclude };
