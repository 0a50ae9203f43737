/* Puts a profile into report keys and into words: the cause, its evidence, and what to do. */
#pragma once

#include "epollcount/stalls/stall.h"

/*
 * Adds `cause`, `time`, `held_by`, `own_ns`, `wait_reason`, `waker` and `activity`. `profile` may
 * be NULL.
 */
void explain_cause(struct report *parent, const struct stall_profile *profile);
/*
 * The part whose stacks are shown: the thread's own work if it did enough to be sampled, and
 * otherwise the largest part.
 */
enum time_part explain_shown_part(const struct stall_profile *profile);
/* Adds `stack`, `kernel_stack`, `stack_cut_short` and `stack_problem`; with `is_shown`, to text
 * too. */
void explain_path(struct report *parent, const struct call_path *path, bool is_asleep,
		  bool is_shown);
/* The same for that part. Text leaves out where a thread happened to lose its CPU. */
void explain_stacks(struct report *parent, const struct stall_profile *profile, bool is_shown);
/* Adds `tid`, `thread_name` and `cgroup`. */
void explain_thread(struct report *parent, const struct task_name *thread, const char *cgroup);
/* Adds `work_waited`, `began_with_event` and `began_before_run`. */
void explain_work(struct report *parent, const struct stall *stall);

/* The caller frees each of these three. The large parts, as "280ms on CPU and 120ms asleep". */
char *explain_parts(const struct stall_profile *profile, const char *cgroup);
/* The innermost functions, or NULL. */
char *explain_path_briefly(const struct call_path *path);
/* A few words for a table: those, and who had the CPU. */
char *explain_briefly(const struct stall_profile *profile);
/* For a table: the activity, or else the wait reason, or else "". */
const char *explain_reason(const struct stall_profile *profile);
/*
 * If waits were imposed on the thread for much of the time, appends how long it would have taken
 * without them. `subject` is what would have, as "the stall".
 */
void explain_own_time(char **text, const struct stall_profile *profile, const char *subject,
		      bool is_ongoing);
/*
 * NULL if the cause is not known well enough. `count` is the number of stalls in the profile, and
 * `threshold_ns` the length from which each is one.
 */
const char *explain_advice(const struct stall_profile *profile, uint64_t count,
			   uint64_t threshold_ns);
