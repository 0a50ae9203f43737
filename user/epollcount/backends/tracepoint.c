/* The tracepoint backend: works on every kernel, and costs every system call a little. */
#include "epollcount.h"
#include "epollcount.skel.h"
#include "epollcount/backends/backend.h"

static int configure(struct epollcount_bpf *skel)
{
	backend_load_pair(skel, skel->progs.enter_syscall, skel->progs.leave_syscall);
	return 0;
}

const struct backend tracepoint_backend = {
	.name = "tracepoint",
	.configure = configure,
};
