#include "epollcount/ledger.h"

#include <errno.h>

#include "base/clock.h"
#include "epollcount.skel.h"
#include "run/maps.h"
#include "run/run.h"

#define CLAIM_TRIES 64
#define MOST_READINGS 4

/* A row at one moment. */
struct reading {
	struct account *account;
	__u64 calls[CALL_KINDS];
	struct measures measures;
	__u64 open_waiting_ns, open_busy_ns;
	error_counts errors;
};

int ledger_open(struct ledger *ledger, struct epollcount_bpf *skel)
{
	ledger->skel = skel;
	ledger->rows = map_share(skel->maps.rows);
	if (!ledger->rows || !skel->rodata->settings.measures)
		return ledger->rows ? 0 : -ENOMEM;
	ledger->measures = map_share(skel->maps.measures);
	ledger->threads = ledger->measures ? map_share(skel->maps.threads) : NULL;
	return ledger->threads ? 0 : -ENOMEM;
}

struct account *ledger_account_at(const struct ledger *ledger, __u32 slot)
{
	return table_find(&ledger->accounts, &slot, sizeof(slot));
}

static struct account *open_account(struct ledger *ledger, __u32 slot)
{
	volatile struct row *row = &ledger->rows[slot % EPOLL_ROWS];
	bool is_new;
	struct account *account =
		table_get(&ledger->accounts, &slot, sizeof(slot), sizeof(*account), &is_new);

	if (is_new) {
		*account = (struct account){ slot, ++ledger->serial, row, row->key, account };
		if (account->key.kind != ROW_PROCESS)
			account->process = open_account(ledger, account->key.process);
	}
	return account;
}

void ledger_find_new(struct ledger *ledger)
{
	if (!counter_advance(&ledger->rows_seen, ledger->skel->bss->rows_made))
		return;
	for (__u32 slot = 1; slot < EPOLL_ROWS; slot++)
		if (__atomic_load_n(&ledger->rows[slot].state, __ATOMIC_ACQUIRE) != ROW_IS_FREE)
			open_account(ledger, slot);
}

struct account *ledger_add_row(struct ledger *ledger, const struct row *wanted)
{
	const struct hash_map *slots = HASH_MAP_OF(ledger->skel, row_slots);
	const struct hash_map *claims = HASH_MAP_OF(ledger->skel, claims);
	bool is_detail = wanted->key.kind != ROW_PROCESS;
	static __u32 next;
	__u32 slot;

	for (int tries = 0; !map_lookup(slots, &wanted->key, &slot); tries++) {
		if (tries == CLAIM_TRIES ||
		    (is_detail && ledger->skel->bss->detail_rows >= EPOLL_MAX_DETAIL_ROWS))
			return NULL;
		slot = next++ % (EPOLL_ROWS - 1) + 1;
		if (!map_insert(claims, &slot, ""))
			continue;
		memcpy((void *)&ledger->rows[slot], wanted, sizeof(*wanted));
		ledger->rows[slot].state = ROW_IS_LIVE;
		if (map_insert(slots, &wanted->key, &slot)) {
			__atomic_add_fetch(&ledger->skel->bss->detail_rows, is_detail,
					   __ATOMIC_RELAXED);
		} else {
			ledger->rows[slot].state = ROW_IS_FREE;
			map_delete(claims, &slot);
		}
	}
	return open_account(ledger, slot);
}

void ledger_end_row(struct ledger *ledger, struct account *account)
{
	if (account->row->state == ROW_IS_LIVE &&
	    map_delete(HASH_MAP_OF(ledger->skel, row_slots), &account->key))
		account->row->state = ROW_HAS_ENDED;
}

__u64 account_busy_since(const struct account *loop)
{
	return loop->row->waiters ? 0 : loop->row->left_ns;
}

void account_drop_stretch(struct account *loop, __u64 start)
{
	__u64 counted = loop->measures.counters[COUNTER_FIRST_TIME + TIME_BUSY];

	if (start &&
	    __atomic_compare_exchange_n(&loop->row->left_ns, &start, 0, false, __ATOMIC_RELAXED,
					__ATOMIC_RELAXED) &&
	    loop->busy_ns > counted)
		loop->extra_busy_ns = loop->busy_ns - counted;
}

