/* Reads a thread's state, by BPF and without stopping it. */
#pragma once

#include <stdint.h>

#include "epollcount.h"

/* What looks at many threads pauses this long for each, a hundred times what a peek takes. */
#define PAUSE_PER_PEEK_NS UINT64_C(200000)

struct epollcount_bpf;

void peek_init(struct epollcount_bpf *skel);
/* False if the thread has gone, or is the kernel's. `fd` is one of its own, or -1. */
bool peek_at(uint32_t tid, int fd, struct peek *found);
/* The same for a thread that is known already. It takes no descriptor. */
bool peek_again(struct thread_identity identity, struct peek *found);

/* Returns false to stop. */
typedef bool registration_visitor(void *context, const struct registration *registration);
/* Takes no lock of the process's, so it holds nothing up. False if it could not be done. */
bool peek_at_registrations(uint32_t pid, int epfd, registration_visitor *visit, void *context);

/* The system call that it is in, or may only just have left; or -1. */
long peek_syscall(const struct peek *thread);
uint64_t peek_argument(const struct peek *thread, unsigned int index);
/* The epoll descriptor that it waits in, or -1. */
int peek_epfd(const struct peek *thread);
