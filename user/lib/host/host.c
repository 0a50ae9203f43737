/* Reads host facts from uname(), sysfs and sysctl. */
#include "lib/host/host.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "lib/base/file.h"

bool host_has_kprobes(void)
{
	return !access("/sys/bus/event_source/devices/kprobe/type", R_OK);
}

int host_require_ftrace(void)
{
	if (file_read_number("/proc/sys/kernel/ftrace_enabled", 1))
		return 0;
	return error_host("ftrace is switched off, so probes at function entries do not fire: "
			  "sysctl kernel.ftrace_enabled=1");
}

static const struct utsname *system_names(void)
{
	static struct utsname names;

	uname(&names);
	return &names;
}

const char *host_name(void)
{
	return system_names()->nodename;
}

const char *host_release(void)
{
	return system_names()->release;
}
