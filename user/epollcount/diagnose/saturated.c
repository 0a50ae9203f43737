/* `saturated`: a loop that has more events ready than its maxevents. */
#include <inttypes.h>

#include "epollcount/diagnose/loop.h"
#include "epollcount/diagnose/symptoms.h"

extern const struct finding_kind saturated_finding;

static struct finding *from_window(const struct loop *loop, uint64_t length_ns)
{
	const __u64 *counters = loop->window.counters;
	uint64_t rate = per_second(counters[COUNTER_FULL_BATCHES], length_ns);
	uint64_t full = counters[COUNTER_FULL_BATCHES], ready = counters[COUNTER_READY];
	struct finding *finding = finding_new(&saturated_finding, loop->tracker);

	finding->weight = rate;
	report_count(finding->details, "rate", NULL, rate);
	report_ratio(finding->details, "share", NULL, full, ready);
	finding_say(
		finding,
		"fills maxevents in %.0f%% of its batches from epoll fd %d, so ready descriptors "
		"wait their turn: raise maxevents, or add workers.",
		100.0 * (double)full / (double)(ready ?: full), loop_epfd(loop));
	return finding;
}

const struct finding_kind saturated_finding = { "saturated", SYMPTOM_SATURATED, from_window };
