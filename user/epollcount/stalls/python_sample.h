/*
 * Adds Python frames to a stall's samples.
 *
 * They are on the heap, where BPF's copy of the stack does not reach. So each poll reads them, with
 * the native stack of that moment, and that stands for the samples taken since in the same state.
 */
#pragma once

#include "epollcount/stalls/sample.h"

struct python_reading {
	/* Python and native frames. The caller frees it. */
	struct call_path path;
	uint64_t user_ip;
	bool is_asleep;
};

/* False if the thread runs no Python, or cannot be read now. */
bool python_reading_take(struct python_reading *result, struct unwinder *unwinder,
			 const struct row_tracker *process, uint32_t tid);
/* Gives its path to each sample that it can stand for. */
void python_reading_share(const struct python_reading *reading, sample_list *samples);
/* `another` may be NULL. */
bool samples_lack_python(const sample_list *samples, const struct sample *another);
