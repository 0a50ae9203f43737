/* The diagnosis's state for one loop, which is one epoll fd of one process. */
#pragma once

#include "epollcount/diagnose/awaited_reads.h"
#include "epollcount/diagnose/episode.h"
#include "epollcount/diagnose/findings.h"
#include "epollcount/diagnose/symptoms.h"
#include "epollcount/inspect/descriptors.h"

/* Exponential backoff between event captures, from 1 s to 16 s. */
struct backoff {
	uint64_t until, span;
};

struct listener {
	char *address;
	int fd;
};

/* The search for stranded bytes, which takes several windows in a large loop. */
struct socket_scan {
	struct registration_cursor cursor;
	/* When this pass over the registrations began, and when the next is due. */
	uint64_t began_at, due_at;
	/* What this pass has counted. */
	uint64_t connections, congested;
	/* By file and position in it: the edge-triggered sockets that have unread bytes. */
	struct table unread;
};

/* What the diagnoses of all loops share. */
struct loop_context {
	struct inspector *inspector;
	struct unwinder *unwinder;
	struct findings findings;
	/* Where the round-robin scans go on. */
	uint64_t next_loop_scanned, next_process_scanned;
	/* By a listener's file: since when its first connection has waited. */
	struct table queued_listeners;
	struct awaited_reads awaited_reads;
	/* The user has named the processes, and so would take no finding for a clean bill of
	 * health. */
	bool has_named_processes;
};

struct loop {
	struct row_tracker *tracker;
	struct loop_context *context;
	struct totals window;
	bool has_had_window;
	/* The previous window's symptoms, a set of enum symptom. */
	unsigned int symptoms;

	struct backoff spin_backoff;
	uint64_t rate_at_capture;
	/* The last event capture found no spin. */
	bool is_spin_ruled_out;
	/* The last event capture's finding, which is repeated while its symptom lasts; or NULL. */
	struct finding *spin;
	/* Since imbalance_check() last compared the loop's worker group. */
	uint64_t events, busy_ns, most_connections;
	/* What the last whole scan counted. */
	uint64_t connections;
	/* The latest first. */
	uint64_t events_by_window[STEADY_WINDOWS];
	/* Cached registrations and listeners, and when each list was read. */
	registrations registered;
	VECTOR(struct listener) listeners;
	uint64_t registered_at, listeners_at;

	struct episode short_stalls, delays;
	struct socket_scan sockets;
	/* Of the pauses in reading a socket that the program has ended by itself. */
	uint64_t longest_deliberate_pause_ns;
};

static inline void loop_forget_listeners(struct loop *loop)
{
	vector_for_each(listener, &loop->listeners)
		free(listener->address);
	vector_free(&loop->listeners);
}

static inline void backoff_extend(struct backoff *backoff, uint64_t now)
{
	const uint64_t second = 1000000000;

	backoff->span = !backoff->span		      ? second
			: backoff->span < 16 * second ? 2 * backoff->span
						      : backoff->span;
	backoff->until = now + backoff->span;
}

static inline int loop_epfd(const struct loop *loop)
{
	return (int)loop->tracker->key.detail;
}

static inline uint32_t loop_pid(const struct loop *loop)
{
	return row_pid(loop->tracker);
}

static inline bool loop_read_thread(const struct loop *loop, uint32_t tid, struct task_state *found)
{
	return task_state_read(loop->context->inspector, tid, -1, found);
}

static inline struct descriptor loop_describe_fd(const struct loop *loop, int fd)
{
	return descriptor_describe(loop->context->inspector, loop_pid(loop), fd);
}

static inline void loop_for_each_registration(const struct loop *loop, registration_visitor *visit,
					      void *context)
{
	registrations_for_each(loop->context->inspector, loop_pid(loop), loop_epfd(loop), visit,
			       context);
}

/* Takes ownership of the finding, which may be NULL. */
static inline void loop_add_finding(const struct loop *loop, struct finding *finding)
{
	findings_add(&loop->context->findings, loop->tracker->serial, finding);
}
