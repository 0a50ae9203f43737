/* Follows the kernel's growing counters, and keeps what each process did since the last report. */
#pragma once

#include "base/table.h"
#include "base/vector.h"
#include "epollcount.h"

/* Processes in one report. The calls of further ones are counted, without a row. */
#define LEDGER_MAX_PROCESSES 100000

struct error_count {
	__u32 errnum;
	__u64 total, reported;
};

struct process_entry {
	struct process_counts total;
	__u64 reported[COUNTERS];
	VECTOR(struct error_count) errors;
	/* It has exited, and the kernel's maps no longer hold it. */
	bool is_closed;
};

struct ledger {
	struct table processes;
	__u64 calls_without_row;
};

/* Reads the maps, and frees the room that exited processes take in them. */
int ledger_update(struct ledger *ledger, int processes_map, int errors_map);
void ledger_mark_reported(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

static inline __u64 process_new(const struct process_entry *process, unsigned int counter)
{
	return process->total.counters[counter] - process->reported[counter];
}

static inline __u64 process_new_calls(const struct process_entry *process)
{
	return process_new(process, CALL_EPOLL_WAIT) + process_new(process, CALL_EPOLL_PWAIT) +
	       process_new(process, CALL_EPOLL_PWAIT2);
}
