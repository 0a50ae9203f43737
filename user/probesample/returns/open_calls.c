/* Sets up the map of open calls, and clears out what BPF could not reach when a thread ended. */
#include "probesample/returns/open_calls.h"

#include <errno.h>
#include <signal.h>

#include "lib/base/clock.h"
#include "lib/host/btf.h"
#include "lib/host/host.h"
#include "lib/run/maps.h"
#include "probesample.h"
#include "probesample.skel.h"

void open_calls_configure(struct probesample_bpf *skel, const struct plan *plan, bool in_kernel)
{
	/* The tracepoint got this type of its own in Linux 6.16, when it moved before exit_mm(). */
	bool needs_kprobe = plan->at_return && !in_kernel && host_has_kprobes() &&
			    !host_has_type("trace_event_raw_sched_process_exit", BTF_KIND_STRUCT);

	if (!plan->at_return)
		return;
	bpf_map__set_max_entries(skel->maps.open_calls, SAMPLE_MAX_OPEN_CALLS);
	bpf_map__set_max_entries(skel->maps.innermost_calls, SAMPLE_MAX_THREADS);
	bpf_program__set_autoload(skel->progs.access_open_calls, true);
	bpf_program__set_autoload(skel->progs.close_calls_at_exit, !needs_kprobe);
	bpf_program__set_autoload(skel->progs.close_calls_before_exit, needs_kprobe);
	bpf_program__set_autoattach(skel->progs.close_calls_before_exit, true);
}

static void delete_if_gone(void *map, const void *key, const void *value)
{
	const struct probesample_hit *hit = &((const struct open_call *)value)->hit;

	if (hit->pid && kill((pid_t)hit->pid, 0) && errno == ESRCH)
		map_delete(map, key);
}

int open_calls_sweep(struct call_sweeper *sweeper, struct probesample_bpf *skel)
{
	uint64_t without_room = skel->bss->call_counts.without_room, now = clock_now_ns();
	struct hash_map map;

	if (without_room == sweeper->without_room || now - sweeper->swept_at < NS_PER_SECOND)
		return 0;
	*sweeper = (struct call_sweeper){ without_room, now };
	map = *HASH_MAP_OF(skel, open_calls);
	return map_for_each(&map, delete_if_gone, &map);
}
