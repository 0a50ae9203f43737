/* Each architecture's epoll entry points, looked up in the running kernel's BTF and kallsyms. */
#include "epollcount/backends/entry_points.h"

#include "lib/base/alloc.h"
#include "lib/host/btf.h"
#include "lib/symbols/kallsyms.h"

static const struct entry_point entry_points[] = {
#ifdef __x86_64__
	{ "wait", "__x64_sys_epoll_wait", CALL_EPOLL_WAIT },
	{ "pwait", "__x64_sys_epoll_pwait", CALL_EPOLL_PWAIT },
	{ "pwait2", "__x64_sys_epoll_pwait2", CALL_EPOLL_PWAIT2 },
	{ "wait_32", "__ia32_sys_epoll_wait", CALL_EPOLL_WAIT, true },
	{ "pwait_32", "__ia32_sys_epoll_pwait", CALL_EPOLL_PWAIT, true },
	{ "pwait2_32", "__ia32_compat_sys_epoll_pwait2", CALL_EPOLL_PWAIT2, true },
#else
	{ "pwait", "__arm64_sys_epoll_pwait", CALL_EPOLL_PWAIT },
	{ "pwait2", "__arm64_sys_epoll_pwait2", CALL_EPOLL_PWAIT2 },
	{ "wait_32", "__arm64_sys_epoll_wait", CALL_EPOLL_WAIT, true },
	{ "pwait_32", "__arm64_compat_sys_epoll_pwait", CALL_EPOLL_PWAIT, true },
	{ "pwait2_32", "__arm64_compat_sys_epoll_pwait2", CALL_EPOLL_PWAIT2, true },
#endif
};

_Static_assert(ARRAY_SIZE(entry_points) <= MAX_ENTRY_POINTS, "too many entry points");

/*
 * A function that is in kallsyms but not in BTF is included, so that a backend fails to attach
 * instead of silently missing its calls.
 */
size_t entry_points_find(const struct entry_point *found[MAX_ENTRY_POINTS])
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(entry_points); i++)
		if (host_has_type(entry_points[i].function, BTF_KIND_FUNC) ||
		    kallsyms_may_define(entry_points[i].function))
			found[count++] = &entry_points[i];
	return count;
}
