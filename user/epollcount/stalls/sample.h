/*
 * A sample: a stalled thread's stacks at one moment, and the time that they stand for.
 *
 * Most samples are of stretches that turn out to be harmless, so each is unwound only when needed.
 */
#pragma once

#include "epollcount/stalls/unwinder.h"

struct sample {
	uint64_t weights[TIME_PARTS];
	/* When the thread left its CPU; 0 if it was on it. */
	uint64_t since_ns;
	/* The copy of the user stack, until sample_unwind() has replaced it with `user`. */
	struct user_stack_copy *copy;
	struct call_path user;
	/* Where the thread was in user code, or 0. */
	uint64_t user_ip;
	/* `user` is from sample_replace_user(). */
	bool has_python;
	/* The kernel stack: from BPF, or else from /proc/TID/stack. */
	struct kernel_chain kernel;
	struct call_path listed_kernel;
	struct task_name waker;
	struct kernel_chain waker_chain;
	bool waits_for_io, waits_for_mmap_lock;
};

typedef VECTOR(struct sample) sample_list;

struct sample sample_of_snapshot(const struct snapshot *snapshot);
void sample_unwind(struct sample *sample, struct unwinder *unwinder,
		   const struct row_tracker *process);
/* Gives it a copy of a user stack that has Python frames. */
void sample_replace_user(struct sample *sample, const struct call_path *path);
/* The kernel stack, without the frames that only the sampling added. The caller frees it. */
struct call_path sample_kernel_path(const struct sample *sample, struct unwinder *unwinder,
				    bool is_asleep);
void sample_free(struct sample *sample);

/*
 * Fills in the stacks that BPF did not take, for a thread that is off its CPU. The caller must
 * check afterwards that it has not run.
 */
void sample_complete(struct sample *sample, struct unwinder *unwinder,
		     const struct row_tracker *process, uint32_t tid);
/* By a perf event, for a CPU whose tick is stopped. */
struct sample sample_running_thread(struct unwinder *unwinder, const struct row_tracker *process,
				    uint32_t tid);

/* Whether the frame is where a hardware interrupt, and not an exception, entered the kernel. */
bool is_interrupt_frame(const struct call_frame *frame);
