/* Reads a thread's state, by BPF and without stopping it. */
#pragma once

#include <stdint.h>

#include "epollcount.h"

struct epollcount_bpf;

void peek_init(struct epollcount_bpf *skel);
/* A handle that stays with this very thread, or -1. The caller closes it. */
int peek_open(uint32_t tid);
/* False if the thread has gone, or is the kernel's. `fd` is one of its own, or -1. */
bool peek_through(int handle, int fd, struct peek *found);
bool peek_at(uint32_t tid, int fd, struct peek *found);

/* The system call that it is in, or may only just have left; or -1. */
long peek_syscall(const struct peek *thread);
uint64_t peek_argument(const struct peek *thread, unsigned int index);
/* The epoll descriptor that it waits in, or -1. */
int peek_epfd(const struct peek *thread);
