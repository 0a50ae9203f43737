/*
 * `stranded`: an edge-triggered socket holds unread bytes, of which epoll will not tell again.
 *
 * The loop only sleeps, so no counter shows it. Every loop's registrations are scanned instead.
 * A deliberate pause looks the same until it ends, so the finding is made as late as possible: when
 * the pause has ended in some other way than by the program's own read, or a report is due.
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
/* A socket's next read is awaited from this age on, and up to the second. */
#define AWAITED_AFTER_NS (900 * NS_PER_MS)
#define LONGEST_DELIBERATE_PAUSE_NS (120 * NS_PER_SECOND)

extern const struct finding_kind stranded_finding;

struct unread_socket {
	/* As the last pass saw it, and when that pass began and when it got to this socket. */
	struct registration registration;
	uint64_t pass, seen_at;
	/* When the bytes last changed, and the loop's time in waits until then. */
	uint64_t since_ns, waiting_ns;
	/* When the process was first seen not to read. */
	uint64_t paused_at;
	/* BPF waits for its next read; and did so already before the last pass. */
	bool is_awaited, was_awaited;
	bool is_stranded;
	/* Read early, since the process may exit before the finding is made. */
	struct descriptor file;
};

/* The stranded sockets that make one finding. */
struct tally {
	struct unread_socket *oldest;
	uint64_t count;
};

struct visit {
	struct loop *loop;
	uint64_t now;
	size_t count;
};

static struct fd_use_key key_of(const struct loop *loop, const struct unread_socket *unread)
{
	return (struct fd_use_key){ loop->tracker->row->global_pid,
				    (__u32)unread->registration.fd };
}

static uint64_t pause_of(const struct unread_socket *unread)
{
	return unread->seen_at - unread->paused_at;
}

static enum pause_end end_of(const struct loop *loop, const struct unread_socket *unread)
{
	return unread->is_awaited
		       ? awaited_reads_end(&loop->context->awaited_reads, key_of(loop, unread))
		       : PAUSE_GOES_ON;
}

static void stop_awaiting(const struct loop *loop, struct unread_socket *unread)
{
	if (unread->is_awaited)
		awaited_reads_remove(&loop->context->awaited_reads, key_of(loop, unread));
	unread->is_awaited = false;
}

static void start_awaiting(const struct loop *loop, struct unread_socket *unread)
{
	stop_awaiting(loop, unread);
	unread->is_awaited = awaited_reads_add(&loop->context->awaited_reads, key_of(loop, unread),
					       &unread->registration);
}

static bool is_neglected(const struct registration *registration)
{
	const struct socket_queues *queues = &registration->queues;

	return (registration->mask & (EPOLLET | EPOLLIN | EPOLLONESHOT)) == (EPOLLET | EPOLLIN) &&
	       (queues->kind == SOCKET_CONNECTION ||
		(queues->kind == SOCKET_PAIR && !queues->has_only_wakeups)) &&
	       queues->queued && !queues->holds_back && !registration->is_ready &&
	       !registration->is_stale;
}

static void note_unread(const struct visit *visit, const struct registration *registration)
{
	const uint64_t key[] = { registration->file, registration->queues.position };
	struct loop *loop = visit->loop;
	bool is_new;
	struct unread_socket *unread =
		table_get(&loop->sockets.unread, key, sizeof(key), sizeof(*unread), &is_new);
	bool has_grown = unread->registration.queues.arrivals != registration->queues.arrivals;

	if (is_new)
		*unread = (struct unread_socket){ *registration, .paused_at = visit->now };
	if (is_new || has_grown) {
		unread->since_ns = visit->now;
		unread->waiting_ns = loop->tracker->waiting_ns;
	}
	unread->registration.queues = registration->queues;
	unread->was_awaited |= unread->is_awaited;
	if (has_grown && unread->is_awaited && !end_of(loop, unread))
		start_awaiting(loop, unread);
	unread->pass = loop->sockets.began_at;
	unread->seen_at = visit->now;
}

static bool consider(void *context, const struct registration *registration)
{
	const struct socket_queues *queues = &registration->queues;
	struct visit *visit = context;
	struct socket_scan *scan = &visit->loop->sockets;

	scan->connections += queues->kind == SOCKET_CONNECTION;
	scan->congested += queues->kind != SOCKET_LISTENER && queues->is_congested;
	if (is_neglected(registration))
		note_unread(visit, registration);
	return ++visit->count < REGISTRATIONS_PER_WINDOW;
}

static void tally_add(struct tally *tally, struct unread_socket *unread)
{
	if (!tally->count++ || unread->paused_at < tally->oldest->paused_at)
		tally->oldest = unread;
}

static void describe(const struct loop *loop, struct unread_socket *unread)
{
	struct task_state state;

	if (!unread->file.type &&
	    task_state_read(loop->context->inspector, loop_pid(loop), unread->registration.fd,
			    &state) &&
	    state.file == unread->registration.file)
		unread->file = loop_describe_fd(loop, unread->registration.fd);
}

