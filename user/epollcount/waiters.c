#include "epollcount/waiters.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "base/file.h"
#include "epollcount.h"
#include "run/maps.h"

/* "running" tells nothing: the thread may be on its way out of the wait. */
static bool sleeps_elsewhere(__u32 tid)
{
	char *text = file_read("/proc/%u/syscall", tid), *end = NULL;
	long number = text ? strtol(text, &end, 10) : 0;
	bool elsewhere = end != text && !epoll_call_in_any_abi((__u32)number);

	free(text);
	return elsewhere;
}

static void check_thread(void *context, int map, const void *key, const void *value)
{
	struct thread_state thread = *(const struct thread_state *)value;
	uint64_t *count = context;

	/* Looked at again afterwards, since the wait may just have returned. */
	if (thread.is_waiting && sleeps_elsewhere(thread.tid) &&
	    !bpf_map_lookup_elem(map, key, &thread) && thread.is_waiting)
		++*count;
}

int waiters_count_gone(int threads_map, uint64_t *count)
{
	return map_for_each(threads_map, check_thread, count);
}
