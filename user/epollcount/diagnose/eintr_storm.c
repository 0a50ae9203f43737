/* `eintr_storm`: a loop whose waits are mostly cut short by signals. */
#include <inttypes.h>

#include "epollcount/diagnose/loop.h"
#include "epollcount/diagnose/symptoms.h"

extern const struct finding_kind eintr_storm_finding;

static struct finding *from_window(const struct loop *loop, uint64_t length_ns)
{
	const __u64 *counters = loop->window.counters;
	uint64_t rate = per_second(counters[COUNTER_INTERRUPTED], length_ns);
	struct finding *finding = finding_new(&eintr_storm_finding, loop->tracker);

	finding->weight = rate;
	report_count(finding->details, "rate", NULL, rate);
	finding_say(finding,
		    "has its wait on epoll fd %d cut short by signals %" PRIu64
		    " times a second: find "
		    "the timer or sender, or block the signal and read it from a signalfd.",
		    loop_epfd(loop), rate);
	return finding;
}

const struct finding_kind eintr_storm_finding = { "eintr_storm", SYMPTOM_EINTR_STORM, from_window };
