/*
 * Changes the result of the interrupted call, and keeps repeated restarts from defeating a timeout.
 */
#include "probesample/attach/interruptions.h"

#ifdef __x86_64__
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/table.h"

/* ERESTARTNOHAND: restart the call, unless another signal has a handler to run. */
#define RESTART 514
#define USER64_CODE_SEGMENT 0x33
#define MOST_THREADS 4096
/* A restart begins the timeout anew. If we cannot see that, a call gets its EINTR after this. */
#define LONGEST_RESTARTING_NS (10 * NS_PER_SECOND)
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

struct restart {
	uint64_t first_at;
	/* The thread's voluntary task switches, as of the last restart. */
	long sleeps;
};

static uint64_t mask_in(const char *status, const char *name)
{
	const char *line = strstr(status, name);

	return line ? strtoull(line + strlen(name), NULL, 16) : 0;
}

static bool is_ignored(pid_t tid, int signal_number)
{
	const uint64_t by_default = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
				    SIGNAL_BIT(SIGWINCH);
	char *status = file_read("/proc/%d/status", tid);
	uint64_t ignored =
		status ? mask_in(status, "\nSigIgn:") | (by_default & ~mask_in(status, "\nSigCgt:"))
		       : 0;

	free(status);
	return (ignored & SIGNAL_BIT(signal_number)) != 0;
}

/*
 * Whether the thread's call has been restarted for that long. It is still the same call if the
 * thread has only slept and stopped since.
 */
static bool has_run_out(pid_t tid, uint64_t limit_ns)
{
	static struct table restarts;
	long sleeps = file_read_status(tid, "voluntary_ctxt_switches");
	struct restart *last;

	if (table_count(&restarts) == MOST_THREADS)
		table_clear(&restarts, NULL);
	last = table_get(&restarts, &tid, sizeof(tid), sizeof(*last), NULL);
	if (!last->first_at || sleeps - last->sleeps > 2)
		last->first_at = clock_now_ns();
	last->sleeps = sleeps;
	if (clock_now_ns() - last->first_at < limit_ns)
		return false;
	table_remove(&restarts, last);
	return true;
}

/* Only these calls are known to have done nothing if they fail with EINTR. */
static long result_for(pid_t tid, const struct user_regs_struct *registers)
{
	int timeout_ms = (int)registers->r10;

	switch (registers->orig_rax) {
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
		return timeout_ms >= 0 && has_run_out(tid, (uint64_t)timeout_ms * NS_PER_MS)
			       ? 0
			       : -RESTART;
	case SYS_epoll_pwait2:
	case SYS_io_getevents:
	case SYS_io_uring_enter:
	case SYS_rt_sigtimedwait:
	case SYS_semop:
	case SYS_semtimedop:
	case SYS_accept:
	case SYS_accept4:
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
		return has_run_out(tid, LONGEST_RESTARTING_NS) ? -EINTR : -RESTART;
	default:
		return -EINTR;
	}
}

void interruption_undo(pid_t tid, int signal_number)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) || (long)registers.orig_rax < 0 ||
	    (long)registers.rax != -EINTR || registers.cs != USER64_CODE_SEGMENT ||
	    !is_ignored(tid, signal_number))
		return;
	registers.rax = (uint64_t)result_for(tid, &registers);
	ptrace(PTRACE_SETREGS, tid, NULL, &registers);
}
#else
/*
 * On arm64 the result has taken the place of the call's first argument, which a tracer cannot get.
 */
void interruption_undo(pid_t tid, int signal_number)
{
	(void)tid;
	(void)signal_number;
}
#endif
