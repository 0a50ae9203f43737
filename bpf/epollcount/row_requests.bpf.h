/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Makes the changes to rows that user space asks for. rows.bpf.h has the protocol. */
#pragma once

#include "epollcount/measure.bpf.h"

struct row_request row_request;

static __always_inline void free_row(struct row *row, __u32 slot)
{
	struct measures *measured = measures_at(slot);

	end_row(row->state == ROW_IS_LIVE ? row : NULL);
	if (row->key.kind != ROW_PROCESS)
		add(&detail_rows, -1);
	if (measured)
		__builtin_memset(measured, 0, sizeof(*measured));
	__builtin_memset(row, 0, sizeof(*row));
	/* Released last, because a hook may claim the slot at once. */
	bpf_map_delete_elem(&claims, &slot);
}

static __always_inline void begin_stretch(struct row *loop)
{
	loop->left_tid = row_request.tid;
	loop->left_ns = row_request.time_ns;
}

/*
 * Ends a preexisting wait. The loop was not busy while that wait lasted, so a busy stretch that
 * another thread opened meanwhile is moved up to the wait's end.
 */
static __always_inline void remove_waiter(struct row *loop)
{
	if (row_request.number)
		begin_stretch(loop);
	else if (loop->left_ns && loop->left_tid != row_request.tid)
		loop->left_ns = row_request.time_ns;
	__sync_fetch_and_add(&loop->waiters, -1);
}

SEC("raw_tp")
int change_row(void *context)
{
	const struct row_key *key = &row_request.key;
	struct row *row = row_at(row_request.slot);

	if (!row)
		return 0;
	switch (row_request.operation) {
	case ROW_ADD:
		return (int)find_or_add_row(key->detail, key->kind, key->process, row_request.task);
	case ROW_END:
		end_row(row->state == ROW_IS_LIVE ? row : NULL);
		break;
	case ROW_FREE:
		free_row(row, row_request.slot);
		break;
	case ROW_RENAME:
		__builtin_memcpy(row->comm, row_request.comm, sizeof(row->comm));
		break;
	case ROW_ADD_WAITER:
		__sync_fetch_and_add(&row->waiters, 1);
		break;
	case ROW_REMOVE_WAITER:
		remove_waiter(row);
		break;
	case ROW_BEGIN_STRETCH:
		begin_stretch(row);
		break;
	case ROW_DROP_STRETCH:
		if (row->left_ns != row_request.time_ns)
			return false;
		row->left_ns = 0;
		return true;
	case ROW_ACK_STALLS:
		row->stalls_read = row_request.number;
		break;
	case ROW_SET_CAPTURED:
		row->is_captured = row_request.number != 0;
		break;
	}
	return 0;
}
