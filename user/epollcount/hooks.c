#include "epollcount/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/text.h"
#include "epollcount.h"
#include "epollcount.skel.h"
#include "run/host.h"
#include "run/run.h"
#include "symbols/kallsyms.h"

/* Hooked by the fprobe backend, before the entry points. */
#define TASK_FUNCTIONS 2

struct entry_point {
	/* The fentry backend's programs are enter_NAME and leave_NAME. */
	const char *name;
	const char *function;
	enum epoll_call call;
	bool is_32bit;
};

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

/* The start of Linux 6.7's struct bpf_link_info, for a kprobe.multi link. */
struct fprobe_link_info {
	uint32_t type, id, program_id, padding;
	uint64_t addresses;
	uint32_t count, flags;
	uint64_t missed;
};

/* A call that this kernel lacks is fine. One that we cannot hook is not. */
static bool is_in_kernel(const struct entry_point *point)
{
	return host_has_type(point->function, BTF_KIND_FUNC) ||
	       kallsyms_may_define(point->function);
}

static bool is_entry(const struct bpf_program *program)
{
	return text_starts_with(bpf_program__name(program), "enter_");
}

static bool is_exit(const struct bpf_program *program)
{
	return text_starts_with(bpf_program__name(program), "leave_");
}

/* Each may be NULL. */
static void load_only(struct epollcount_bpf *skel, const struct bpf_program *entry,
		      const struct bpf_program *exit)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, skel->obj)
		if (is_entry(program) || is_exit(program))
			bpf_program__set_autoload(
				program, program == entry || (program == exit &&
							      skel->rodata->settings.measures));
}

void hooks_use_tracepoints(struct epollcount_bpf *skel)
{
	load_only(skel, skel->progs.enter_syscall, skel->progs.leave_syscall);
}

int hooks_use_fprobe(struct epollcount_bpf *skel)
{
	/* The type came in 6.14, with return hooks that need no slot: see fprobe_fgraph_entry(). */
	if (!host_has_type("fprobe_hlist_node", BTF_KIND_STRUCT))
		return error_host("it needs CONFIG_FPROBE=y and Linux 6.14, before which few "
				  "sleeping calls can have their return seen");
	load_only(skel, skel->progs.enter_fprobe, skel->progs.leave_fprobe);
	bpf_program__set_autoload(skel->progs.forget_thread, false);
	bpf_program__set_autoload(skel->progs.follow_rename, false);
	bpf_program__set_autoattach(skel->progs.enter_fprobe, false);
	bpf_program__set_autoattach(skel->progs.leave_fprobe, false);
	return host_require_ftrace();
}

int hooks_attach_fprobe(struct epollcount_bpf *skel)
{
	/* do_exit() calls the first once it has counted the thread out of its process. */
	const char *functions[TASK_FUNCTIONS + ARRAY_SIZE(entry_points)] = { "exit_files",
									     "__set_task_comm" };
	__u64 cookies[ARRAY_SIZE(functions)] = { COOKIE_TASK_EXIT, COOKIE_RENAME };
	LIBBPF_OPTS(bpf_kprobe_multi_opts, options, .syms = functions, .cookies = cookies,
		    .cnt = TASK_FUNCTIONS);

	for (const struct entry_point *point = entry_points;
	     point < entry_points + ARRAY_SIZE(entry_points); point++) {
		if (is_in_kernel(point)) {
			functions[options.cnt] = point->function;
			cookies[options.cnt++] = entry_cookie(point->call, point->is_32bit);
		}
	}
	skel->links.enter_fprobe =
		bpf_program__attach_kprobe_multi_opts(skel->progs.enter_fprobe, NULL, &options);
	options.retprobe = true;
	options.syms += TASK_FUNCTIONS;
	options.cookies = NULL;
	options.cnt -= TASK_FUNCTIONS;
	if (skel->links.enter_fprobe && skel->rodata->settings.measures)
		skel->links.leave_fprobe = bpf_program__attach_kprobe_multi_opts(
			skel->progs.leave_fprobe, NULL, &options);
	if (skel->rodata->settings.measures ? skel->links.leave_fprobe : skel->links.enter_fprobe)
		return 0;
	return error_host("the kernel refused a kprobe.multi link (%s)", error_describe(errno));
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
	load_only(skel, NULL, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(entry_points); i++) {
		const struct entry_point *point = &entry_points[i];

		if (!is_in_kernel(point))
			continue;
		err = aim(skel, "enter", point) ?: measures ? aim(skel, "leave", point) : 0;
		if (err)
			return err;
		aimed++;
	}
	return aimed ? 0 : error_host("no epoll entry point is known");
}

static uint64_t fprobe_misses(const struct bpf_link *link)
{
	struct fprobe_link_info info = { 0 };
	__u32 size = sizeof(info);

	return !link || bpf_obj_get_info_by_fd(bpf_link__fd(link), &info, &size) ? 0 : info.missed;
}

struct skipped_runs hooks_skipped(const struct epollcount_bpf *skel)
{
	struct skipped_runs skipped = {
		fprobe_misses(skel->links.enter_fprobe),
		fprobe_misses(skel->links.leave_fprobe),
		program_misses(bpf_program__fd(skel->progs.forget_thread)) +
			program_misses(bpf_program__fd(skel->progs.follow_rename)),
	};
	struct bpf_program *program;

	bpf_object__for_each_program(program, skel->obj) {
		if (is_entry(program))
			skipped.entries += program_misses(bpf_program__fd(program));
		else if (is_exit(program))
			skipped.exits += program_misses(bpf_program__fd(program));
	}
	return skipped;
}
