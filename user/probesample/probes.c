#include "probesample/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "perf/rings.h"
#include "run/host.h"
#include "run/watch.h"

/* struct bpf_link_info as Linux 6.7 extends it for a kprobe. */
struct kprobe_link_info {
	uint32_t link_type, id, program_id, padding;
	uint32_t event_type, more_padding;
	uint64_t name;
	uint32_t name_size, offset;
	uint64_t address, missed;
};
#define LINK_EVENT_KPROBE 3

static long pmu_type(bool in_kernel)
{
	return file_read_number(in_kernel ? "/sys/bus/event_source/devices/kprobe/type"
					  : "/sys/bus/event_source/devices/uprobe/type",
				-1);
}

int probes_require(bool in_kernel)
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

/* Returns 0 or a negative errno. */
static int attach_one(probe_list *probes, const struct sites *sites, size_t index,
		      const struct bpf_program *program, int pid)
{
	const struct site *site = &sites->all.items[index];
	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = index);
	struct perf_event_attr attr = { .type = (uint32_t)pmu_type(!sites->path) };
	struct bpf_link *link;
	int fd, errnum;

	if (sites->path) {
		attr.uprobe_path = (uintptr_t)sites->path;
		attr.probe_offset = site->file_offset;
	} else if (site->address) {
		attr.kprobe_addr = site->address;
	} else {
		attr.kprobe_func = (uintptr_t)sites->function;
	}
	fd = perf_open(&attr, pid, pid < 0 ? 0 : -1);
	if (fd < 0)
		return -errno;
	link = bpf_program__attach_perf_event_opts(program, fd, &options);
	if (link) {
		*vector_push(probes) = link;
		return 0;
	}
	errnum = errno;
	close(fd);
	return -errnum;
}

/*
 * A uprobe for one process leaves the code of all others untouched. A command's descendants
 * cannot have that: an inherited uprobe event makes fork() fail.
 */
static id_list processes_to_patch(const struct sites *sites)
{
	id_list pids = sites->path ? watch_processes() : (id_list){ 0 };

	if (!pids.count)
		*vector_push(&pids) = -1;
	return pids;
}

static int attach_site(probe_list *probes, struct sites *sites, size_t index,
		       const struct bpf_program *program, const id_list *pids)
{
	struct site *site = &sites->all.items[index];

	free(site->skipped);
	site->skipped = NULL;
	vector_for_each(pid, pids) {
		int err = attach_one(probes, sites, index, program, *pid);

		if (err == -EACCES || err == -EPERM || err == -EMFILE || err == -ENOSYS)
			return host_explain_perf_error(-err, "place a probe");
		if (err && err != -ESRCH) {
			site->skipped = xstrdup(err == -EINVAL && !sites->path
							? "the kernel forbids probes in it"
							: error_describe(err));
			break;
		}
	}
	return 0;
}

int probes_attach(probe_list *probes, struct sites *sites, const struct bpf_program *program)
{
	id_list pids = processes_to_patch(sites);
	int err = 0;

	for (size_t i = 0; !err && i < sites->all.count; i++)
		err = attach_site(probes, sites, i, program, &pids);
	vector_free(&pids);
	if (err || probes->count || !sites->all.count)
		return err;
	return error_host("cannot probe %s (%s): try its caller", sites->function,
			  sites->all.items[0].skipped ?: "the process has exited");
}

uint64_t probes_missed(const probe_list *probes)
{
	uint64_t missed = 0;

	vector_for_each(link, probes) {
		struct kprobe_link_info info = { 0 };
		__u32 size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(bpf_link__fd(*link), &info, &size) &&
		    info.event_type == LINK_EVENT_KPROBE)
			missed += info.missed;
	}
	return missed;
}

void probes_detach(probe_list *probes)
{
	vector_for_each(link, probes)
		bpf_link__destroy(*link);
	vector_free(probes);
}
