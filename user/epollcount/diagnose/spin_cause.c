/* Why an fd that a loop does not serve keeps coming back, and what to do about it. */
#include <errno.h>
#include <sys/epoll.h>

#include "epollcount/diagnose/spin.h"

static bool is_at_every_turn(uint64_t calls, const struct event_count *events)
{
	return calls && calls * 2 >= events->count;
}

/* A loop that does read or accept at every turn must not be told to. */
static char *advice_unless_tried(const char *advice, const struct event_count *events,
				 const struct fd_use *use)
{
	const char *error = use->last_result ? strerrorname_np((int)-use->last_result) : NULL;

	if (is_at_every_turn(use->ends_of_file, events))
		return xstrdup("its reads return 0: take that as the end, and close it");
	if (error && is_at_every_turn(use->failures, events))
		return xasprintf("its calls on that fd fail with %s: mend that failure, or stop "
				 "polling it",
				 error);
	return xstrdup(advice);
}

const char *spin_cause_of(const struct event_count *events, const struct fd_use *use,
			  const struct descriptor *descriptor, char **advice)
{
	bool is_only_writable = (events->mask & (EPOLLIN | EPOLLOUT)) == EPOLLOUT;

	if (use->last_result == -EMFILE || use->last_result == -ENFILE) {
		*advice = xstrdup("accept fails at the limit on open files: raise it or mend the "
				  "leak, and stop polling the listener meanwhile");
		return "fd_limit";
	}
	if (is_at_every_turn(use->rearms, events)) {
		*advice = is_only_writable
				  ? xstrdup("is re-armed at every turn, so that epoll reports anew "
					    "that it can be written: ask for EPOLLOUT only while "
					    "there is data to send")
				  : advice_unless_tried("is re-armed without being served: read it "
							"before EPOLL_CTL_MOD",
							events, use);
		return "rearmed";
	}
	if ((events->mask & (EPOLLHUP | EPOLLERR)) == EPOLLERR && descriptor->has_queued_errors) {
		*advice = xstrdup("its error queue is never read: drain it with MSG_ERRQUEUE");
		return "error_queue";
	}
	if (events->mask & (EPOLLHUP | EPOLLERR | EPOLLRDHUP)) {
		*advice = xstrdup("that is ignored: close it, or remove it from the set");
		return "hangup";
	}
	if (is_only_writable) {
		*advice =
			xstrdup("nothing is written: ask for EPOLLOUT only while there is data to "
				"send");
		return "writable";
	}
	*advice = advice_unless_tried(
		descriptor->is_listener
			? "nothing is accepted: accept, or stop polling it"
			: "nothing is read: read it, and close it when read returns 0",
		events, use);
	return descriptor->is_listener ? "unaccepted" : "unread";
}