/* Word by word: a struct's copy may be made in smaller pieces, and tear a counter that grows. */
static void copy_measures(struct measures *to, const volatile struct measures *from)
{
	for (size_t i = 0; i < COUNTERS; i++)
		to->counters[i] = from->counters[i];
	for (size_t time = 0; time < TIMES; time++)
		for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
			to->buckets[time][i] = from->buckets[time][i];
}

static struct reading *reading_of(const struct table *readings, __u32 slot)
{
	return table_find(readings, &slot, sizeof(slot));
}

static void add_open_time(const struct table *readings, __u32 slot, bool is_waiting, __u64 ns)
{
	struct reading *reading = reading_of(readings, slot);

	if (reading)
		*(is_waiting ? &reading->open_waiting_ns : &reading->open_busy_ns) += ns;
}

/* With `readings`, credits what is open. Returns a sum that changes if a long stretch closes. */
static __u64 visit_open_stretches(const struct ledger *ledger, const struct table *readings,
				  __u64 now)
{
	__u32 grouping = ledger->skel->rodata->settings.grouping;
	__u64 signature = 0;

	ledger_for_each_thread(thread, ledger) {
		__u64 since = thread->since_ns;
		const struct account *loop;
		__u8 state = thread->state;

		if (!since || since > now || state == THREAD_IS_IDLE || since != thread->since_ns ||
		    table_find(&ledger->disproved, &since, sizeof(since)))
			continue;
		signature += now - since > NS_PER_MS ? since : 0;
		if (readings && state == THREAD_IS_WAITING)
			add_open_time(readings, thread->loop, true, now - since);
		loop = grouping == ROW_CGROUP ? ledger_account_at(ledger, thread->loop) : NULL;
		if (readings && (state == THREAD_IS_WAITING || grouping == ROW_THREAD ||
				 (loop && account_busy_since(loop) == since)))
			add_open_time(readings, thread->group, state == THREAD_IS_WAITING,
				      now - since);
	}
	if (!readings)
		return signature;
	table_for_each(struct account, account, &ledger->accounts) {
		__u64 since = account_busy_since(account);

		if (since && since <= now)
			add_open_time(readings, account->slot, false, now - since);
	}
	return signature;
}

static void read_rows(const struct ledger *ledger, struct table *readings)
{
	table_for_each(struct account, account, &ledger->accounts) {
		struct reading *reading = table_get(readings, &account->slot, sizeof(account->slot),
						    sizeof(*reading), NULL);

		*reading = (struct reading){ account };
		for (size_t i = 0; i < CALL_KINDS; i++)
			reading->calls[i] = account->row->calls[i];
		if (ledger->measures)
			copy_measures(&reading->measures, &ledger->measures[account->slot]);
	}
}

/*
 * Rows first, so that no stretch counts both as closed and as open. One that closes in between
 * would be missing until the next update, so then they are read again.
 */
static void read_consistently(const struct ledger *ledger, struct table *readings)
{
	for (int tries = 0; tries < MOST_READINGS; tries++) {
		__u64 now = clock_kernel_ns();
		__u64 before = ledger->threads ? visit_open_stretches(ledger, NULL, now) : 0;

		read_rows(ledger, readings);
		if (!ledger->threads || visit_open_stretches(ledger, readings, now) == before)
			return;
	}
}

static void take_error(void *context, const void *key, const void *value)
{
	const struct error_key *error = key;
	struct reading *reading = reading_of(context, error->row);

	if (reading)
		*error_count_of(&reading->errors, error->errnum) = *(const __u64 *)value;
}

static int read_errors(const struct ledger *ledger, struct table *readings)
{
	table_for_each(struct reading, reading, readings)
		if (reading->measures.counters[COUNTER_FAILED] !=
		    reading->account->measures.counters[COUNTER_FAILED])
			return map_for_each(HASH_MAP_OF(ledger->skel, errors), take_error,
					    readings);
	return 0;
}

