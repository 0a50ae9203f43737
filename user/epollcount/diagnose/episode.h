/* An episode: a loop's short stalls, or its delays, while they take a large share of its time. */
#pragma once

#include "epollcount/diagnose/findings.h"
#include "epollcount/stalls/stall.h"

/* A zeroed episode is empty. */
struct episode {
	uint64_t start_ns, end_ns, count, total_ns, max_ns;
	struct stall_profile profile;
	/* Of the longest. */
	struct task_name thread;
	char *cgroup;
	/* It has grown since the last report. */
	bool has_grown;
};

/* Whether the episode goes on with this stall. */
bool episode_admits(const struct episode *episode, const struct stall *stall);
/* Adds the stall's time, but not its stacks. */
void episode_add(struct episode *episode, const struct stall *stall);
/* A finding with `count`, `total_ns`, `max_ns`, `share`, the cause and the thread, but no message.
 */
struct finding *episode_finding(const struct episode *episode, const struct finding_kind *kind,
				const struct row_tracker *loop);
unsigned int episode_percent(const struct episode *episode);
void episode_clear(struct episode *episode);
