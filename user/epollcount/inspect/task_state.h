/* Reads another thread's state and epoll registrations, by BPF and without stopping it. */
#pragma once

#include <stdint.h>

#include "epollcount.h"

/* Code that reads many threads' states pauses this long for each, to stay near 1% of a CPU. */
#define PAUSE_PER_STATE_READ_NS UINT64_C(200000)

struct inspector {
	struct epollcount_bpf *skel;
	/* How often a loop's registrations could not be read. */
	uint64_t refusals;
};

/* False if the thread has gone, or is the kernel's. `fd` is one of its own to describe, or -1. */
bool task_state_read(struct inspector *inspector, uint32_t tid, int fd, struct task_state *found);
/* The same for a thread that is known already. It needs no file descriptor of ours. */
bool task_state_reread(struct inspector *inspector, struct thread_identity identity,
		       struct task_state *found);

/* Returns false to stop. */
typedef bool registration_visitor(void *context, const struct registration *registration);
/* Takes no lock of the process's, so it holds nothing up. False if it could not be done. */
bool registrations_read(struct inspector *inspector, uint32_t pid, int epfd,
			registration_visitor *visit, void *context);

/* The system call that the thread is in, or has only just left; or -1. */
long task_state_syscall(const struct task_state *thread);
uint64_t task_state_argument(const struct task_state *thread, unsigned int index);
/* The epoll descriptor that it waits in, or -1. */
int task_state_epfd(const struct task_state *thread);
