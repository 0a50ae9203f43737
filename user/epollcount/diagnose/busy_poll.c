/* `busy_poll`: a loop that polls with a timeout of zero, again and again, and finds nothing. */
#include <inttypes.h>

#include "epollcount/diagnose/loop.h"
#include "epollcount/diagnose/symptoms.h"

extern const struct finding_kind busy_poll_finding;

static struct finding *from_window(const struct loop *loop, uint64_t length_ns)
{
	const __u64 *counters = loop->window.counters;
	uint64_t rate = per_second(counters[COUNTER_EMPTY_POLLS], length_ns);
	bool is_rounded = rounds_timeouts_down(&loop->window, length_ns);
	struct finding *finding = finding_new(&busy_poll_finding, loop->tracker);

	finding->weight = rate;
	report_count(finding->details, "rate", NULL, rate);
	report_text(finding->details, "cause", NULL, is_rounded ? "rounded_timeout" : NULL);
	finding_say(
		finding,
		"polls epoll fd %d %" PRIu64
		" times a second, with a timeout of zero and nothing ready. %s.",
		loop_epfd(loop), rate,
		is_rounded
			? "It does so for under a millisecond after each timeout: round timeouts up"
			: "The program has something due at every turn: find the callback "
			  "that keeps queueing itself, or the timer that is always due");
	return finding;
}

const struct finding_kind busy_poll_finding = { "busy_poll", SYMPTOM_BUSY_POLL, from_window };
