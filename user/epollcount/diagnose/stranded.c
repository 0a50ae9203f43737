/*
 * `stranded`: an edge-triggered socket holds unread bytes, of which epoll will not tell again.
 *
 * The loop only sleeps, so no counter shows it. Every loop's registrations are scanned instead.
 */
#include <inttypes.h>
#include <sys/epoll.h>

#include "epollcount/diagnose/loop.h"
#include "epollcount/diagnose/symptoms.h"
#include "lib/base/text.h"

/* About 2 ms of work. Starting on a loop costs as much as this many registrations. */
#define REGISTRATIONS_PER_WINDOW 2048
#define COST_OF_A_LOOP 32
#define PAUSE_BETWEEN_PASSES_NS (450 * NS_PER_MS)

extern const struct finding_kind stranded_finding;

struct unread_socket {
	struct socket_queues queues;
	int fd;
	/* When it was first seen like this, and the loop's time in waits until then. */
	uint64_t since_ns, waiting_ns;
	/* The start of the last pass that saw it. */
	uint64_t pass;
};

struct visit {
	struct loop *loop;
	uint64_t now;
	size_t count;
};

static bool is_neglected(const struct registration *registration)
{
	return (registration->mask & (EPOLLET | EPOLLIN | EPOLLONESHOT)) == (EPOLLET | EPOLLIN) &&
	       registration->queues.queued && !registration->queues.holds_back &&
	       !registration->is_ready && !registration->is_stale;
}

static bool consider(void *context, const struct registration *registration)
{
	const struct socket_queues *queues = &registration->queues;
	struct visit *visit = context;
	struct socket_scan *scan = &visit->loop->sockets;

	scan->connections += queues->kind == SOCKET_CONNECTION;
	scan->congested += queues->kind == SOCKET_CONNECTION && queues->is_congested;
	if (queues->kind == SOCKET_CONNECTION && is_neglected(registration)) {
		struct unread_socket *unread =
			table_get(&scan->unread, &registration->file, sizeof(registration->file),
				  sizeof(*unread), NULL);

		if (unread->queues.position != queues->position ||
		    unread->queues.queued != queues->queued)
			*unread = (struct unread_socket){ *queues, registration->fd, visit->now,
							  visit->loop->tracker->waiting_ns };
		unread->pass = scan->began_at;
	}
	return ++visit->count < REGISTRATIONS_PER_WINDOW;
}

static void add_finding(const struct loop *loop, const struct unread_socket *worst, uint64_t count,
			uint64_t now)
{
	struct finding *finding = finding_new(&stranded_finding, loop->tracker);
	struct descriptor file = loop_describe_fd(loop, worst->fd);
	char *what = descriptor_report(finding->details, &file);
	char *others = count > 1 ? xasprintf(", one among %" PRIu64 " such,", count) : xstrdup("");

	/* One made while the process exits lacks details, and must not replace an earlier one. */
	finding->weight = file.type != NULL;
	report_count(finding->details, "fd", NULL, (uint64_t)worst->fd);
	report_count(finding->details, "bytes", NULL, worst->queues.queued);
	report_duration(finding->details, "ns", NULL, now - worst->since_ns);
	report_count(finding->details, "descriptors", NULL, count);
	finding_say(finding,
		    "has left %u bytes unread on fd %d (%s)%s for at least %s while its loop "
		    "sleeps. The fd is edge-triggered, so epoll will not report them again: unless "
		    "the pause is deliberate, read until EAGAIN.",
		    worst->queues.queued, worst->fd, what, others,
		    text_duration(now - worst->since_ns).text);
	loop_add_finding(loop, finding);
	descriptor_free(&file);
	free(others);
	free(what);
}

static void end_pass(struct loop *loop, uint64_t now)
{
	struct socket_scan *scan = &loop->sockets;
	const struct unread_socket *worst = NULL;
	uint64_t count = 0;

	table_for_each(struct unread_socket, unread, &scan->unread) {
		if (unread->pass != scan->began_at) {
			table_remove(&scan->unread, unread);
		} else if (is_stranded(now - unread->since_ns,
				       loop->tracker->waiting_ns - unread->waiting_ns)) {
			worst = worst && worst->since_ns <= unread->since_ns ? worst : unread;
			count++;
		}
	}
	/*
	 * A proxy stops reading from one socket while it cannot write to another. Go registers
	 * every socket edge-triggered, and reads only when a goroutine asks to.
	 */
	if (count > scan->congested &&
	    !unwinder_is_go(loop->context->unwinder, loop->tracker->process))
		add_finding(loop, worst, count, now);
	loop->connections = scan->connections;
	if (loop->connections > loop->most_connections)
		loop->most_connections = loop->connections;
	*scan = (struct socket_scan){ .due_at = table_count(&scan->unread)
							? now
							: now + PAUSE_BETWEEN_PASSES_NS,
				      .unread = scan->unread };
}

static size_t scan_loop(void *now, struct row_tracker *tracker)
{
	struct visit visit = { tracker->loop, *(const uint64_t *)now };
	struct socket_scan *scan = tracker->loop ? &tracker->loop->sockets : NULL;

	if (!scan || visit.now < scan->due_at)
		return 0;
	scan->began_at = scan->began_at ?: visit.now;
	scan->cursor.reads_queues = true;
	if (!registrations_read_some(visit.loop->context->inspector, row_pid(tracker),
				     loop_epfd(visit.loop), &scan->cursor, consider, &visit) ||
	    scan->cursor.is_at_end)
		end_pass(visit.loop, visit.now);
	return COST_OF_A_LOOP + visit.count;
}

static void scan(struct loop_context *context, const struct row_table *rows, uint64_t now)
{
	row_table_visit_some(rows, &context->next_loop_scanned, REGISTRATIONS_PER_WINDOW, scan_loop,
			     &now);
}

const struct finding_kind stranded_finding = { "stranded", .scan = scan };
