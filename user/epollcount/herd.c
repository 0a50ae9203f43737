#include "epollcount/findings.h"
#include "epollcount/peek.h"
#include "epollcount/sharing.h"
#include "epollcount/symptoms.h"
#include "epollcount/workers.h"

static bool shares_a_source(const struct family *family)
{
	struct sharing sharing = sharing_of(family);
	bool found = false;

	vector_for_each(loop, &family->loops)
		vector_for_each(source, &(*loop)->registered)
			found = found || sharing_can_cause_herd(&sharing, *loop, source);
	sharing_free(&sharing);
	return found;
}

bool herd_prepare_look(struct family *family, struct look *look, uint64_t now)
{
	family->may_be_herd &= family->is_in_step;
	if (!family->is_in_step || now < family->herd_backoff.until)
		return false;
	backoff_extend(&family->herd_backoff, now);
	vector_for_each(loop, &family->loops)
		loop_read_shareable(*loop, now);
	family->may_be_herd = shares_a_source(family);
	if (!family->may_be_herd)
		return false;
	vector_for_each(loop, &family->loops)
		look_add(look, *loop);
	return true;
}

static struct family *family_in(struct families *families, const struct look *look)
{
	return family_of(families, look->loops.items[0].loop);
}

static size_t count_waits_from_before_run(const struct family *family)
{
	size_t count = 0;

	vector_for_each(worker, &family->workers)
		count += worker->waiting_since == 1;
	return count;
}

void herd_note_switches(struct families *families, const struct look *look)
{
	const struct family *family = family_in(families, look);

	families->unhooked_before_look = count_waits_from_before_run(family);
	table_clear(&families->switches_before_look, NULL);
	vector_for_each(worker, &family->workers) {
		struct peek thread;

		if (peek_at(worker->tid, -1, &thread))
			*switches_of(&families->switches_before_look, worker->tid) = thread.sleeps;
	}
}

static uint64_t growth(uint64_t known_or_zero, uint64_t later)
{
	return known_or_zero && later > known_or_zero ? later - known_or_zero : 0;
}

uint64_t herd_edge_wakeups(struct families *families, const struct look *look)
{
	const struct family *family = family_in(families, look);
	uint64_t wakeups = 0;

	vector_for_each(worker, &family->workers) {
		uint64_t at_start = *switches_of(&families->switches_before_look, worker->tid);
		bool began_in_look =
			worker->switches_on_entry && worker->waiting_since >= look->started_at;
		struct peek thread;

		wakeups += growth(at_start, worker->switches_on_return);
		if (worker->waiting_since && peek_at(worker->tid, -1, &thread))
			wakeups += growth(began_in_look ? worker->switches_on_entry : at_start,
					  thread.sleeps);
	}
	return wakeups;
}

struct source {
	const struct loop *loop;
	const struct registration *registration;
	uint64_t sightings;
	size_t waiters;
};

static struct source commonest_source(const struct family *family, const struct look *look)
{
	struct sharing sharing = sharing_of(family);
	struct source best = { 0 };

	vector_for_each(one, &look->loops) {
		vector_for_each(registration, &one->loop->registered) {
			const struct sighting *seen =
				table_find(&one->sightings, &registration->data, sizeof(uint64_t));

			if (seen && seen->count > best.sightings &&
			    sharing_can_cause_herd(&sharing, one->loop, registration))
				best = (struct source){ one->loop, registration, seen->count,
							sharing_waiters_on(&sharing,
									   registration) };
		}
	}
	sharing_free(&sharing);
	return best;
}

/* Takes off the wake-ups that anything else can explain, and counts what was got from the fd. */
static uint64_t count_served(const struct look *look, const struct registration *source,
			     int64_t *wakeups)
{
	struct table processes = { 0 };
	uint64_t served = 0;

	vector_for_each(one, &look->loops) {
		const __u64 *counters = one->counters;
		bool is_new;

		*wakeups += (int64_t)(counters[COUNTER_SEEN_WAKEUPS] - counters[COUNTER_TIMEOUTS] -
				      counters[COUNTER_INTERRUPTED] - counters[COUNTER_EVENTS]);
		vector_for_each(own, &one->loop->registered) {
			const struct sighting *seen =
				table_find(&one->sightings, &own->data, sizeof(uint64_t));

			if (own->inode != source->inode || own->fd != source->fd)
				continue;
			*wakeups += seen ? (int64_t)seen->count : 0;
			table_get(&processes, &one->loop->account->process, sizeof(void *), 0,
				  &is_new);
			served += is_new ? look_use_of(look, one->loop, own->fd).successes : 0;
		}
		/* Each may have been served, and the wake-ups per event are to be a lower bound. */
		served += look_blind_returns(look, one);
	}
	table_clear(&processes, NULL);
	return served;
}

void herd_judge(struct families *families, struct look *look, uint64_t edge_wakeups)
{
	struct family *family = family_in(families, look);
	struct source source = commonest_source(family, look);
	int64_t wakeups = (int64_t)edge_wakeups;
	uint64_t served = source.loop ? count_served(look, source.registration, &wakeups) : 0;
	struct descriptor file;
	char *what;

	report_free(family->herd);
	family->herd = NULL;
	/* No hook sees a wait from before the run return, so its wake-ups are missing: look again.
	 */
	family->may_be_herd = count_waits_from_before_run(family) < families->unhooked_before_look;
	if (family->may_be_herd)
		family->herd_backoff = (struct backoff){ 0 };
	look->inconclusive += served >= UNCOUNTED_SUCCESSES;
	if (!source.loop || wakeups < 0 || !is_herd((uint64_t)wakeups, served))
		return;
	family->herd = finding_new("herd", source.loop->account);
	file = descriptor_describe(loop_pid(source.loop), source.registration->fd);
	what = descriptor_report(family->herd, &file);
	report_count(family->herd, "fd", NULL, (uint64_t)source.registration->fd);
	report_count(family->herd, "waiters", NULL, source.waiters);
	report_ratio(family->herd, "wakeups_per_event", NULL, (uint64_t)wakeups, served);
	finding_say(family->herd,
		    "is one of %zu waiters on fd %d (%s), each event of which causes at least %.1f "
		    "wake-ups: "
		    "use EPOLLEXCLUSIVE or SO_REUSEPORT, or EPOLLONESHOT among threads.",
		    source.waiters, source.registration->fd, what,
		    (double)wakeups / (double)served);
	findings_add(family->serial, report_copy(NULL, family->herd), 0);
	descriptor_free(&file);
	free(what);
}