static void add_finding(const struct loop *loop, struct tally tally, bool is_ongoing)
{
	const struct unread_socket *worst = tally.oldest;
	struct finding *finding;
	char *what, *others;

	if (!tally.count)
		return;
	describe(loop, tally.oldest);
	finding = finding_new(&stranded_finding, loop->tracker);
	what = descriptor_report(finding->details, &worst->file);
	others = tally.count > 1 ? xasprintf(", one among %" PRIu64 " such,", tally.count)
				 : xstrdup("");
	finding->is_provisional = is_ongoing && worst->is_awaited;
	finding->weight = (uint64_t)!finding->is_provisional << 63 |
			  (uint64_t)(worst->file.type != NULL) << 62 | pause_of(worst);
	report_count(finding->details, "fd", NULL, (uint64_t)worst->registration.fd);
	report_count(finding->details, "bytes", NULL, worst->registration.queues.queued);
	report_duration(finding->details, "ns", NULL, pause_of(worst));
	report_count(finding->details, "descriptors", NULL, tally.count);
	report_number(finding->details, REPORT_BOOL, "ongoing", NULL, is_ongoing);
	finding_say(finding,
		    "%s %u bytes unread on fd %d (%s)%s for at least %s while its loop %s. The fd "
		    "is edge-triggered, so epoll does not report them again: %sread until EAGAIN.",
		    is_ongoing ? "has left" : "left", worst->registration.queues.queued,
		    worst->registration.fd, what, others, text_duration(pause_of(worst)).text,
		    is_ongoing ? "sleeps" : "slept, and did not come back to them by itself",
		    is_ongoing ? "unless the pause is deliberate, " : "");
	loop_add_finding(loop, finding);
	free(others);
	free(what);
}

static void forget(struct loop *loop, struct unread_socket *unread)
{
	stop_awaiting(loop, unread);
	descriptor_free(&unread->file);
	table_remove(&loop->sockets.unread, unread);
}

/* Forgets the pauses that the program has ended by itself, and learns how long those can be. */
static void excuse_deliberate_pauses(struct loop *loop)
{
	struct socket_scan *scan = &loop->sockets;

	table_for_each(struct unread_socket, unread, &scan->unread) {
		if (end_of(loop, unread) != PAUSE_ENDED_BY_PROGRAM)
			continue;
		if (pause_of(unread) > loop->longest_deliberate_pause_ns)
			loop->longest_deliberate_pause_ns = pause_of(unread);
		forget(loop, unread);
	}
}

static void settle_ended_pauses(struct loop *loop)
{
	struct socket_scan *scan = &loop->sockets;
	struct tally ended = { 0 };

	excuse_deliberate_pauses(loop);
	table_for_each(struct unread_socket, unread, &scan->unread)
		if (unread->pass != scan->began_at && unread->is_stranded && unread->was_awaited)
			tally_add(&ended, unread);
	add_finding(loop, ended, false);
	table_for_each(struct unread_socket, unread, &scan->unread)
		if (unread->pass != scan->began_at)
			forget(loop, unread);
}

static bool looks_stranded(const struct loop *loop, const struct unread_socket *unread)
{
	return is_stranded(unread->seen_at - unread->since_ns,
			   loop->tracker->waiting_ns - unread->waiting_ns);
}

static void judge_pauses(struct loop *loop)
{
	struct socket_scan *scan = &loop->sockets;
	struct tally old = { 0 }, stranded = { 0 }, undescribed = { 0 };

	table_for_each(struct unread_socket, unread, &scan->unread) {
		old.count += pause_of(unread) >= AWAITED_AFTER_NS;
		stranded.count += looks_stranded(loop, unread);
	}
	/*
	 * A proxy stops reading from one socket while it cannot write to another. Go registers
	 * every socket edge-triggered, and reads only when a goroutine asks to.
	 */
	if (!old.count || unwinder_is_go(loop->context->unwinder, loop->tracker->process))
		return;
	table_for_each(struct unread_socket, unread, &scan->unread) {
		if (pause_of(unread) > LONGEST_DELIBERATE_PAUSE_NS)
			stop_awaiting(loop, unread);
		else if (!unread->is_awaited && old.count > scan->congested &&
			 unread->seen_at - unread->since_ns >= AWAITED_AFTER_NS)
			start_awaiting(loop, unread);
		unread->is_stranded |=
			stranded.count > scan->congested && looks_stranded(loop, unread);
		if (unread->is_stranded && !unread->file.type)
			tally_add(&undescribed, unread);
	}
	if (undescribed.count)
		describe(loop, undescribed.oldest);
}

static void end_pass(struct loop *loop, uint64_t now)
{
	struct socket_scan *scan = &loop->sockets;

	settle_ended_pauses(loop);
	judge_pauses(loop);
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
	awaited_reads_trim(&context->awaited_reads);
}

static void conclude(struct loop *loop)
{
	struct tally ongoing = { 0 }, ended = { 0 };

	excuse_deliberate_pauses(loop);
	table_for_each(struct unread_socket, unread, &loop->sockets.unread) {
		if (!unread->is_stranded)
			continue;
		if (loop->tracker->process->has_ended || end_of(loop, unread))
			tally_add(&ended, unread);
		else if (pause_of(unread) > 2 * loop->longest_deliberate_pause_ns)
			tally_add(&ongoing, unread);
	}
	add_finding(loop, ongoing, true);
	add_finding(loop, ended, false);
}

static void release(struct loop *loop)
{
	table_for_each(struct unread_socket, unread, &loop->sockets.unread)
		forget(loop, unread);
}

const struct finding_kind stranded_finding = { "stranded", .scan = scan, .conclude = conclude,
					       .release = release };
