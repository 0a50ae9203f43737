/* Reads the mapped rows, computes their deltas, and sends row requests to BPF. */
#include "epollcount/counters/row_table.h"

#include <errno.h>

#include "epollcount.skel.h"
#include "lib/base/clock.h"
#include "lib/base/counter.h"
#include "lib/base/notes.h"
#include "lib/run/maps.h"

#define MAX_READ_TRIES 4

/* A snapshot of one row. */
struct reading {
	struct row_tracker *tracker;
	__u64 calls[CALL_KINDS];
	struct measures measures;
	__u64 open_waiting_ns, open_busy_ns, longest_open_ns;
	error_counts errors;
};

int row_table_open(struct row_table *table, struct epollcount_bpf *skel)
{
	table->skel = skel;
	table->rows = map_mmap_readonly(skel->maps.rows);
	if (!table->rows || !skel->rodata->settings.measures)
		return table->rows ? 0 : -ENOMEM;
	table->measures = map_mmap_readonly(skel->maps.measures);
	table->threads = table->measures ? map_mmap_readonly(skel->maps.threads) : NULL;
	return table->threads ? 0 : -ENOMEM;
}

void row_table_visit_some(const struct row_table *table, uint64_t *next_serial, size_t budget,
			  tracker_visitor *visit, void *context)
{
	size_t spent = 0;

	for (int has_wrapped = false; has_wrapped <= true; has_wrapped++) {
		table_for_each(struct row_tracker, tracker, &table->trackers) {
			if ((tracker->serial < *next_serial) != has_wrapped)
				continue;
			if (spent >= budget) {
				*next_serial = tracker->serial;
				return;
			}
			spent += visit(context, tracker);
		}
	}
}

struct row_tracker *row_table_find(const struct row_table *table, __u32 slot)
{
	return table_find(&table->trackers, &slot, sizeof(slot));
}

static struct row_tracker *track_row(struct row_table *table, __u32 slot)
{
	const volatile struct row *row = &table->rows[slot % EPOLL_ROWS];
	bool is_new;
	struct row_tracker *tracker =
		table_get(&table->trackers, &slot, sizeof(slot), sizeof(*tracker), &is_new);

	if (is_new) {
		*tracker = (struct row_tracker){ slot,	   ++table->serial, row,
						 row->key, tracker,	    .table = table };
		if (tracker->key.kind != ROW_PROCESS)
			tracker->process = track_row(table, tracker->key.process);
	}
	return tracker;
}

void row_table_find_new(struct row_table *table)
{
	if (!counter_delta(&table->rows_seen, table->skel->bss->rows_made))
		return;
	for (__u32 slot = 1; slot < EPOLL_ROWS; slot++)
		if (__atomic_load_n(&table->rows[slot].state, __ATOMIC_ACQUIRE) != ROW_IS_FREE)
			track_row(table, slot);
}

static int send_request(const struct row_table *table, const struct row_request *request)
{
	int result;

	table->skel->bss->row_request = *request;
	result = program_run(bpf_program__fd(table->skel->progs.change_row));
	if (result < 0)
		note_warn("row_not_changed",
			  "cannot update the BPF row table, so times may be wrong: %s",
			  error_describe(result));
	return result < 0 ? 0 : result;
}

struct row_tracker *row_table_add(struct row_table *table, struct row_key key,
				  struct thread_identity task)
{
	int slot = send_request(table,
				&(struct row_request){ ROW_ADD, .key = key, .task = task.task });

	return slot ? track_row(table, (__u32)slot) : NULL;
}

int row_change(const struct row_tracker *tracker, struct row_request request)
{
	request.slot = tracker->slot;
	return send_request(tracker->table, &request);
}

__u64 row_busy_since(const struct row_tracker *loop)
{
	return loop->row->waiters ? 0 : loop->row->left_ns;
}

void row_begin_stretch(struct row_tracker *loop, __u64 task, uint64_t now)
{
	loop->stuck_at = now;
	row_change(loop, (struct row_request){ ROW_BEGIN_STRETCH, .time_ns = now, .task = task });
}

bool row_lacks_thread(const struct row_tracker *loop)
{
	return loop->stuck_at && row_busy_since(loop) == loop->stuck_at && !loop->row->left_thread;
}

void row_drop_stretch(struct row_tracker *loop, __u64 start)
{
	__u64 counted = loop->measures.counters[COUNTER_FIRST_TIME + TIME_BUSY];

	if (start && row_change(loop, (struct row_request){ ROW_DROP_STRETCH, .time_ns = start }) &&
	    loop->busy_ns > counted)
		loop->extra_busy_ns = loop->busy_ns - counted;
}

