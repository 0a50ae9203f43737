/* Wraps perf_event_open(), and turns its errno values into messages with a remedy. */
#include "lib/perf/events.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/host/privileges.h"

int perf_open(struct perf_event_attr *attr, int pid, int cpu)
{
	attr->size = sizeof(*attr);
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_explain_error(int errnum, const char *purpose)
{
	if ((errnum == EACCES || errnum == EPERM) && !host_has_capability(CAP_SYS_ADMIN))
		return error_host("missing CAP_SYS_ADMIN, which this kernel needs to %s "
				  "(kernel.perf_event_paranoid is %ld): run as root (sudo)",
				  purpose,
				  file_read_number("/proc/sys/kernel/perf_event_paranoid", -1));
	if (errnum == EACCES || errnum == EPERM)
		return error_host("not permitted to %s: allow perf_event_open in the seccomp or "
				  "security module policy",
				  purpose);
	if (errnum == ENOSYS)
		return error_host("cannot %s: boot a kernel built with CONFIG_PERF_EVENTS=y",
				  purpose);
	if (errnum == EMFILE)
		return error_host("too many open files to %s: raise ulimit -Hn", purpose);
	return error_system(errnum, "cannot %s", purpose);
}

int perf_require_events(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
	int fd = perf_open(&attr, -1, sched_getcpu());

	return fd < 0 ? perf_explain_error(errno, "open perf events") : close(fd);
}
