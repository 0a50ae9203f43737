/* Reads the number of a system call from the instruction before it. */
#include "probesample/code/system_calls.h"

#include <sys/syscall.h>

bool is_prompt_system_call(const struct code *code, const struct function *function,
			   const struct instruction *instruction)
{
#ifdef __x86_64__
	/* These wait for no event or device, raise no signal, and return once. */
	static const uint32_t prompt[] = {
		SYS_alarm,
		SYS_capget,
		SYS_dup,
		SYS_epoll_create,
		SYS_epoll_create1,
		SYS_eventfd2,
		SYS_getgroups,
		SYS_getitimer,
		SYS_getpeername,
		SYS_getpgid,
		SYS_getpriority,
		SYS_getresgid,
		SYS_getresuid,
		SYS_getrusage,
		SYS_getsid,
		SYS_getsockname,
		SYS_inotify_init,
		SYS_inotify_init1,
		SYS_memfd_create,
		SYS_pidfd_open,
		SYS_pipe2,
		SYS_prlimit64,
		SYS_rt_sigpending,
		SYS_sched_get_priority_max,
		SYS_sched_get_priority_min,
		SYS_sched_getaffinity,
		SYS_sched_getparam,
		SYS_sched_getscheduler,
		SYS_sched_rr_get_interval,
		SYS_setpgid,
		SYS_setsid,
		SYS_sigaltstack,
		SYS_signalfd4,
		SYS_sysinfo,
		SYS_timerfd_create,
		SYS_timerfd_gettime,
		SYS_times,
		SYS_uname,
	};
	/* mov $number, %eax; syscall */
	uint8_t bytes[7];

	if (instruction == function->instructions.items || instruction[-1].length != 5 ||
	    !code->read(code, instruction[-1].address, bytes, sizeof(bytes)) || bytes[0] != 0xb8 ||
	    memcmp(bytes + 5, "\x0f\x05", 2) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(prompt); i++)
		if (!memcmp(bytes + 1, &prompt[i], sizeof(prompt[i])))
			return true;
#else
	(void)code, (void)function, (void)instruction;
#endif
	return false;
}
