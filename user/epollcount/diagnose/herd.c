/* `herd`: one event on a shared fd wakes many workers. Compares wake-ups with events handled. */
#include "epollcount/diagnose/sharing.h"
#include "epollcount/diagnose/symptoms.h"
#include "epollcount/diagnose/workers.h"

const struct finding_kind herd_finding = { "herd", .is_advisory = true };

static bool shares_a_source(const struct worker_group *group)
{
	struct sharing sharing = sharing_of(group);
	bool found = false;

	vector_for_each(loop, &group->loops)
		vector_for_each(source, &(*loop)->registered)
			found = found || sharing_can_cause_herd(&sharing, *loop, source);
	sharing_free(&sharing);
	return found;
}

bool herd_prepare_capture(struct worker_group *group, struct capture *capture, uint64_t now)
{
	group->may_be_herd &= group->wakes_together;
	if (!group->wakes_together || now < group->herd_backoff.until)
		return false;
	backoff_extend(&group->herd_backoff, now);
	vector_for_each(loop, &group->loops)
		loop_read_shareable(*loop, now);
	group->may_be_herd = shares_a_source(group);
	if (!group->may_be_herd)
		return false;
	vector_for_each(loop, &group->loops)
		capture_add(capture, *loop);
	return true;
}

static struct worker_group *captured_group(struct worker_groups *groups,
					   const struct capture *capture)
{
	return worker_group_of(groups, capture->loops.items[0].loop);
}

static size_t count_preexisting_waits(const struct worker_group *group)
{
	size_t count = 0;

	vector_for_each(worker, &group->workers)
		count += worker->waiting_since == 1;
	return count;
}

void herd_note_switches(struct worker_groups *groups, const struct capture *capture)
{
	const struct worker_group *group = captured_group(groups, capture);

	groups->preexisting_before_capture = count_preexisting_waits(group);
	table_clear(&groups->switches_before_capture, NULL);
	vector_for_each(worker, &group->workers) {
		struct task_state thread;

		if (loop_read_thread(worker->loop, worker->tid, &thread))
			*switches_of(&groups->switches_before_capture, worker->tid) = thread.sleeps;
	}
}

static uint64_t growth(uint64_t known_or_zero, uint64_t later)
{
	return known_or_zero && later > known_or_zero ? later - known_or_zero : 0;
}

uint64_t herd_boundary_wakeups(struct worker_groups *groups, const struct capture *capture)
{
	const struct worker_group *group = captured_group(groups, capture);
	uint64_t wakeups = 0;

	vector_for_each(worker, &group->workers) {
		uint64_t at_start = *switches_of(&groups->switches_before_capture, worker->tid);
		bool began_in_capture =
			worker->switches_on_entry && worker->waiting_since >= capture->started_at;
		struct task_state thread;

		wakeups += growth(at_start, worker->switches_on_return);
		if (worker->waiting_since && loop_read_thread(worker->loop, worker->tid, &thread))
			wakeups += growth(began_in_capture ? worker->switches_on_entry : at_start,
					  thread.sleeps);
	}
	return wakeups;
}

struct source {
	const struct loop *loop;
	const struct registration *registration;
	uint64_t events;
	size_t waiters;
};

static struct source commonest_source(const struct worker_group *group,
				      const struct capture *capture)
{
	struct sharing sharing = sharing_of(group);
	struct source best = { 0 };

	vector_for_each(captured, &capture->loops) {
		vector_for_each(registration, &captured->loop->registered) {
			const struct event_count *seen = table_find(
				&captured->event_counts, &registration->data, sizeof(uint64_t));

			if (seen && seen->count > best.events &&
			    sharing_can_cause_herd(&sharing, captured->loop, registration))
				best = (struct source){ captured->loop, registration, seen->count,
							sharing_waiters_on(&sharing,
									   registration) };
		}
	}
	sharing_free(&sharing);
	return best;
}

/*
 * Returns how many events of `source` were handled. Adds the wake-ups that BPF counted to
 * `*wakeups`, less those that timeouts, signals and other fds' events explain.
 */
static uint64_t count_served(const struct capture *capture, const struct registration *source,
			     int64_t *wakeups)
{
	struct table processes = { 0 };
	uint64_t served = 0;

	vector_for_each(captured, &capture->loops) {
		const __u64 *counters = captured->counters;
		bool is_new;

		*wakeups +=
			(int64_t)(counters[COUNTER_CAPTURED_WAKEUPS] - counters[COUNTER_TIMEOUTS] -
				  counters[COUNTER_INTERRUPTED] - counters[COUNTER_EVENTS]);
		vector_for_each(own, &captured->loop->registered) {
			const struct event_count *seen =
				table_find(&captured->event_counts, &own->data, sizeof(uint64_t));

			if (!sharing_is_same_source(own, source))
				continue;
			*wakeups += seen ? (int64_t)seen->count : 0;
			table_get(&processes, &captured->loop->tracker->process, sizeof(void *), 0,
				  &is_new);
			served +=
				is_new ? capture_use_of(capture, captured->loop, own->fd).successes
				       : 0;
		}
		/*
		 * Assume that unobserved returns were handled, to keep wake-ups per event a lower
		 * bound.
		 */
		served += capture_unobserved_returns(capture, captured);
	}
	table_clear(&processes, NULL);
	return served;
}

void herd_check(struct worker_groups *groups, struct capture *capture, uint64_t boundary_wakeups)
{
	struct worker_group *group = captured_group(groups, capture);
	struct source source = commonest_source(group, capture);
	int64_t wakeups = (int64_t)boundary_wakeups;
	uint64_t served = source.loop ? count_served(capture, source.registration, &wakeups) : 0;
	struct descriptor file;
	char *what;

	finding_free(group->herd);
	group->herd = NULL;
	/*
	 * If a preexisting wait returned during the capture, no hook counted its wake-ups, so
	 * capture again.
	 */
	group->may_be_herd = count_preexisting_waits(group) < groups->preexisting_before_capture;
	if (group->may_be_herd)
		group->herd_backoff = (struct backoff){ 0 };
	capture->inconclusive += served >= UNCOUNTED_SUCCESSES;
	if (!source.loop || wakeups < 0 || !is_herd((uint64_t)wakeups, served))
		return;
	group->herd = finding_new(&herd_finding, source.loop->tracker);
	file = loop_describe_fd(source.loop, source.registration->fd);
	what = descriptor_report(group->herd->details, &file);
	report_count(group->herd->details, "fd", NULL, (uint64_t)source.registration->fd);
	report_count(group->herd->details, "waiters", NULL, source.waiters);
	report_ratio(group->herd->details, "wakeups_per_event", NULL, (uint64_t)wakeups, served);
	finding_say(group->herd,
		    "is one of %zu waiters on fd %d (%s), each event of which causes at least %.1f "
		    "wake-ups: "
		    "use EPOLLEXCLUSIVE or SO_REUSEPORT, or EPOLLONESHOT among threads.",
		    source.waiters, source.registration->fd, what,
		    (double)wakeups / (double)served);
	findings_add(&source.loop->context->findings, group->serial, finding_copy(group->herd));
	descriptor_free(&file);
	free(what);
}
