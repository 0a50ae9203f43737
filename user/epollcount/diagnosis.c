#include "epollcount/diagnosis.h"

#include "epollcount/findings.h"
#include "epollcount/rates.h"
#include "epollcount/spin.h"
#include "epollcount/stalls.h"
#include "epollcount/symptoms.h"

#define SPIN_LOOK_NS (125 * NS_PER_MS)
#define HERD_LOOK_NS (300 * NS_PER_MS)
#define LONGEST_LOOK_NS NS_PER_SECOND
#define RETURNS_PER_LOOK 60
#define MOST_SPINS_PER_LOOK 64

void diagnosis_start(struct diagnosis *diagnosis, struct ledger *ledger,
		     const struct earlier *earlier)
{
	*diagnosis = (struct diagnosis){ ledger, earlier, .look.ledger = ledger,
					 .window_start = clock_kernel_ns() };
}

static struct loop *loop_of(struct account *account)
{
	if (!account->loop && account->key.kind == ROW_LOOP) {
		account->loop = xcalloc(1, sizeof(*account->loop));
		account->loop->account = account;
	}
	return account->loop;
}

void diagnosis_take_news(struct account *account, const struct totals *news)
{
	struct loop *loop = loop_of(account);

	if (loop) {
		totals_add(&loop->window, news);
		loop->events += news->counters[COUNTER_EVENTS];
		/* A loop that is driven through poll() never blocks in its own wait. */
		if (news->counters[COUNTER_UNLIMITED] ||
		    news->counters[COUNTER_FIRST_TIME + TIME_ASKED])
			loop->is_polled = false;
	}
}

static void finish_look(struct diagnosis *diagnosis)
{
	struct look *look = &diagnosis->look;

	look_stop_counting(look);
	if (diagnosis->looks_for_herd) {
		uint64_t edge_wakeups;

		families_gather(&diagnosis->families, diagnosis->ledger, diagnosis->earlier, false);
		edge_wakeups = herd_edge_wakeups(&diagnosis->families, look);
		look_end(look);
		herd_judge(&diagnosis->families, look, edge_wakeups);
	} else {
		look_end(look);
		vector_for_each(one, &look->loops) {
			struct loop *loop = one->loop;
			bool is_blind = look_blind_returns(look, one) * 2 >
					one->counters[COUNTER_SEEN_RETURNS];

			report_free(loop->spin);
			loop->spin = is_blind ? NULL : spin_judge(look, one);
			loop->is_cleared = !is_blind && !loop->spin;
			look->inconclusive += is_blind;
			if (loop->spin)
				findings_add(loop->account->serial, report_copy(NULL, loop->spin),
					     0);
		}
	}
	look_free(look);
}

static void free_loop(struct loop *loop)
{
	if (!loop)
		return;
	totals_clear(&loop->window);
	report_free(loop->spin);
	vector_free(&loop->registered);
	vector_free(&loop->listeners);
	stall_forget(&loop->stall);
	loop->account->loop = NULL;
	free(loop);
}

void diagnosis_forget(struct diagnosis *diagnosis, struct account *account)
{
	if (!loop_of(account))
		return;
	stall_check(account->loop, 0);
	if (account->row->is_looked_at)
		finish_look(diagnosis);
	free_loop(account->loop);
}

void diagnosis_tick(struct diagnosis *diagnosis, uint64_t now)
{
	const struct look *look = &diagnosis->look;

	table_for_each(struct account, account, &diagnosis->ledger->accounts) {
		if (!loop_of(account))
			continue;
		account->loop->may_wait_unseen = diagnosis->ledger->has_skipped_entries;
		stall_check(account->loop, now);
	}
	if (look->link &&
	    now >= look->started_at + (diagnosis->looks_for_herd ? HERD_LOOK_NS : SPIN_LOOK_NS) &&
	    (now >= look->started_at + LONGEST_LOOK_NS || look_returns(look) >= RETURNS_PER_LOOK))
		finish_look(diagnosis);
}

/* A busy server never sleeps either, so only a look can tell. */
static void follow_spin(struct diagnosis *diagnosis, struct loop *loop, bool never_sleeps,
			uint64_t length_ns, uint64_t now)
{
	uint64_t rate = per_second(loop->window.counters[COUNTER_READY], length_ns);
	struct look *look = &diagnosis->look;

	if (!never_sleeps) {
		if (loop->spin)
			loop->spin_backoff = (struct backoff){ 0 };
		report_free(loop->spin);
		loop->spin = NULL;
		return;
	}
	if (loop->spin)
		findings_add(loop->account->serial, report_copy(NULL, loop->spin), 0);
	if (look->link || look->loops.count == MOST_SPINS_PER_LOOK ||
	    (now < loop->spin_backoff.until && rate < 2 * loop->rate_at_look))
		return;
	loop->rate_at_look = rate;
	backoff_extend(&loop->spin_backoff, now);
	look_add(look, loop);
}

/* A symptom counts when two windows in a row have it. */
static void judge_loop(struct diagnosis *diagnosis, struct loop *loop, uint64_t length_ns,
		       uint64_t now)
{
	unsigned int symptoms = symptoms_of(&loop->window, length_ns);
	unsigned int lasting = symptoms & loop->symptoms;

	follow_spin(diagnosis, loop, symptoms & SYMPTOM_NEVER_SLEEPS, length_ns, now);
	/* Spinning descriptors fill batches too. */
	if ((symptoms & SYMPTOM_NEVER_SLEEPS) && !loop->is_cleared)
		lasting &= ~(unsigned int)SYMPTOM_SATURATED;
	rates_report(loop, lasting, length_ns);
	loop->symptoms = symptoms;
}

static void judge_families(struct diagnosis *diagnosis, uint64_t now)
{
	struct look *look = &diagnosis->look;

	families_gather(&diagnosis->families, diagnosis->ledger, diagnosis->earlier, true);
	table_for_each(struct family, family, &diagnosis->families.all) {
		if (family->herd)
			findings_add(family->serial, report_copy(NULL, family->herd), 0);
		if (!look->loops.count)
			diagnosis->looks_for_herd = herd_prepare_look(family, look, now);
		imbalance_check(family, now);
	}
}

void diagnosis_judge(struct diagnosis *diagnosis, uint64_t now)
{
	uint64_t length_ns = now - diagnosis->window_start;
	struct look *look = &diagnosis->look;

	if (length_ns < WINDOW_NS)
		return;
	diagnosis->window_start = now;
	diagnosis->looks_for_herd &= look->link != NULL;
	table_for_each(struct account, account, &diagnosis->ledger->accounts)
		if (loop_of(account))
			judge_loop(diagnosis, account->loop, length_ns, now);
	judge_families(diagnosis, now);
	if (look->loops.count && !look->link) {
		if (!look_begin(look))
			look_free(look);
		else if (diagnosis->looks_for_herd)
			herd_note_switches(&diagnosis->families, look);
	}
	table_for_each(struct account, account, &diagnosis->ledger->accounts)
		if (account->loop)
			totals_clear(&account->loop->window);
}

void diagnosis_conclude(struct diagnosis *diagnosis, uint64_t now, bool is_final)
{
	if (is_final && diagnosis->look.link)
		finish_look(diagnosis);
	table_for_each(struct account, account, &diagnosis->ledger->accounts)
		if (loop_of(account))
			stall_conclude(account->loop, now);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	if (!diagnosis->ledger)
		return;
	look_free(&diagnosis->look);
	families_free(&diagnosis->families);
	table_for_each(struct account, account, &diagnosis->ledger->accounts)
		free_loop(account->loop);
	diagnosis->ledger = NULL;
}
