/* Schedules the diagnosis: window checks, scans and one event capture at a time. */
#include "epollcount/diagnose/diagnosis.h"

#include "epollcount/diagnose/spin.h"
#include "epollcount/diagnose/symptoms.h"
#include "lib/base/notes.h"

#define SPIN_CAPTURE_NS (125 * NS_PER_MS)
#define HERD_CAPTURE_NS (300 * NS_PER_MS)
#define LONGEST_CAPTURE_NS NS_PER_SECOND
#define RETURNS_PER_CAPTURE 60
#define MAX_SPINS_PER_CAPTURE 64

void diagnosis_start(struct diagnosis *diagnosis, struct row_table *table,
		     const struct preexisting *preexisting, struct unwinder *unwinder)
{
	*diagnosis =
		(struct diagnosis){ table, preexisting,
				    .context = { preexisting->inspector, unwinder,
						 .awaited_reads.skel = table->skel },
				    .capture.table = table, .window_start = clock_kernel_ns() };
}

static struct loop *loop_of(struct diagnosis *diagnosis, struct row_tracker *tracker)
{
	if (!tracker->loop && tracker->key.kind == ROW_LOOP) {
		tracker->loop = xcalloc(1, sizeof(*tracker->loop));
		tracker->loop->tracker = tracker;
		tracker->loop->context = &diagnosis->context;
	}
	return tracker->loop;
}

void diagnosis_add_delta(struct diagnosis *diagnosis, struct row_tracker *tracker,
			 const struct totals *delta)
{
	struct loop *loop = loop_of(diagnosis, tracker);

	if (loop) {
		totals_add(&loop->window, delta);
		loop->events += delta->counters[COUNTER_EVENTS];
		loop->busy_ns += delta->busy_ns;
	}
}

void diagnosis_add_stall(struct diagnosis *diagnosis, const struct stall *stall)
{
	for (const struct finding_kind *const *kind = finding_kinds; *kind; kind++)
		if ((*kind)->on_stall)
			(*kind)->on_stall(loop_of(diagnosis, stall->loop), stall);
}

static void conclude_loop(struct loop *loop)
{
	for (const struct finding_kind *const *kind = finding_kinds; *kind; kind++)
		if ((*kind)->conclude)
			(*kind)->conclude(loop);
}

static void finish_capture(struct diagnosis *diagnosis)
{
	struct capture *capture = &diagnosis->capture;

	capture_stop_counting(capture);
	if (diagnosis->captures_for_herd) {
		uint64_t boundary_wakeups;

		worker_groups_gather(&diagnosis->groups, diagnosis->table, diagnosis->preexisting,
				     false);
		boundary_wakeups = herd_boundary_wakeups(&diagnosis->groups, capture);
		capture_end(capture);
		herd_check(&diagnosis->groups, capture, boundary_wakeups);
	} else {
		capture_end(capture);
		vector_for_each(captured, &capture->loops) {
			struct loop *loop = captured->loop;
			struct spin_verdict verdict = spin_check(capture, captured);

			finding_free(loop->spin);
			loop->spin = verdict.finding;
			loop->is_spin_ruled_out = verdict.is_ruled_out;
			capture->inconclusive += verdict.is_inconclusive;
			if (!loop->spin)
				continue;
			loop_add_finding(loop, finding_copy(loop->spin));
			findings_remove(&diagnosis->context.findings, loop->tracker->serial,
					finding_kind_named("busy_poll"));
		}
	}
	capture_free(capture);
}

static void free_loop(struct loop *loop)
{
	if (!loop)
		return;
	totals_clear(&loop->window);
	finding_free(loop->spin);
	vector_free(&loop->registered);
	loop_forget_listeners(loop);
	episode_clear(&loop->short_stalls);
	episode_clear(&loop->delays);
	for (const struct finding_kind *const *kind = finding_kinds; *kind; kind++)
		if ((*kind)->release)
			(*kind)->release(loop);
	loop->tracker->loop = NULL;
	free(loop);
}

void diagnosis_forget(struct diagnosis *diagnosis, struct row_tracker *tracker)
{
	if (!loop_of(diagnosis, tracker))
		return;
	conclude_loop(tracker->loop);
	if (tracker->row->is_captured)
		finish_capture(diagnosis);
	free_loop(tracker->loop);
}

void diagnosis_tick(struct diagnosis *diagnosis, uint64_t now)
{
	const struct capture *capture = &diagnosis->capture;

	if (capture->link &&
	    now >= capture->started_at +
			    (diagnosis->captures_for_herd ? HERD_CAPTURE_NS : SPIN_CAPTURE_NS) &&
	    (now >= capture->started_at + LONGEST_CAPTURE_NS ||
	     capture_returns(capture) >= RETURNS_PER_CAPTURE))
		finish_capture(diagnosis);
}

