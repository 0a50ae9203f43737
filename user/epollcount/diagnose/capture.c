/* Starts and stops an event capture in BPF, and drains its maps. */
#include "epollcount/diagnose/capture.h"

#include <errno.h>

#include "epollcount.skel.h"
#include "lib/base/clock.h"
#include "lib/base/counter.h"
#include "lib/base/notes.h"
#include "lib/run/deferred.h"
#include "lib/run/maps.h"

static const volatile __u64 *counters_of(const struct capture *capture, const struct loop *loop)
{
	return capture->table->measures[loop->tracker->slot].counters;
}

bool capture_begin(struct capture *capture)
{
	struct epollcount_bpf *skel = capture->table->skel;

	memset(skel->bss->use_marks, 0, sizeof(skel->bss->use_marks));
	capture->link = deferred_attach(skel->progs.capture_fd_use);
	if (!capture->link) {
		note_warn("inconclusive_look", "cannot capture the events of a busy loop: %s",
			  error_describe(errno));
		capture->inconclusive += capture->loops.count;
		return false;
	}
	skel->bss->capture_started_ns = capture->started_at = clock_kernel_ns();
	/* Record a process's fd uses before its events, or an event could seem to go unhandled. */
	vector_for_each(captured, &capture->loops) {
		const struct row_tracker *tracker = captured->loop->tracker;

		map_insert(HASH_MAP_OF(skel, captured_pids), &(__u32){ tracker->row->global_pid },
			   "");
		for (size_t i = 0; i < COUNTERS; i++)
			captured->counters[i] = counters_of(capture, captured->loop)[i];
		row_change(tracker, (struct row_request){ ROW_SET_CAPTURED, .number = true });
	}
	return true;
}

static uint64_t waits_in(const volatile __u64 *counters)
{
	return counters[COUNTER_CAPTURED_RETURNS] + counters[COUNTER_EMPTY_POLLS] +
	       counters[COUNTER_REPEATED_EMPTY_POLLS];
}

uint64_t capture_waits(const struct captured_loop *captured)
{
	return waits_in(captured->counters);
}

uint64_t capture_returns(const struct capture *capture)
{
	uint64_t most = 0;

	vector_for_each(captured, &capture->loops) {
		uint64_t returns = waits_in(counters_of(capture, captured->loop)) -
				   waits_in(captured->counters);

		most = returns > most ? returns : most;
	}
	return most;
}

static void take_event_count(void *context, const void *key, const void *value)
{
	const struct event_key *which = key;
	struct capture *capture = context;

	vector_for_each(captured, &capture->loops)
		if (captured->loop->tracker->slot == which->loop)
			*(struct event_count *)table_get(&captured->event_counts, &which->data,
							 sizeof(which->data),
							 sizeof(struct event_count), NULL) =
				*(const struct event_count *)value;
	map_delete(HASH_MAP_OF(capture->table->skel, event_counts), key);
}

static void take_use(void *context, const void *key, const void *value)
{
	struct capture *capture = context;

	*(struct fd_use *)table_get(&capture->uses, key, sizeof(struct fd_use_key),
				    sizeof(struct fd_use), NULL) = *(const struct fd_use *)value;
	map_delete(HASH_MAP_OF(capture->table->skel, fd_uses), key);
}

void capture_stop_counting(struct capture *capture)
{
	vector_for_each(captured, &capture->loops) {
		row_change(captured->loop->tracker, (struct row_request){ ROW_SET_CAPTURED });
		for (size_t i = 0; i < COUNTERS; i++)
			captured->counters[i] =
				counters_of(capture, captured->loop)[i] - captured->counters[i];
	}
	capture->length_ns = clock_kernel_ns() - capture->started_at;
}

void capture_end(struct capture *capture)
{
	struct epollcount_bpf *skel = capture->table->skel;

	vector_for_each(captured, &capture->loops)
		map_delete(HASH_MAP_OF(skel, captured_pids),
			   &(__u32){ captured->loop->tracker->row->global_pid });
	bpf_link__destroy(capture->link);
	capture->link = NULL;
	capture->skips = counter_delta(&capture->all_skips,
				       program_misses(bpf_program__fd(skel->progs.capture_fd_use)));
	/*
	 * If the fd uses cannot be read, every fd would seem unhandled, so ignore the events too.
	 */
	if (!map_for_each(HASH_MAP_OF(skel, fd_uses), take_use, capture))
		map_for_each(HASH_MAP_OF(skel, event_counts), take_event_count, capture);
	else
		capture->inconclusive += capture->loops.count;
}

struct fd_use capture_use_of(const struct capture *capture, const struct loop *loop, int fd)
{
	struct fd_use_key key = { loop->tracker->row->global_pid, (__u32)fd };
	const struct fd_use *use = table_find(&capture->uses, &key, sizeof(key));
	bool is_marked = capture->table->skel->bss->use_marks[fd_use_mark(key)];

	return use ? *use : (struct fd_use){ is_marked ? UNCOUNTED_SUCCESSES : 0 };
}

uint64_t capture_submissions(const struct capture *capture, const struct loop *loop)
{
	uint64_t submissions = 0;

	table_for_each(struct fd_use, use, &capture->uses) {
		const struct fd_use_key *key = table_key(use, NULL);

		if (key->global_pid == loop->tracker->row->global_pid)
			submissions += use->submissions;
	}
	return submissions;
}

/*
 * A wait that returns events counts as a successful call on the epoll fd. Any shortfall in those is
 * the number of returns for which the kernel skipped capture_fd_use().
 */
uint64_t capture_unobserved_returns(const struct capture *capture,
				    const struct captured_loop *captured)
{
	uint64_t noted =
		capture_use_of(capture, captured->loop, loop_epfd(captured->loop)).successes;
	uint64_t returns = captured->counters[COUNTER_CAPTURED_RETURNS];

	return capture->skips && returns > noted ? returns - noted : 0;
}

void capture_free(struct capture *capture)
{
	if (capture->link) {
		capture_stop_counting(capture);
		capture_end(capture);
	}
	vector_for_each(captured, &capture->loops)
		table_clear(&captured->event_counts, NULL);
	vector_free(&capture->loops);
	table_clear(&capture->uses, NULL);
}