static __u64 advance_if_later(__u64 *handed_on, __u64 total)
{
	return total > *handed_on ? counter_advance(handed_on, total) : 0;
}

static void hand_on(const struct ledger *ledger, struct reading *reading)
{
	const __u64 *sums = reading->measures.counters + COUNTER_FIRST_TIME;
	struct account *account = reading->account;
	struct totals news = { 0 };

	for (size_t i = 0; i < CALL_KINDS; i++)
		news.calls[i] = counter_advance(&account->calls[i], reading->calls[i]);
	for (size_t i = 0; i < COUNTERS; i++)
		news.counters[i] = reading->measures.counters[i] - account->measures.counters[i];
	for (size_t time = 0; time < TIMES; time++)
		for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
			news.buckets[time][i] = (__u32)(reading->measures.buckets[time][i] -
							account->measures.buckets[time][i]);
	news.counters[COUNTER_EMPTY_POLLS] += news.counters[COUNTER_REPEATED_EMPTY_POLLS];
	account->measures = reading->measures;
	news.waiting_ns = advance_if_later(&account->waiting_ns, sums[TIME_WAITING] +
									 reading->open_waiting_ns +
									 account->extra_waiting_ns);
	news.busy_ns = advance_if_later(&account->busy_ns, sums[TIME_BUSY] + reading->open_busy_ns +
								   account->extra_busy_ns);
	vector_for_each(error, &reading->errors) {
		__u64 growth = counter_advance(error_count_of(&account->errors, error->errnum),
					       error->count);

		if (growth)
			*error_count_of(&news.errors, error->errnum) = growth;
	}
	if (memcmp(&news, &(struct totals){ 0 }, sizeof(news)) != 0)
		ledger->on_news(account, &news);
	totals_clear(&news);
	vector_free(&reading->errors);
}

static void free_row(struct ledger *ledger, struct account *account)
{
	const struct epollcount_bpf *skel = ledger->skel;

	if (account->row->state == ROW_IS_LIVE)
		map_delete(HASH_MAP_OF(skel, row_slots), &account->key);
	vector_for_each(error, &account->errors)
		map_delete(HASH_MAP_OF(skel, errors),
			   &(struct error_key){ account->slot, error->errnum });
	if (ledger->measures)
		ledger->measures[account->slot] = (struct measures){ 0 };
	memset((void *)account->row, 0, sizeof(struct row));
	__atomic_sub_fetch(&skel->bss->detail_rows, account->key.kind != ROW_PROCESS,
			   __ATOMIC_RELAXED);
	map_delete(HASH_MAP_OF(skel, claims), &account->slot);
	vector_free(&account->errors);
	table_remove(&ledger->accounts, account);
}

/* One update after its end: a process's other threads may still have been on their way out. */
static void retire(struct ledger *ledger)
{
	table_for_each(struct account, account, &ledger->accounts)
		if ((account->has_ended |= account->process->has_ended))
			ledger->on_end(account);
	table_for_each(struct account, account, &ledger->accounts) {
		if (account->has_ended)
			free_row(ledger, account);
		else
			account->has_ended = account->row->state == ROW_HAS_ENDED;
	}
}

int ledger_update(struct ledger *ledger)
{
	struct table readings = { 0 };
	int err;

	ledger_find_new(ledger);
	read_consistently(ledger, &readings);
	err = read_errors(ledger, &readings);
	table_for_each(struct reading, reading, &readings)
		hand_on(ledger, reading);
	table_clear(&readings, NULL);
	retire(ledger);
	return err;
}

static void release_account(void *value)
{
	vector_free(&((struct account *)value)->errors);
}

void ledger_close(struct ledger *ledger)
{
	if (!ledger->skel)
		return;
	table_clear(&ledger->accounts, release_account);
	map_unshare(ledger->skel->maps.rows, ledger->rows);
	table_clear(&ledger->disproved, NULL);
	map_unshare(ledger->skel->maps.measures, ledger->measures);
	map_unshare(ledger->skel->maps.threads, ledger->threads);
	*ledger = (struct ledger){ 0 };
}
