/* Adds up victims' counts by thread, and keeps each one's longest wait. */
#include "preemptlat/victims/rows.h"

uint64_t wait_counts_total(const struct wait_counts *counts)
{
	uint64_t total = 0;

	for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
		total += counts->octaves[i];
	return total;
}

static void add_counts(struct wait_counts *into, const struct wait_counts *from)
{
	into->total_ns += from->total_ns;
	into->preempted += from->preempted;
	into->over_threshold += from->over_threshold;
	for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
		into->octaves[i] += from->octaves[i];
}

static int longest_first(const void *left, const void *right)
{
	const struct victim_row *a = *(struct victim_row *const *)left,
				*b = *(struct victim_row *const *)right;

	return COMPARE(b->max_ns, a->max_ns) ?: COMPARE(a->name.tid, b->name.tid);
}

victim_list victim_rows_ranked(const struct victim_rows *rows)
{
	victim_list list = { 0 };

	table_for_each(struct victim_row, row, &rows->by_key)
		*vector_push(&list) = row;
	vector_sort(&list, longest_first);
	return list;
}

static void drop_shortest(struct victim_rows *rows)
{
	victim_list list = victim_rows_ranked(rows);

	for (size_t i = MAX_VICTIM_ROWS / 2; i < list.count; i++) {
		add_counts(&rows->dropped, &list.items[i]->counts);
		free(list.items[i]->worst);
		table_remove(&rows->by_key, list.items[i]);
	}
	vector_free(&list);
}

static struct victim_row *get_row(struct victim_rows *rows, const struct victim_key *key,
				  const struct task_name *name, uint64_t max_ns)
{
	struct victim_row *row;

	if (table_count(&rows->by_key) >= MAX_VICTIM_ROWS)
		drop_shortest(rows);
	row = table_get(&rows->by_key, key, sizeof(*key), sizeof(*row), NULL);
	/* A thread may change its name. */
	if (max_ns >= row->max_ns) {
		row->name = *name;
		row->max_ns = max_ns;
	}
	rows->max_ns = max_ns > rows->max_ns ? max_ns : rows->max_ns;
	return row;
}

void victim_rows_add_counts(struct victim_rows *rows, const struct victim *victim,
			    const struct wait_counts *counts, uint64_t max_ns)
{
	add_counts(&get_row(rows, &victim->key, &victim->name, max_ns)->counts, counts);
	add_counts(&rows->total, counts);
}

void victim_rows_add_wait(struct victim_rows *rows, const struct victim_wait *wait)
{
	struct victim_row *row =
		get_row(rows, &wait->record.key, &wait->record.name, wait->record.ns);

	if (!row->worst || wait->record.ns > row->worst->record.ns) {
		free(row->worst);
		row->worst = victim_wait_copy(wait);
	}
}

const struct victim_wait *victim_row_worst(const struct victim_row *row)
{
	return row->worst && row->worst->record.ns == row->max_ns ? row->worst : NULL;
}

uint64_t victim_rows_still_waiting(const struct victim_rows *rows)
{
	uint64_t count = 0;

	table_for_each(struct victim_row, row, &rows->by_key) {
		const struct victim_wait *worst = victim_row_worst(row);

		count += worst && worst->record.is_open;
	}
	return count;
}

static void free_row(void *row)
{
	free(((struct victim_row *)row)->worst);
}

void victim_rows_clear(struct victim_rows *rows)
{
	table_clear(&rows->by_key, free_row);
	*rows = (struct victim_rows){ 0 };
}
