/* `idle_wakeups`: a loop that a short timeout keeps waking, with nothing to do. */
#include <inttypes.h>

#include "epollcount/diagnose/loop.h"
#include "epollcount/diagnose/symptoms.h"
#include "lib/base/text.h"

extern const struct finding_kind idle_wakeups_finding;

static void note_listener(void *has_work, const struct queued_listener *listener)
{
	(void)listener;
	*(bool *)has_work = true;
}

static struct finding *finding_of(const struct loop *loop, uint64_t length_ns)
{
	const __u64 *counters = loop->window.counters;
	uint64_t rate = per_second(counters[COUNTER_TIMEOUTS], length_ns);
	uint64_t timeout_ns = counters[COUNTER_EXPIRED_NS] / counters[COUNTER_TIMEOUTS];
	struct finding *finding = finding_new(&idle_wakeups_finding, loop->tracker);

	finding->weight = rate;
	report_count(finding->details, "rate", NULL, rate);
	report_duration(finding->details, "timeout_ns", NULL, timeout_ns);
	finding_say(finding,
		    "wakes %" PRIu64
		    " times a second from a %s timeout on epoll fd %d, with nothing "
		    "to do: wait until the next timer is due instead.",
		    rate, text_duration(timeout_ns).text, loop_epfd(loop));
	return finding;
}

/* A server that cannot accept polls until it can again, and that is a `backlog`. */
static struct finding *from_window(const struct loop *loop, uint64_t length_ns)
{
	bool has_work = false;

	listeners_read(loop->context->inspector, loop_pid(loop), note_listener, &has_work);
	return has_work ? NULL : finding_of(loop, length_ns);
}

const struct finding_kind idle_wakeups_finding = { "idle_wakeups", SYMPTOM_IDLE_WAKEUPS,
						   from_window };
