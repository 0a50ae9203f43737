/* Sums short stalls or delays, and gives the keys that `slow` and `delayed` share. */
#include "epollcount/diagnose/episode.h"

#include "epollcount/diagnose/symptoms.h"
#include "epollcount/options.h"
#include "epollcount/stalls/explain.h"
#include "lib/host/cgroup.h"

bool episode_admits(const struct episode *episode, const struct stall *stall)
{
	uint64_t gap_ns = stall->start_ns > episode->end_ns ? stall->start_ns - episode->end_ns : 0;

	/* Without the second test, a dense episode would take in rare stalls for a long time. */
	return is_large_share(episode->total_ns + stall->ns,
			      episode->end_ns - episode->start_ns + gap_ns + stall->ns) &&
	       is_large_share(epollcount_options->stall_ns, gap_ns);
}

void episode_add(struct episode *episode, const struct stall *stall)
{
	if (!episode->count++ || stall->start_ns < episode->start_ns)
		episode->start_ns = stall->start_ns;
	if (stall->start_ns + stall->ns > episode->end_ns)
		episode->end_ns = stall->start_ns + stall->ns;
	episode->total_ns += stall->ns;
	episode->has_grown = true;
	time_split_add(&episode->profile.time, &stall->profile.time);
	episode->profile.sleeps += stall->profile.sleeps;
	if (stall->ns <= episode->max_ns)
		return;
	episode->max_ns = stall->ns;
	if (stall->thread.tid != episode->thread.tid) {
		free(episode->cgroup);
		episode->cgroup = cgroup_path_for_cpu(stall->thread.tid);
	}
	episode->thread = stall->thread;
}

/* The delays of a loop's threads can overlap. */
static uint64_t length_of(const struct episode *episode)
{
	uint64_t ns = episode->end_ns - episode->start_ns;

	return ns > episode->total_ns ? ns : episode->total_ns;
}

unsigned int episode_percent(const struct episode *episode)
{
	return (unsigned int)scaled(episode->total_ns, 100, length_of(episode));
}

struct finding *episode_finding(const struct episode *episode, const struct finding_kind *kind,
				const struct row_tracker *loop)
{
	struct finding *finding = finding_new(kind, loop);

	finding->count = episode->count;
	finding->weight = episode->total_ns;
	report_duration(finding->details, "total_ns", NULL, episode->total_ns);
	report_duration(finding->details, "max_ns", NULL, episode->max_ns);
	report_ratio(finding->details, "share", NULL, episode->total_ns, length_of(episode));
	explain_thread(finding->details, &episode->thread, episode->cgroup);
	explain_cause(finding->details, &episode->profile);
	return finding;
}

void episode_clear(struct episode *episode)
{
	stall_profile_free(&episode->profile);
	free(episode->cgroup);
	*episode = (struct episode){ 0 };
}
