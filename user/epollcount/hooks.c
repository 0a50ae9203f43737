#include "epollcount/hooks.h"

#include "base/text.h"
#include "epollcount.h"
#include "epollcount.skel.h"
#include "run/host.h"
#include "run/run.h"
#include "symbols/kallsyms.h"

struct entry_point {
	/* The programs are enter_NAME and leave_NAME. */
	const char *name;
	const char *function;
};

static const struct entry_point entry_points[] = {
#ifdef __x86_64__
	{ "wait", "__x64_sys_epoll_wait" },	  { "pwait", "__x64_sys_epoll_pwait" },
	{ "pwait2", "__x64_sys_epoll_pwait2" },	  { "wait_32", "__ia32_sys_epoll_wait" },
	{ "pwait_32", "__ia32_sys_epoll_pwait" }, { "pwait2_32", "__ia32_compat_sys_epoll_pwait2" },
#else
	{ "pwait", "__arm64_sys_epoll_pwait" },
	{ "pwait2", "__arm64_sys_epoll_pwait2" },
	{ "wait_32", "__arm64_sys_epoll_wait" },
	{ "pwait_32", "__arm64_compat_sys_epoll_pwait" },
	{ "pwait2_32", "__arm64_compat_sys_epoll_pwait2" },
#endif
};

static void unload_trampolines(struct epollcount_bpf *skel)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, skel->obj)
		if (bpf_program__type(program) == BPF_PROG_TYPE_TRACING)
			bpf_program__set_autoload(program, false);
}

void hooks_use_tracepoints(struct epollcount_bpf *skel)
{
	unload_trampolines(skel);
	bpf_program__set_autoload(skel->progs.leave_syscall, skel->rodata->settings.measures);
}

static int aim(struct epollcount_bpf *skel, const char *side, const struct entry_point *point)
{
	char *name = xasprintf("%s_%s", side, point->name);
	struct bpf_program *program = bpf_object__find_program_by_name(skel->obj, name);

	free(name);
	bpf_program__set_autoload(program, true);
	if (bpf_program__set_attach_target(program, 0, point->function))
		return error_host("the kernel's own BTF lacks %s", point->function);
	return 0;
}

int hooks_use_fentry(struct epollcount_bpf *skel)
{
	bool measures = skel->rodata->settings.measures;
	int err = host_require_ftrace();
	size_t aimed = 0;

	if (err)
		return err;
	/* Without it, the kernel frees a trampoline under the tasks that sleep in it. */
	if (measures && !host_has_type("bpf_tramp_image", BTF_KIND_STRUCT))
		return error_host("fexit on a function that sleeps can crash this kernel");
	unload_trampolines(skel);
	bpf_program__set_autoload(skel->progs.enter_syscall, false);
	bpf_program__set_autoload(skel->progs.leave_syscall, false);
	for (size_t i = 0; i < ARRAY_SIZE(entry_points); i++) {
		const struct entry_point *point = &entry_points[i];

		/* A call that this kernel lacks is fine. One that we cannot hook is not. */
		if (!host_has_type(point->function, BTF_KIND_FUNC) &&
		    !kallsyms_may_define(point->function))
			continue;
		err = aim(skel, "enter", point) ?: measures ? aim(skel, "leave", point) : 0;
		if (err)
			return err;
		aimed++;
	}
	return aimed ? 0 : error_host("no epoll entry point is known");
}

uint64_t hooks_skipped_entries(const struct epollcount_bpf *skel)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, skel->obj)
		if (text_starts_with(bpf_program__name(program), "enter_"))
			misses += program_misses(bpf_program__fd(program));
	return misses;
}