/* Copies word by word: a struct assignment may use smaller loads, and tear a changing counter. */
static void copy_measures(struct measures *to, const volatile struct measures *from)
{
	for (size_t i = 0; i < COUNTERS; i++)
		to->counters[i] = from->counters[i];
	for (size_t time = 0; time < TIME_BUSY; time++)
		for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
			to->buckets[time][i] = from->buckets[time][i];
	for (size_t i = 0; i < BUSY_STEPS; i++)
		to->busy_steps[i] = from->busy_steps[i];
	for (size_t i = 0; i < ARRAY_SIZE(to->longest_busy); i++)
		to->longest_busy[i] = from->longest_busy[i];
}

static struct reading *reading_of(const struct table *readings, __u32 slot)
{
	return table_find(readings, &slot, sizeof(slot));
}

static void add_open_time(const struct table *readings, __u32 slot, bool is_waiting, __u64 ns)
{
	struct reading *reading = reading_of(readings, slot);

	if (!reading)
		return;
	*(is_waiting ? &reading->open_waiting_ns : &reading->open_busy_ns) += ns;
	if (!is_waiting && ns > reading->longest_open_ns)
		reading->longest_open_ns = ns;
}

/*
 * Adds the time of unfinished waits and busy stretches to `readings`, unless that is NULL. Returns
 * a checksum that changes when one that is older than a millisecond ends.
 */
static __u64 visit_open_stretches(const struct row_table *table, const struct table *readings,
				  __u64 now)
{
	__u32 grouping = table->skel->rodata->settings.grouping;
	__u64 signature = 0;

	row_table_for_each_thread(thread, table) {
		__u64 since = thread->since_ns;
		struct row_tracker *loop;
		__u8 state = thread->state;

		if (!since || since > now || state == THREAD_IS_IDLE || since != thread->since_ns ||
		    table_find(&table->outdated, &since, sizeof(since)))
			continue;
		signature += now - since > NS_PER_MS ? since : 0;
		if (readings && state == THREAD_IS_WAITING)
			add_open_time(readings, thread->loop, true, now - since);
		loop = grouping == ROW_CGROUP ? row_table_find(table, thread->loop) : NULL;
		if (loop)
			loop->cgroup_id = thread->group_detail;
		if (readings && (state == THREAD_IS_WAITING || grouping == ROW_THREAD ||
				 (loop && row_busy_since(loop) == since)))
			add_open_time(readings, thread->group, state == THREAD_IS_WAITING,
				      now - since);
	}
	if (!readings)
		return signature;
	table_for_each(struct row_tracker, tracker, &table->trackers) {
		__u64 since = row_busy_since(tracker);

		if (since && since <= now)
			add_open_time(readings, tracker->slot, false, now - since);
	}
	return signature;
}

static void read_rows(const struct row_table *table, struct table *readings)
{
	table_for_each(struct row_tracker, tracker, &table->trackers) {
		struct reading *reading = table_get(readings, &tracker->slot, sizeof(tracker->slot),
						    sizeof(*reading), NULL);

		*reading = (struct reading){ tracker };
		for (size_t i = 0; i < CALL_KINDS; i++)
			reading->calls[i] = tracker->row->calls[i];
		if (table->measures)
			copy_measures(&reading->measures, &table->measures[tracker->slot]);
	}
}

/*
 * Reads the rows before the threads, so that no wait or busy stretch counts both as finished and as
 * open. One that ends between the two reads would be missing until the next update, so the reads
 * are then retried.
 */
