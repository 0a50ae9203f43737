#include "epollcount/rates.h"

#include <inttypes.h>

#include "base/text.h"
#include "epollcount/findings.h"
#include "epollcount/symptoms.h"

static struct report *begin(const char *kind, const struct loop *loop, uint64_t rate)
{
	struct report *finding = finding_new(kind, loop->account);

	report_count(finding, "rate", NULL, rate);
	return finding;
}

static void report_busy_poll(const struct loop *loop, uint64_t rate)
{
	struct report *finding = begin("busy_poll", loop, rate);

	finding_say(finding,
		    "polls epoll fd %d %" PRIu64
		    " times a second, with a timeout of zero and nothing "
		    "ready: round timeouts up to a millisecond, and block when there is no work.",
		    loop_epfd(loop), rate);
	findings_add(loop->account->serial, finding, rate);
}

static void report_saturated(const struct loop *loop, uint64_t rate)
{
	const __u64 *counters = loop->window.counters;
	struct report *finding = begin("saturated", loop, rate);

	report_ratio(finding, "share", NULL, counters[COUNTER_FULL_BATCHES],
		     counters[COUNTER_READY]);
	finding_say(
		finding,
		"fills maxevents in %.0f%% of its batches from epoll fd %d, so ready descriptors "
		"wait their turn: raise maxevents, or add workers.",
		(double)finding->last->number / 10, loop_epfd(loop));
	findings_add(loop->account->serial, finding, rate);
}

static void report_idle_wakeups(const struct loop *loop, uint64_t rate)
{
	const __u64 *counters = loop->window.counters;
	uint64_t timeout_ns = counters[COUNTER_EXPIRED_NS] / counters[COUNTER_TIMEOUTS];
	struct report *finding = begin("idle_wakeups", loop, rate);

	report_duration(finding, "timeout_ns", NULL, timeout_ns);
	finding_say(finding,
		    "wakes %" PRIu64
		    " times a second from a %s timeout on epoll fd %d, with nothing "
		    "to do: wait until the next timer is due instead.",
		    rate, text_duration(timeout_ns).text, loop_epfd(loop));
	findings_add(loop->account->serial, finding, rate);
}

static void report_eintr_storm(const struct loop *loop, uint64_t rate)
{
	struct report *finding = begin("eintr_storm", loop, rate);

	finding_say(finding,
		    "has its wait on epoll fd %d cut short by signals %" PRIu64
		    " times a second: find "
		    "the timer or sender, or block the signal and read it from a signalfd.",
		    loop_epfd(loop), rate);
	findings_add(loop->account->serial, finding, rate);
}

void rates_report(const struct loop *loop, unsigned int symptoms, uint64_t length_ns)
{
	const __u64 *counters = loop->window.counters;

	if (symptoms & SYMPTOM_BUSY_POLL)
		report_busy_poll(loop, per_second(counters[COUNTER_EMPTY_POLLS], length_ns));
	if (symptoms & SYMPTOM_SATURATED)
		report_saturated(loop, per_second(counters[COUNTER_FULL_BATCHES], length_ns));
	if (symptoms & SYMPTOM_IDLE_WAKEUPS)
		report_idle_wakeups(loop, per_second(counters[COUNTER_TIMEOUTS], length_ns));
	if (symptoms & SYMPTOM_EINTR_STORM)
		report_eintr_storm(loop, per_second(counters[COUNTER_INTERRUPTED], length_ns));
}
