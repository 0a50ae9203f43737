/* Puts a profile into report keys and into words: the cause, its evidence, and what to do. */
#pragma once

#include "epollcount/stalls/stall.h"

/* Adds `cause`, `time`, `held_by`, `wait_reason`, `waker` and `activity`. `profile` may be NULL. */
void explain_cause(struct report *parent, const struct stall_profile *profile);
/*
 * Adds `stack`, `kernel_stack`, `stack_cut_short` and `stack_problem`, of the largest part. With
 * `is_shown`, text has them too, unless the thread's code is not to blame.
 */
void explain_stacks(struct report *parent, const struct stall_profile *profile, bool is_shown);
/* Adds `tid`, `thread_name` and `cgroup`. */
void explain_thread(struct report *parent, const struct task_name *thread, const char *cgroup);
void explain_work(struct report *parent, enum pending_work work);

/* The caller frees each of these two. The large parts, as "280ms on CPU and 120ms asleep". */
char *explain_parts(const struct stall_profile *profile, const char *cgroup);
/* A few words for a table: the innermost functions, or who had the CPU. */
char *explain_briefly(const struct stall_profile *profile);
/* For a table: the activity, or else the wait reason, or else "". */
const char *explain_reason(const struct stall_profile *profile);
/* NULL if the cause is not known well enough. `count` is the number of stalls in the profile. */
const char *explain_advice(const struct stall_profile *profile, uint64_t count,
			   uint64_t threshold_ns);
