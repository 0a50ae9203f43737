/* Opens a kprobe or uprobe PMU event, and attaches a program by BPF link or by ioctl. */
#include "probesample/attach/perf_probe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/perf/events.h"

long perf_probe_pmu_type(const char *pmu)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/bus/event_source/devices/%s/type", pmu);
	return file_read_number(path, -1);
}

/* A cookie needs a BPF link (Linux 5.15). The link holds the event, whose fd is then closed. */
int perf_probe_attach(const struct perf_probe *probe, int program, const uint64_t *cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie ? *cookie : 0);
	struct perf_event_attr attr = {
		.type = (uint32_t)probe->pmu_type,
		.config = probe->at_return | probe->semaphore << 32,
		.config1 = (uintptr_t)probe->name,
		.config2 = probe->place,
	};
	int event = perf_open(&attr, probe->pid, probe->pid < 0 ? 0 : -1), result;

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