static void read_consistently(const struct row_table *table, struct table *readings)
{
	for (int tries = 0; tries < MAX_READ_TRIES; tries++) {
		__u64 now = clock_kernel_ns();
		__u64 before = table->threads ? visit_open_stretches(table, NULL, now) : 0;

		read_rows(table, readings);
		if (!table->threads || visit_open_stretches(table, readings, now) == before)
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

static int read_errors(const struct row_table *table, struct table *readings)
{
	table_for_each(struct reading, reading, readings)
		if (reading->measures.counters[COUNTER_FAILED] !=
		    reading->tracker->measures.counters[COUNTER_FAILED])
			return map_for_each(HASH_MAP_OF(table->skel, errors), take_error, readings);
	return 0;
}

static __u64 advance_if_later(__u64 *delivered, __u64 total)
{
	return total > *delivered ? counter_delta(delivered, total) : 0;
}

/*
 * The longest stretch is of the last epoch, or of the one that has just begun. A stretch that ends
 * as the epoch changes can be in one update's buckets and the other's maximum, so the highest
 * bucket bounds it.
 */
static void add_busy_stretches(struct totals *delta, const struct reading *reading, __u16 epoch)
{
	const struct measures *before = &reading->tracker->measures, *now = &reading->measures;
	__u64 longest = 0, low = 0, high = 0;

	for (unsigned int i = 0; i < BUSY_STEPS; i++) {
		delta->busy_steps[i] = (__u32)(now->busy_steps[i] - before->busy_steps[i]);
		delta->buckets[TIME_BUSY][i / BUSY_STEPS_PER_OCTAVE] += delta->busy_steps[i];
		if (delta->busy_steps[i]) {
			low = i ? histogram_upper_bound(i * BUSY_STEP_WIDTH - 1) : 0;
			high = i * BUSY_STEP_WIDTH < HISTOGRAM_OVERFLOW
				       ? histogram_upper_bound((i + 1) * BUSY_STEP_WIDTH - 1)
				       : UINT64_MAX;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(now->longest_busy); i++) {
		__u64 ns = now->longest_busy[i] & ((1ULL << LONGEST_BITS) - 1);

		if ((__u16)(epoch - (now->longest_busy[i] >> LONGEST_BITS)) <= 1 && ns <= high &&
		    ns > longest)
			longest = ns;
	}
	longest = longest > low ? longest : low;
	delta->longest_busy_ns =
		longest > reading->longest_open_ns ? longest : reading->longest_open_ns;
}

static void deliver_delta(const struct row_table *table, struct reading *reading)
{
	const __u64 *sums = reading->measures.counters + COUNTER_FIRST_TIME;
	struct row_tracker *tracker = reading->tracker;
	struct totals delta = { 0 };

	for (size_t i = 0; i < CALL_KINDS; i++)
		delta.calls[i] = counter_delta(&tracker->calls[i], reading->calls[i]);
	for (size_t i = 0; i < COUNTERS; i++)
		delta.counters[i] = reading->measures.counters[i] - tracker->measures.counters[i];
	add_busy_stretches(&delta, reading, table->skel->bss->epoch);
	for (size_t time = 0; time < TIME_BUSY; time++)
		for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
			delta.buckets[time][i] = (__u32)(reading->measures.buckets[time][i] -
							 tracker->measures.buckets[time][i]);
	delta.counters[COUNTER_EMPTY_POLLS] += delta.counters[COUNTER_REPEATED_EMPTY_POLLS];
	tracker->measures = reading->measures;
	delta.waiting_ns = advance_if_later(&tracker->waiting_ns,
					    sums[TIME_WAITING] + reading->open_waiting_ns +
						    tracker->extra_waiting_ns);
	delta.busy_ns =
		advance_if_later(&tracker->busy_ns,
				 sums[TIME_BUSY] + reading->open_busy_ns + tracker->extra_busy_ns);
	vector_for_each(error, &reading->errors) {
		__u64 growth = counter_delta(error_count_of(&tracker->errors, error->errnum),
					     error->count);

		if (growth)
			*error_count_of(&delta.errors, error->errnum) = growth;
	}
	if (memcmp(&delta, &(struct totals){ 0 }, sizeof(delta)) != 0)
		table->on_delta(tracker, &delta);
	totals_clear(&delta);
	vector_free(&reading->errors);
}

static void free_row(struct row_table *table, struct row_tracker *tracker)
{
	vector_for_each(error, &tracker->errors)
		map_delete(HASH_MAP_OF(table->skel, errors),
			   &(struct error_key){ tracker->slot, error->errnum });
	row_change(tracker, (struct row_request){ ROW_FREE });
	vector_free(&tracker->errors);
	table_remove(&table->trackers, tracker);
}

/*
 * Frees a row one update after its end was seen, since other threads of its process may still have
 * been in a hook. A process's other rows are freed with it.
 */
static void retire(struct row_table *table)
{
	table_for_each(struct row_tracker, tracker, &table->trackers)
		if ((tracker->has_ended |= tracker->process->has_ended))
			table->on_end(tracker);
	table_for_each(struct row_tracker, tracker, &table->trackers) {
		if (tracker->has_ended)
			free_row(table, tracker);
		else
			tracker->has_ended = tracker->row->state == ROW_HAS_ENDED;
	}
}

int row_table_update(struct row_table *table)
{
	struct table readings = { 0 };
	int err;

	row_table_find_new(table);
	table->skel->bss->epoch++;
	read_consistently(table, &readings);
	err = read_errors(table, &readings);
	table_for_each(struct reading, reading, &readings)
		deliver_delta(table, reading);
	table_clear(&readings, NULL);
	retire(table);
	return err;
}

static void release_tracker(void *value)
{
	vector_free(&((struct row_tracker *)value)->errors);
}

void row_table_close(struct row_table *table)
{
	if (!table->skel)
		return;
	table_clear(&table->trackers, release_tracker);
	map_munmap(table->skel->maps.rows, table->rows);
	table_clear(&table->outdated, NULL);
	map_munmap(table->skel->maps.measures, table->measures);
	map_munmap(table->skel->maps.threads, table->threads);
	*table = (struct row_table){ 0 };
}
