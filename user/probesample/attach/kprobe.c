/* The probe kind of kprobes: single perf events, or links where there are many. */
#include "probesample/attach/kprobe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/host/host.h"
#include "lib/perf/events.h"
#include "probesample/attach/kind.h"
#include "probesample/attach/kprobe_links.h"
#include "probesample/attach/reloads.h"
#include "probesample/returns/kernel_code.h"
#include "probesample/returns/kernel_returns.h"

#define FEWEST_LINKED_SITES 32

#ifdef __x86_64__
#define RARE_SYSCALL_ENTRY "__x64_sys_getpgid"
#else
#define RARE_SYSCALL_ENTRY "__arm64_sys_getpgid"
#endif

/* Linux 6.7's struct bpf_link_info for a kprobe's link, which our headers lack. */
struct kprobe_link_info {
	uint32_t link_type, id, program_id, padding;
	uint32_t event_type, more_padding;
	uint64_t name;
	uint32_t name_size, offset;
	uint64_t address, missed;
};
#define LINK_EVENT_KPROBE 3

static bool accepts(const struct site_request *request)
{
	return !request->elf_name;
}

static int check_enabled(void)
{
	if (!host_has_kprobes())
		return error_host("this kernel has no kprobes: boot one built with "
				  "CONFIG_KPROBE_EVENTS=y, or probe a user function with -x");
	/* With kprobes_all_disarmed set, register_kprobe() succeeds but the probe never fires. */
	if (!file_read_number("/sys/kernel/debug/kprobes/enabled", 1))
		return error_host("kprobes are switched off: echo 1 > "
				  "/sys/kernel/debug/kprobes/enabled");
	return host_require_ftrace();
}

static int check_usable(void)
{
	return check_enabled() ?: perf_require_events();
}

static void calibration_call(void)
{
	syscall(SYS_getpgid, 0);
}

/*
 * A link's return probe has a limited number of slots, so it takes the place of many probes only.
 */
static void choose_links(struct probes *probes, const struct plan *plan)
{
	size_t entries = 0;

	vector_for_each(site, &probes->sites->all)
		entries += site->kind == SITE_ENTRY && site->address && !site->skipped;
	if (entries < FEWEST_LINKED_SITES)
		return;
	if (!probes->has_cookies || !host_has_kprobe_links()) {
		note_add("single_probes",
			 "Kprobes are attached one by one here, and each takes some 40 ms "
			 "to detach. Doing it at once needs CONFIG_FPROBE.");
		return;
	}
	if (plan->with_stacks &&
	    !kprobe_link_can_unwind(RARE_SYSCALL_ENTRY, calibration_call, plan->at_return)) {
		note_add("single_probes", "Kprobes are attached one by one here, and each takes "
					  "some 40 ms to detach. "
					  "This kernel can do it at once, but then gives no "
					  "stacks: leave out -g for that.");
		return;
	}
	vector_for_each(site, &probes->sites->all)
		site->is_linked = site->kind == SITE_ENTRY && !site->skipped &&
				  kernel_function_has_fentry(site->address);
}

static int begin(struct probes *probes, const struct plan *plan)
{
	choose_links(probes, plan);
	if (plan->at_return)
		kernel_returns_find(probes->sites);
	return 0;
}

/* Attaches by address, since names are not unique; by name if kallsyms hides addresses. */
int kprobe_attach_hook(struct probes *probes, const struct program *program,
		       const struct hook *hook)
{
	const char *name = hook->place ? NULL : probes->sites->all.items[hook->site].function;
	static long pmu_type;

	pmu_type = pmu_type ?: perf_probe_pmu_type("kprobe");
	return probes_attach_hook(probes, program, hook,
				  (struct perf_probe){ pmu_type, name, hook->place, -1 });
}

static int attach(struct probes *probes, struct program *program)
{
	int err;

	if (program->is_linked)
		return kprobes_link(probes, program);
	err = program_load(probes->programs, program, 0);
	vector_for_each(hook, &program->hooks) {
		err = err ?: kprobe_attach_hook(probes, program, hook);
		probes_show_progress(probes, 1);
	}
	return err;
}

static int finish(struct probes *probes)
{
	probes->kind_state = xcalloc(1, sizeof(struct reloads));
	reloads_open(probes->kind_state, probes);
	return 0;
}

static int poll_modules(struct probes *probes)
{
	return probes->kind_state ? reloads_poll(probes->kind_state, probes) : 0;
}

static void detach(struct probes *probes)
{
	probes_close_all(probes);
	if (probes->kind_state)
		reloads_close(probes->kind_state);
	free(probes->kind_state);
	probes->kind_state = NULL;
}

static void replace_exit(struct site *site)
{
	kernel_returns_fall_back(site, "the kernel forbids a probe on one of its exits");
}

/* The EINVAL comes from check_kprobe_address_safe(). */
static const char *explain_refusal(int err)
{
	return err == -EINVAL ? "the kernel forbids probes there, or has freed that code" : NULL;
}

/* Returns 0 before Linux 6.7, where bpf_perf_link_fill_kprobe() began to report `missed`. */
static uint64_t count_missed(int fd)
{
	struct kprobe_link_info info = { 0 };
	__u32 size = sizeof(info);

	if (bpf_obj_get_info_by_fd(fd, &info, &size) || info.link_type != BPF_LINK_TYPE_PERF_EVENT)
		return kprobe_link_misses(fd);
	return info.event_type == LINK_EVENT_KPROBE ? info.missed : 0;
}

static int attach_for_calibration(const struct sites *sites, int program, void (**timed)(void))
{
	struct perf_probe probe = { perf_probe_pmu_type("kprobe"), RARE_SYSCALL_ENTRY, .pid = -1 };

	(void)sites;
	*timed = calibration_call;
	return program < 0 ? 0 : perf_probe_attach(&probe, program, NULL);
}

const struct probe_kind kprobe_kind = {
	.name = "kprobes",
	.accepts = accepts,
	.source = &kernel_sites,
	.in_kernel = true,
	.check_enabled = check_enabled,
	.check_usable = check_usable,
	.begin = begin,
	.attach = attach,
	.finish = finish,
	.poll = poll_modules,
	.detach = detach,
	.replace_exit = replace_exit,
	.explain_refusal = explain_refusal,
	.count_missed = count_missed,
	.attach_for_calibration = attach_for_calibration,
};
