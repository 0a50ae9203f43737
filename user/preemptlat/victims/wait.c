/* Explains a wait by its throttled time, by the rank of its holders, and by the events in it. */
#include "preemptlat/victims/wait.h"

#include "lib/output/time_split.h"

#define RECENT_EVENTS 16

struct cpu_events {
	size_t count;
	struct latency_event events[RECENT_EVENTS];
};

/* The event that overlaps a wait most, and by how much. */
struct coverage {
	uint64_t longest_ns;
	const struct latency_event *longest;
};

void recent_events_add(struct recent_events *recent, const struct latency_event *event)
{
	struct cpu_events *cpu =
		table_get(&recent->by_cpu, &event->cpu, sizeof(event->cpu), sizeof(*cpu), NULL);

	cpu->events[cpu->count++ % RECENT_EVENTS] = *event;
}

void recent_events_free(struct recent_events *recent)
{
	table_clear(&recent->by_cpu, NULL);
}

static bool is_realtime(const struct wait_record *record)
{
	return record->priority < FIRST_FAIR_PRIORITY;
}

/* What outranks the canary, or throttles it, need not do so to the victim. */
static bool can_hold_up(const struct latency_event *event, const struct wait_record *record)
{
	return event->cause != CAUSE_HIGHER_PRIORITY_TASK &&
	       (event->cause != CAUSE_RT_THROTTLING || is_realtime(record));
}

static bool follows_at_once(const struct latency_event *first, const struct latency_event *second)
{
	return first->end_ns == second->end_ns - second->ns;
}

/*
 * The longest section on a CPU between two times: one event, or a late timer and the late switch
 * that followed it. Many short sections are no cause, since the victim could have run between them.
 */
static struct coverage longest_section(const struct recent_events *recent,
				       const struct wait_record *record, unsigned int number,
				       uint64_t start, uint64_t end)
{
	const struct cpu_events *cpu = table_find(&recent->by_cpu, &number, sizeof(number));
	size_t count = !cpu ? 0 : cpu->count < RECENT_EVENTS ? cpu->count : RECENT_EVENTS;
	struct coverage best = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct latency_event *event = &cpu->events[i];
		uint64_t own = time_in_common(event->end_ns - event->ns, event->end_ns, start, end),
			 ns = own;

		for (const struct latency_event *other = cpu->events; other < cpu->events + count;
		     other++)
			if (can_hold_up(other, record) &&
			    (follows_at_once(event, other) || follows_at_once(other, event)))
				ns += time_in_common(other->end_ns - other->ns, other->end_ns,
						     start, end);
		/* An event that the engine measured knows more than one that stands in for it. */
		if (!own || !can_hold_up(event, record) || ns <= (end - start) / 2 ||
		    (best.longest &&
		     (event->is_counted != best.longest->is_counted ? !event->is_counted
								    : own <= best.longest_ns)))
			continue;
		best = (struct coverage){ own, event };
	}
	return best;
}

static bool find_section(struct victim_wait *wait, const struct recent_events *recent)
{
	struct wait_record *record = &wait->record;
	uint64_t start = record->end_ns - record->ns, woken = start + record->late_timer_ns;
	bool is_late_timer = record->late_timer_ns > record->ns / 2;
	struct coverage found =
		is_late_timer ? longest_section(recent, record, record->timer_cpu, start, woken)
			      : longest_section(recent, record, record->cpu, woken, record->end_ns);

	if (!found.longest)
		return false;
	wait->section = *found.longest;
	if (is_late_timer && wait->section.is_in_task)
		time_split_add_holder(&record->time, &wait->section.task.name,
				      record->late_timer_ns);
	return true;
}

uint64_t victim_wait_examined_ns(const struct victim_wait *wait)
{
	return wait->record.held.outranking_ns + wait->record.held.other_ns +
	       wait->record.held.idle_ns;
}

bool victim_wait_is_for_timer_thread(const struct victim_wait *wait)
{
	return wait->record.timer_thread.comm[0] &&
	       wait->record.late_timer_ns > wait->record.ns / 2;
}

const struct holder *victim_wait_main_holder(const struct victim_wait *wait)
{
	const struct holder *holder = time_split_main_holder(&wait->record.time);

	if (wait->cause == WAITED_FOR_TURN || wait->cause == WAITED_FOR_PRIORITY)
		return holder;
	return holder && wait->cause != WAITED_FOR_QUOTA && holder->ns > wait->record.ns / 4
		       ? holder
		       : NULL;
}

static enum wait_cause cause_of_wait(struct victim_wait *wait, const struct recent_events *recent)
{
	const struct wait_record *record = &wait->record;
	const struct held_by_rank *held = &record->held;
	uint64_t examined = victim_wait_examined_ns(wait),
		 throttled = record->time.ns[PART_THROTTLED];
	bool was_queued = throttled + record->late_timer_ns <= record->ns / 2;

	if (throttled > record->ns / 2)
		return WAITED_FOR_QUOTA;
	/* The holders of a late timer's CPU are known if it ran in a thread. */
	if (held->outranking_ns > (was_queued ? examined : record->ns) / 2)
		return WAITED_FOR_PRIORITY;
	if (was_queued && record->was_rt_throttled)
		return WAITED_FOR_RT_THROTTLING;
	if (find_section(wait, recent))
		return wait->section.cause == CAUSE_RT_THROTTLING ? WAITED_FOR_RT_THROTTLING
								  : WAITED_FOR_SECTION;
	/* A real-time task takes no turns with lower ones. */
	if (was_queued && !is_realtime(record) && held->idle_ns < examined / 2)
		return WAITED_FOR_TURN;
	/* Before Linux 6.13, timers may run in ksoftirqd, which is an ordinary task. */
	if (victim_wait_is_for_timer_thread(wait) &&
	    record->timer_priority >= FIRST_FAIR_PRIORITY && held->other_ns > record->ns / 2)
		return WAITED_FOR_TURN;
	return WAITED_FOR_UNKNOWN;
}

void victim_wait_explain(struct victim_wait *wait, const struct recent_events *recent)
{
	wait->cause = cause_of_wait(wait, recent);
}

const char *victim_wait_cause_name(const struct victim_wait *wait)
{
	switch (wait->cause) {
	case WAITED_FOR_TURN:
		return time_part_names[PART_RUN_QUEUE];
	case WAITED_FOR_QUOTA:
		return time_part_names[PART_THROTTLED];
	case WAITED_FOR_PRIORITY:
		return cause_names[CAUSE_HIGHER_PRIORITY_TASK];
	case WAITED_FOR_RT_THROTTLING:
		return cause_names[CAUSE_RT_THROTTLING];
	case WAITED_FOR_SECTION:
		return cause_names[wait->section.cause];
	default:
		return NULL;
	}
}

struct victim_wait *victim_wait_copy(const struct victim_wait *wait)
{
	size_t size = wait->cause == WAITED_FOR_SECTION ? sizeof(*wait)
							: offsetof(struct victim_wait, section);

	return memcpy(xcalloc(1, size), wait, size);
}
