/* Looks in BTF for the counters that bpf/throttle.bpf.h reads. */
#include "lib/host/throttling.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/host/btf.h"

static bool has_counters(void)
{
	return !host_has_member("cfs_rq", "throttle_count") ||
	       host_has_member("cfs_rq", "throttled_clock_self") ||
	       host_has_member("cfs_rq", "throttled_clock_pelt") ||
	       host_has_member("cfs_rq", "throttled_clock_task");
}

/* A sched_ext scheduler enforces quotas in its own way, if at all. */
static bool runs_sched_ext(void)
{
	char *state = file_read("/sys/kernel/sched_ext/state");
	bool is_enabled = state && !strcmp(state, "enabled");

	free(state);
	return is_enabled;
}

bool host_shows_throttling(void)
{
	static bool is_known, shows;

	if (!is_known)
		shows = has_counters() && !runs_sched_ext();
	is_known = true;
	return shows;
}
