#include "epollcount/peek.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "epollcount.skel.h"

static struct epollcount_bpf *skel;

void peek_init(struct epollcount_bpf *loaded)
{
	skel = loaded;
}

int peek_open(uint32_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u", tid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool peek_through(int handle, int fd, struct peek *found)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);
	static bool has_warned;

	skel->bss->peek = (struct peek){ handle, fd };
	if (handle >= 0 &&
	    (bpf_prog_test_run_opts(bpf_program__fd(skel->progs.peek_at_thread), &options) ||
	     !skel->bss->registers_offset) &&
	    !has_warned) {
		log_note("this kernel does not let us see other threads: waits that began earlier, "
			 "and the stacks of stalls, will be missing");
		has_warned = true;
	}
	*found = skel->bss->peek;
	return found->is_found;
}

bool peek_at(uint32_t tid, int fd, struct peek *found)
{
	int handle = peek_open(tid);
	bool is_found = peek_through(handle, fd, found);

	if (handle >= 0)
		close(handle);
	return is_found;
}

/* The numbers are those of words in struct pt_regs. */
#ifdef __x86_64__
long peek_syscall(const struct peek *thread)
{
	/* The result's register holds this until the call returns. */
	return (long)thread->registers[10] == -ENOSYS ? (long)thread->registers[15] : -1;
}

uint64_t peek_argument(const struct peek *thread, unsigned int index)
{
	static const uint8_t words[2][4] = { { 14, 13, 12, 7 }, { 5, 11, 12, 13 } };

	return thread->registers[words[thread->is_32bit != 0][index % 4]];
}
#else
long peek_syscall(const struct peek *thread)
{
	return (int32_t)thread->registers[35];
}

uint64_t peek_argument(const struct peek *thread, unsigned int index)
{
	return thread->registers[index ? index % 4 : 34];
}
#endif

int peek_epfd(const struct peek *thread)
{
	if (epoll_call_of((__u32)peek_syscall(thread), thread->is_32bit) == CALL_KINDS)
		return -1;
	return (int)peek_argument(thread, 0);
}
