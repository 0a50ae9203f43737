/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Makes the changes to rows that user space asks for. rows.bpf.h has the protocol. */
#pragma once

#include "epollcount/preexisting.bpf.h"
#include "epollcount/snapshots.bpf.h"

struct row_request row_request;

static __always_inline void free_row(struct row *row, __u32 slot)
{
	struct measures *measured = measures_at(slot);

	end_row(row->state == ROW_IS_LIVE ? row : NULL);
	if (row->key.kind != ROW_PROCESS)
		add(&detail_rows, -1);
	/* Too large for clang to inline a memset(). A helper that fails zeroes its destination. */
	if (measured)
		bpf_probe_read_kernel(measured, sizeof(*measured), NULL);
	__builtin_memset(row, 0, sizeof(*row));
	/* Released last, because a hook may claim the slot at once. */
	bpf_map_delete_elem(&claims, &slot);
}

static __always_inline int read_stall(struct row *loop, __u32 slot)
{
	__u64 now = bpf_ktime_get_ns(), start = loop->waiters ? 0 : loop->left_ns ?: loop->nested_ns;
	const struct thread *thread = thread_at(loop->left_thread);
	__u64 task, instance;

	if (!start || start > now || !thread)
		return WORK_NOT_CHECKED;
	if (row_request.number)
		send_held_snapshot(slot, start);
	send_stall(slot, start, now, SEND_ONGOING | (loop->left_ns ? 0 : SEND_NESTED));
	task = thread->task ?: row_request.task;
	instance = task ? find_epoll(task, (__u32)loop->key.detail) : 0;
	return instance ? (int)pending_work(instance, task) : WORK_NOT_CHECKED;
}

/* The requests for threads that were waiting or stuck before the run. */
static __always_inline int change_for_adoption(struct row *row)
{
	const struct row_key *key = &row_request.key;

	switch (row_request.operation) {
	case ROW_ADD:
		return (int)find_or_add_row(key->detail, key->kind, key->process, row_request.task);
	case ROW_ADD_WAITER:
		add_preexisting_wait(row, row_request.slot, row_request.task);
		break;
	case ROW_REMOVE_WAITER:
		end_preexisting_wait(row_request.task, row_request.slot, row_request.time_ns);
		break;
	case ROW_BEGIN_STRETCH:
		add_preexisting_stall(row, row_request.slot, row_request.task, row_request.time_ns);
		break;
	}
	return 0;
}

SEC("raw_tp")
int change_row(void *context)
{
	struct row *row = row_at(row_request.slot);

	if (!row)
		return 0;
	switch (row_request.operation) {
	case ROW_END:
		end_row(row->state == ROW_IS_LIVE ? row : NULL);
		break;
	case ROW_FREE:
		free_row(row, row_request.slot);
		break;
	case ROW_RENAME:
		__builtin_memcpy(row->comm, row_request.comm, sizeof(row->comm));
		break;
	case ROW_DROP_STRETCH:
		if (row->nested_ns == row_request.time_ns)
			row->nested_ns = 0;
		if (row->left_ns != row_request.time_ns)
			return false;
		row->left_ns = 0;
		return true;
	case ROW_READ_STALL:
		return read_stall(row, row_request.slot);
	case ROW_READ_DELAY:
		send_delay(row_request.number, bpf_ktime_get_ns(), true);
		break;
	case ROW_SET_CAPTURED:
		row->is_captured = row_request.number != 0;
		break;
	default:
		return settings.adopts_threads ? change_for_adoption(row) : 0;
	}
	return 0;
}
