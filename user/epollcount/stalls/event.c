/* Builds the report of one stall, with the wall-clock time at which it began. */
#include "epollcount/stalls/event.h"

#include "epollcount/stalls/explain.h"
#include "lib/output/wall_time.h"

struct report *stall_event(const struct stall *stall)
{
	const struct stall_profile *profile = &stall->profile;
	enum time_part cause = time_split_cause(&profile->time);
	struct report *event = report_new("event");
	char *where = explain_briefly(profile);

	report_wall_time(event, "wall_time", "", stall->start_ns);
	report_number(event, REPORT_TIMESTAMP, "time_ns", NULL, stall->start_ns);
	report_duration(event, "ns", "", stall->ns);
	report_number(event, REPORT_BOOL, "ongoing", stall->is_ongoing ? "ongoing" : NULL,
		      stall->is_ongoing);
	report_id(event, "pid", "pid", stall->thread.pid);
	report_comm(event, "comm", "comm", (const char *)stall->loop->process->row->comm);
	report_count(event, "epfd", "epfd", stall->loop->key.detail);
	report_text(event, NULL, "cause", stall->has_time ? time_part_names[cause] : NULL);
	report_text(event, NULL, "reason", explain_reason(profile));
	report_text(event, NULL, "where", where);
	explain_thread(event, &stall->thread, stall->cgroup);
	explain_work(event, stall);
	explain_cause(event, stall->has_time ? profile : NULL);
	explain_stacks(event, profile, false);
	free(where);
	return event;
}
