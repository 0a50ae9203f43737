/* Reads another thread's state and epoll registrations, by BPF and without stopping it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "epollcount.h"

/* Pollers pause this long per task state that they read, to use about 1% of a CPU. */
#define PAUSE_PER_STATE_READ_NS UINT64_C(200000)

struct inspector {
	struct epollcount_bpf *skel;
	/* How often a loop's registrations could not be read. */
	uint64_t unreadable_loops;
};

/* False if the thread has exited or is a kernel thread. `fd` is an fd of its to read, or -1. */
bool task_state_read(struct inspector *inspector, uint32_t tid, int fd, struct task_state *found);
/* Reads a thread again by its identity, without opening anything in /proc. */
bool task_state_reread(struct inspector *inspector, struct thread_identity identity,
		       struct task_state *found);

/* Whether the thread has had no CPU since `before` was read. */
bool task_state_has_stayed_off_cpu(struct inspector *inspector, const struct task_state *before);

/* Returns false to stop. */
typedef bool registration_visitor(void *context, const struct registration *registration);
/* Visits each registration without taking the epoll mutex. False if the listing failed. */
bool registrations_read(struct inspector *inspector, uint32_t pid, int epfd,
			registration_visitor *visit, void *context);

struct registration_cursor {
	/* Set by the caller: also read each socket's queues. */
	bool reads_queues;
	bool is_at_end;
	/* The last registration visited. */
	__u64 file;
	__s32 fd;
};

/* The same, from where the last visit with this cursor stopped. */
bool registrations_read_some(struct inspector *inspector, uint32_t pid, int epfd,
			     struct registration_cursor *cursor, registration_visitor *visit,
			     void *context);

/* Listeners are opened early, so their fds are low. */
#define MAX_LISTENER_FD 4096

typedef void listener_visitor(void *context, const struct queued_listener *listener);
/* Visits the listeners on which connections wait. Returns how many fds it has read. */
size_t listeners_read(struct inspector *inspector, uint32_t pid, listener_visitor *visit,
		      void *context);

/* The system call that the thread is in, or has only just left; or -1. */
long task_state_syscall(const struct task_state *thread);
uint64_t task_state_argument(const struct task_state *thread, unsigned int index);
/* The epoll fd that the thread is waiting on, or -1. */
int task_state_epfd(const struct task_state *thread);
/* The same, also if a signal has ended that wait and the thread has stopped there. */
int task_state_last_epfd(const struct task_state *thread);
