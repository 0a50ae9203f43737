/* Raw tracepoints, which need neither kprobes nor tracefs. */
#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probesample/attach/kind.h"

static int check_nothing(void)
{
	return 0;
}

/* Each site has a program of its own: these links had no cookies before Linux 6.10. */
static int attach(struct probes *probes, struct program *program)
{
	const struct hook *hook = program->hooks.items;
	const char *name = strchr(probes->sites->all.items[hook->site].name, ':') + 1;
	int err = program_load(probes->programs, program, 0);

	probes_show_progress(probes, 1);
	return err ?: probes_add(probes, program, hook, bpf_raw_tracepoint_open(name, program->fd));
}

static const char *explain_refusal(int err)
{
	return err == -EINVAL	? "it has fewer arguments than are read"
	       : err == -ENOENT ? "the kernel does not offer it to BPF"
				: NULL;
}

static void calibration_call(void)
{
	syscall(SYS_getpgid, 0);
}

static int attach_for_calibration(const struct sites *sites, int program, void (**timed)(void))
{
	(void)sites;
	*timed = calibration_call;
	return program < 0 ? 0 : bpf_raw_tracepoint_open("sys_enter", program);
}

const struct probe_kind tracepoint_kind = {
	.name = "tracepoints",
	.accepts = site_request_has_only_tracepoints,
	.source = &kernel_sites,
	.in_kernel = true,
	.check_enabled = check_nothing,
	.check_usable = check_nothing,
	.attach = attach,
	.explain_refusal = explain_refusal,
	.attach_for_calibration = attach_for_calibration,
};