/* A healthy but busy server never sleeps either. Only an event capture tells it from a spin. */
static void follow_spin(struct diagnosis *diagnosis, struct loop *loop, bool never_sleeps,
			uint64_t length_ns, uint64_t now)
{
	uint64_t rate = per_second(loop->window.counters[COUNTER_READY], length_ns);
	struct capture *capture = &diagnosis->capture;

	if (!never_sleeps) {
		if (loop->spin)
			loop->spin_backoff = (struct backoff){ 0 };
		finding_free(loop->spin);
		loop->spin = NULL;
		return;
	}
	if (loop->spin)
		loop_add_finding(loop, finding_copy(loop->spin));
	if (capture->link || capture->loops.count == MAX_SPINS_PER_CAPTURE ||
	    (now < loop->spin_backoff.until && rate <= 2 * loop->rate_at_capture))
		return;
	loop->rate_at_capture = rate;
	backoff_extend(&loop->spin_backoff, now);
	capture_add(capture, loop);
}

static void note_if_go(struct loop *loop)
{
	if (!loop->has_had_window && loop->context->has_named_processes &&
	    unwinder_is_go(loop->context->unwinder, loop->tracker->process))
		note_add("go_handlers",
			 "Go polls from whichever thread is free, so a slow handler or an unread "
			 "socket in a Go program makes no finding");
	loop->has_had_window = true;
}

static void check_loop(struct diagnosis *diagnosis, struct loop *loop, uint64_t length_ns,
		       uint64_t now)
{
	unsigned int symptoms = symptoms_of(&loop->window, length_ns);
	unsigned int lasting = lasting_symptoms(loop->symptoms, symptoms, loop->is_spin_ruled_out);

	note_if_go(loop);
	follow_spin(diagnosis, loop, symptoms & (SYMPTOM_NEVER_SLEEPS | SYMPTOM_NEVER_BLOCKS),
		    length_ns, now);
	/* The spin is why it polls. */
	if (loop->spin)
		lasting &= ~(unsigned int)SYMPTOM_BUSY_POLL;
	for (const struct finding_kind *const *kind = finding_kinds; *kind; kind++)
		if (lasting & (*kind)->symptom)
			loop_add_finding(loop, (*kind)->from_window(loop, length_ns));
	loop->symptoms = symptoms;
}

static void check_worker_groups(struct diagnosis *diagnosis, uint64_t now)
{
	struct capture *capture = &diagnosis->capture;

	worker_groups_gather(&diagnosis->groups, diagnosis->table, diagnosis->preexisting, true);
	table_for_each(struct worker_group, group, &diagnosis->groups.all) {
		if (group->herd)
			findings_add(&diagnosis->context.findings, group->serial,
				     finding_copy(group->herd));
		if (!capture->loops.count)
			diagnosis->captures_for_herd = herd_prepare_capture(group, capture, now);
		imbalance_check(group, now);
	}
}

void diagnosis_end_window(struct diagnosis *diagnosis, uint64_t now)
{
	uint64_t length_ns = now - diagnosis->window_start;
	struct capture *capture = &diagnosis->capture;

	if (length_ns < WINDOW_NS)
		return;
	diagnosis->window_start = now;
	diagnosis->captures_for_herd &= capture->link != NULL;
	table_for_each(struct row_tracker, tracker, &diagnosis->table->trackers)
		if (loop_of(diagnosis, tracker))
			check_loop(diagnosis, tracker->loop, length_ns, now);
	for (const struct finding_kind *const *kind = finding_kinds; *kind; kind++)
		if ((*kind)->scan)
			(*kind)->scan(&diagnosis->context, diagnosis->table, now);
	check_worker_groups(diagnosis, now);
	if (capture->loops.count && !capture->link) {
		if (!capture_begin(capture))
			capture_free(capture);
		else if (diagnosis->captures_for_herd)
			herd_note_switches(&diagnosis->groups, capture);
	}
	table_for_each(struct row_tracker, tracker, &diagnosis->table->trackers)
		if (tracker->loop)
			totals_clear(&tracker->loop->window);
}

void diagnosis_conclude(struct diagnosis *diagnosis, bool is_final)
{
	if (is_final && diagnosis->capture.link)
		finish_capture(diagnosis);
	table_for_each(struct row_tracker, tracker, &diagnosis->table->trackers)
		if (loop_of(diagnosis, tracker))
			conclude_loop(tracker->loop);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	if (!diagnosis->table)
		return;
	capture_free(&diagnosis->capture);
	worker_groups_free(&diagnosis->groups);
	table_for_each(struct row_tracker, tracker, &diagnosis->table->trackers)
		free_loop(tracker->loop);
	awaited_reads_trim(&diagnosis->context.awaited_reads);
	findings_clear(&diagnosis->context.findings);
	table_clear(&diagnosis->context.queued_listeners, NULL);
	diagnosis->table = NULL;
}
