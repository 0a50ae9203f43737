#include "probesample/hook.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "perf/rings.h"
#include "run/host.h"

/* What newer kernels have added to union bpf_attr and struct bpf_link_info. */
struct many_uprobes {
	uint32_t program, target, attach_type, link_flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t count, at_return, pid, padding;
};

struct kprobe_link_info {
	uint32_t link_type, id, program_id, padding;
	uint32_t event_type, more_padding;
	uint64_t name;
	uint32_t name_size, offset;
	uint64_t address, missed;
};
#define LINK_EVENT_KPROBE 3
#define LINK_EVENT_KRETPROBE 4

static long pmu_type(bool in_kernel)
{
	static long types[2];

	if (!types[in_kernel])
		types[in_kernel] =
			file_read_number(in_kernel ? "/sys/bus/event_source/devices/kprobe/type"
						   : "/sys/bus/event_source/devices/uprobe/type",
					 -1);
	return types[in_kernel];
}

int hooks_require(bool in_kernel)
{
	if (pmu_type(in_kernel) < 0 && !in_kernel)
		return error_host("this kernel has no uprobes: boot one built with "
				  "CONFIG_UPROBE_EVENTS=y");
	if (!in_kernel)
		return 0;
	if (pmu_type(true) < 0)
		return error_host("this kernel has no kprobes: boot one built with "
				  "CONFIG_KPROBE_EVENTS=y, or probe a user function with -x");
	/* A probe would attach without complaint, and never fire. */
	if (!file_read_number("/sys/kernel/debug/kprobes/enabled", 1))
		return error_host("kprobes are switched off: echo 1 > "
				  "/sys/kernel/debug/kprobes/enabled");
	return host_require_ftrace();
}

/* A link keeps its event open, so a probe needs one descriptor either way. */
int hook_attach(const struct hook *hook, int program, const uint64_t *cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie ? *cookie : 0);
	struct perf_event_attr attr = {
		.type = (uint32_t)pmu_type(!hook->path),
		.config = hook->at_return,
		.config1 = (uintptr_t)(hook->path
					       ?: hook->place ? NULL
							      : hook->symbol),
		.config2 = hook->place,
	};
	int pid = hook->path ? hook->pid : -1, event = perf_open(&attr, pid, pid < 0 ? 0 : -1),
	    result;

	if (event < 0)
		return -errno;
	if (cookie)
		result = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
	else
		result = ioctl(event, PERF_EVENT_IOC_SET_BPF, program) ? -errno : event;
	if (result != event)
		close(event);
	return result;
}

int hook_attach_many(const struct hook *hook, int program, const uint64_t *offsets,
		     const uint64_t *cookies, size_t count)
{
	struct many_uprobes attr = {
		.program = (uint32_t)program,
		.attach_type = ATTACH_MANY_UPROBES,
		.path = (uintptr_t)hook->path,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)cookies,
		.count = (uint32_t)count,
		.at_return = hook->at_return,
	};
	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));

	return link < 0 ? -errno : link;
}

uint64_t hook_missed(int fd)
{
	struct kprobe_link_info info = { 0 };
	__u32 size = sizeof(info);

	if (bpf_obj_get_info_by_fd(fd, &info, &size) || info.link_type != BPF_LINK_TYPE_PERF_EVENT)
		return 0;
	return info.event_type == LINK_EVENT_KPROBE || info.event_type == LINK_EVENT_KRETPROBE
		       ? info.missed
		       : 0;
}
