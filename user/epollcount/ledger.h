/* Follows the kernel's rows: hands on what is new in each, and frees those that have ended. */
#pragma once

#include "base/table.h"
#include "epollcount/totals.h"

struct epollcount_bpf;

struct account {
	__u32 slot;
	/* No other account of the run has the same. */
	uint64_t serial;
	volatile struct row *row;
	struct row_key key;
	/* Itself, for a process. */
	struct account *process;
	/* Its last counts have been handed on, or will be by the next update. */
	bool has_ended;

	/* The kernel's counters, as of the last update. */
	__u64 calls[CALL_KINDS];
	struct measures measures;
	error_counts errors;
	/* Time that only user space knows of, and all the time that has been handed on. */
	__u64 extra_waiting_ns, extra_busy_ns, waiting_ns, busy_ns;
	/* For a loop's diagnosis; may be NULL. */
	struct loop *loop;
};

struct ledger {
	struct epollcount_bpf *skel;
	volatile struct row *rows;
	/* These two are NULL if only calls are counted. */
	volatile struct measures *measures;
	const volatile struct thread *threads;
	/* The start times of threads' open stretches that are known to be over: see audit.h. */
	struct table disproved;
	bool has_skipped_entries;
	/* By slot. */
	struct table accounts;
	__u64 rows_seen, serial;

	/* Set by the owner. */
	void (*on_news)(struct account *account, const struct totals *news);
	void (*on_end)(struct account *account);
};

int ledger_open(struct ledger *ledger, struct epollcount_bpf *skel);
/* Cheap. Gives new rows their accounts. */
void ledger_find_new(struct ledger *ledger);
int ledger_update(struct ledger *ledger);
void ledger_close(struct ledger *ledger);

struct account *ledger_account_at(const struct ledger *ledger, __u32 slot);
/* Finds or makes a row as BPF would, for a task that has made no call. NULL if there is no room. */
struct account *ledger_add_row(struct ledger *ledger, const struct row *wanted);
/* For a task whose exit BPF did not see. */
void ledger_end_row(struct ledger *ledger, struct account *account);
/* When the loop's open busy stretch began, or 0. */
__u64 account_busy_since(const struct account *loop);
/* The stretch that began at `start` is no work of the loop's, and counts no further. */
void account_drop_stretch(struct account *loop, __u64 start);

/* 0 outside our PID namespace. */
static inline uint32_t row_id(const struct row_key *key)
{
	return key->detail >> 32 ? 0 : (uint32_t)key->detail;
}

static inline uint32_t account_pid(const struct account *account)
{
	return row_id(&account->process->key);
}

#define ledger_for_each_thread(thread, ledger)                                                     \
	for (const volatile struct thread *(thread) = (ledger)->threads;                           \
	     (thread) < (ledger)->threads + EPOLL_THREADS; (thread)++)                             \
		if ((thread)->task)
