/*
 * Unwinds and names the stacks of stalls.
 *
 * Reading a process's mappings takes its mmap lock, which may be just what the stalled thread waits
 * for. So they are read ahead of time, and again only while the lock is free.
 */
#pragma once

#include "epollcount/counters/row_table.h"
#include "epollcount/inspect/task_state.h"
#include "epollcount/stalls/call_tree.h"
#include "lib/python/frames.h"
#include "lib/stacks/service.h"

struct unwinder {
	/* Set by the owner. */
	struct inspector *inspector;

	struct stack_service service;
	/* By the serial of a process's tracker: when its mappings were read. */
	struct table scans;
	/* By address, for the current second: modules come and go. Unused before Linux 5.13. */
	struct table kernel_names;
	/* The current second, and how much of its budget has been spent. */
	uint64_t second, spent;
};

int unwinder_start(struct unwinder *unwinder);
/* Reads the mappings of a few processes whose loops are new. */
void unwinder_read_ahead(struct unwinder *unwinder, const struct row_table *rows);
/* Frees what only stalls long past have needed. */
void unwinder_trim(struct unwinder *unwinder, uint64_t now);
/* Takes the work of `stacks` stacks from this second's budget. False if that is used up. */
bool unwinder_spend(struct unwinder *unwinder, unsigned int stacks);

/* The caller frees each of these three. */
struct call_path unwinder_user_path(struct unwinder *unwinder, const struct row_tracker *process,
				    const struct user_stack *user);
struct call_path unwinder_python_path(struct unwinder *unwinder, const struct row_tracker *process,
				      const struct user_stack *user,
				      const struct python_stack *python, bool is_whole);
/* Empty if the kernel's symbols cannot be read. */
struct call_path unwinder_kernel_path(struct unwinder *unwinder, const struct kernel_chain *raw);

/* False once unwinder_find_python() has found none. */
bool unwinder_may_have_python(struct unwinder *unwinder, const struct row_tracker *process);
/* NULL if the process has no CPython of a known version. */
const struct python_layout *unwinder_find_python(struct unwinder *unwinder,
						 const struct row_tracker *process,
						 const struct memory_reader *memory);
/* Go's threads take turns at polling, so the one that left a loop is not to blame for its stall. */
bool unwinder_is_go(struct unwinder *unwinder, const struct row_tracker *process);
void unwinder_forget(struct unwinder *unwinder, const struct row_tracker *process);
void unwinder_free(struct unwinder *unwinder);
