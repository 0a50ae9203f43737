#include "epollcount/ledger.h"

#include <bpf/bpf.h>

#include "run/maps.h"

static struct process_entry *find_process(const struct ledger *ledger, struct process_key key)
{
	key.errnum = 0;
	return table_find(&ledger->processes, &key, sizeof(key));
}

static void take_process(void *context, int map, const void *key, const void *value)
{
	const struct process_counts *counts = value;
	struct ledger *ledger = context;
	struct process_entry *process;

	process = table_get(&ledger->processes, key, sizeof(struct process_key), sizeof(*process),
			    NULL);
	process->total = *counts;
	/* The copy may have been made while the last counts came in: only a second one is final. */
	if (counts->has_exited && !bpf_map_lookup_elem(map, key, &process->total))
		process->is_closed = !bpf_map_delete_elem(map, key);
}

static void take_error(void *context, int map, const void *key, const void *value)
{
	const struct process_key *error_key = key;
	struct process_entry *process = find_process(context, *error_key);
	struct error_count *found = NULL;

	/* A process newer than our reading of the other map: next time. */
	if (!process)
		return;
	vector_for_each(error, &process->errors)
		if (error->errnum == error_key->errnum)
			found = error;
	if (!found)
		found = vector_push(&process->errors);
	found->errnum = error_key->errnum;
	found->total = *(const __u64 *)value;
	if (process->is_closed)
		bpf_map_delete_elem(map, key);
}

static void release_process(void *value)
{
	struct process_entry *process = value;

	vector_free(&process->errors);
}

static void remove_process(struct ledger *ledger, struct process_entry *process)
{
	release_process(process);
	table_remove(&ledger->processes, process);
}

static void shed_surplus(struct ledger *ledger)
{
	size_t position = 0;

	if (table_count(&ledger->processes) <= LEDGER_MAX_PROCESSES)
		return;
	table_for_each(struct process_entry, process, &ledger->processes) {
		if (++position > LEDGER_MAX_PROCESSES && process->is_closed) {
			ledger->calls_without_row += process_new_calls(process);
			remove_process(ledger, process);
		}
	}
}

int ledger_update(struct ledger *ledger, int processes_map, int errors_map)
{
	int err = map_for_each(processes_map, take_process, ledger)
			  ?: map_for_each(errors_map, take_error, ledger);

	shed_surplus(ledger);
	return err;
}

void ledger_mark_reported(struct ledger *ledger)
{
	ledger->calls_without_row = 0;
	table_for_each(struct process_entry, process, &ledger->processes) {
		memcpy(process->reported, process->total.counters, sizeof(process->reported));
		vector_for_each(error, &process->errors)
			error->reported = error->total;
		if (process->is_closed)
			remove_process(ledger, process);
	}
}

void ledger_free(struct ledger *ledger)
{
	table_clear(&ledger->processes, release_process);
}
