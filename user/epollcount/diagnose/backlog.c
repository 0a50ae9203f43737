/* `backlog`: connections wait on a listener, and none is accepted. Scans each process's fds. */
#include <inttypes.h>
#include <sys/epoll.h>

#include "epollcount/diagnose/loop.h"
#include "epollcount/diagnose/symptoms.h"
#include "epollcount/options.h"
#include "lib/base/text.h"

/* About 2 ms of work. Starting on a process costs as much as this many fds. */
#define FDS_PER_WINDOW 8192
#define COST_OF_A_PROCESS 128
#define FORGOTTEN_AFTER_NS (60 * NS_PER_SECOND)

extern const struct finding_kind backlog_finding;

/* How one of the processes that have a listener waits for it, from the least telling up. */
enum watch {
	NOT_REGISTERED,
	REGISTERED,
	EDGE_TRIGGERED,
	/* That loop spins or is stalled, and has a finding of its own. */
	EXPLAINED,
};

struct waiting_connection {
	struct queued_listener listener;
	uint64_t since_ns, seen_at;
	/* In this window, if it has waited long enough: the loop to report it for. */
	struct loop *loop;
	enum watch watch;
};

struct visit {
	struct loop_context *context;
	const struct row_table *rows;
	const struct row_tracker *process;
	uint64_t now;
};

static bool take_first(void *found, const struct registration *registration)
{
	*(struct registration *)found = *registration;
	return false;
}

static enum watch watch_of(const struct loop *loop, uint64_t file, uint64_t now)
{
	uint64_t busy_since = row_busy_since(loop->tracker);
	struct registration found = { 0 };

	registrations_read_some(loop->context->inspector, loop_pid(loop), loop_epfd(loop),
				&(struct registration_cursor){ .file = file, .fd = -1 }, take_first,
				&found);
	if (found.file != file || !(found.mask & EPOLLIN))
		return NOT_REGISTERED;
	if (loop->spin || (busy_since && busy_since + epollcount_options->stall_ns < now))
		return EXPLAINED;
	return found.mask & EPOLLET ? EDGE_TRIGGERED : REGISTERED;
}

/* If no loop has the listener, the process's first one stands for it. */
static void choose_loop(struct waiting_connection *waiting, const struct visit *visit,
			const struct queued_listener *listener)
{
	table_for_each(struct row_tracker, tracker, &visit->rows->trackers) {
		enum watch watch;

		if (!tracker->loop || tracker->process != visit->process)
			continue;
		watch = watch_of(tracker->loop, listener->file, visit->now);
		if (!waiting->loop ||
		    (COMPARE(watch, waiting->watch)
			     ?: COMPARE(loop_epfd(waiting->loop), loop_epfd(tracker->loop))) > 0) {
			waiting->listener = *listener;
			waiting->loop = tracker->loop;
			waiting->watch = watch;
		}
	}
}

static void consider(void *context, const struct queued_listener *listener)
{
	const struct visit *visit = context;
	struct waiting_connection *waiting =
		table_get(&visit->context->queued_listeners, &listener->file,
			  sizeof(listener->file), sizeof(*waiting), NULL);

	if (waiting->listener.queues.position != listener->queues.position)
		*waiting = (struct waiting_connection){ *listener, visit->now };
	waiting->seen_at = visit->now;
	if (is_backlog(visit->now - waiting->since_ns))
		choose_loop(waiting, visit, listener);
}

static size_t scan_process(void *context, struct row_tracker *tracker)
{
	struct visit *visit = context;

	visit->process = tracker;
	if (tracker->key.kind != ROW_PROCESS || !row_pid(tracker))
		return 0;
	return COST_OF_A_PROCESS +
	       listeners_read(visit->context->inspector, row_pid(tracker), consider, visit);
}

/* Adds `cause`, and returns it in words, which the caller frees. */
static char *explain(struct report *details, const struct waiting_connection *waiting)
{
	uint64_t limit = descriptor_limit_if_reached(loop_pid(waiting->loop));

	report_text(details, "cause", NULL,
		    limit			       ? "fd_limit"
		    : waiting->watch == NOT_REGISTERED ? "unregistered"
		    : waiting->watch == EDGE_TRIGGERED ? "edge_triggered"
						       : NULL);
	if (limit)
		return xasprintf(". It is at its limit of %" PRIu64
				 " open files: raise that, or mend the leak",
				 limit);
	if (waiting->watch == EDGE_TRIGGERED)
		return xstrdup(". The fd is edge-triggered, so epoll will not report them again: "
			       "accept until EAGAIN");
	return xstrdup(waiting->watch == NOT_REGISTERED
			       ? ". None of its loops waits for that fd: either it has paused at a "
				 "limit on "
				 "connections, or another thread or process is meant to accept them"
			       : "");
}

static void add_finding(const struct waiting_connection *waiting, uint64_t now)
{
	const struct queued_listener *listener = &waiting->listener;
	struct finding *finding = finding_new(&backlog_finding, waiting->loop->tracker);
	struct descriptor file = loop_describe_fd(waiting->loop, listener->fd);
	char *what = descriptor_report(finding->details, &file);
	char *why = explain(finding->details, waiting);

	/* One made while the process exits lacks details, and must not replace an earlier one. */
	finding->weight =
		descriptor_is_epoll(finding->pid, (int)finding->epfd) ? listener->queues.queued : 0;
	report_count(finding->details, "fd", NULL, (uint64_t)listener->fd);
	report_count(finding->details, "queued", NULL, listener->queues.queued);
	report_duration(finding->details, "ns", NULL, now - waiting->since_ns);
	finding_say(finding,
		    "has %u connection%s waiting on fd %d (%s), and has accepted none for at least "
		    "%s%s.",
		    listener->queues.queued, listener->queues.queued == 1 ? "" : "s", listener->fd,
		    what, text_duration(now - waiting->since_ns).text, why);
	loop_add_finding(waiting->loop, finding);
	descriptor_free(&file);
	free(why);
	free(what);
}

static void scan(struct loop_context *context, const struct row_table *rows, uint64_t now)
{
	row_table_visit_some(rows, &context->next_process_scanned, FDS_PER_WINDOW, scan_process,
			     &(struct visit){ context, rows, .now = now });
	table_for_each(struct waiting_connection, waiting, &context->queued_listeners) {
		if (waiting->loop && waiting->watch != EXPLAINED)
			add_finding(waiting, now);
		/* A loop that is just back from a long stall has had no time to accept. */
		if (waiting->loop && waiting->watch == EXPLAINED)
			waiting->since_ns = now;
		waiting->loop = NULL;
		if (now - waiting->seen_at > FORGOTTEN_AFTER_NS)
			table_remove(&context->queued_listeners, waiting);
	}
}

const struct finding_kind backlog_finding = { "backlog", .scan = scan };
