/* The fentry backend: the cheapest, and exact only where the kernel never preempts its own code. */
#include "epollcount.h"
#include "epollcount.skel.h"
#include "epollcount/backends/backend.h"
#include "epollcount/backends/entry_points.h"
#include "lib/base/alloc.h"
#include "lib/host/btf.h"
#include "lib/host/host.h"
#include "lib/host/preemption.h"

/*
 * While a task is preempted inside an fentry program, the kernel's recursion guard skips that
 * program for other tasks on the CPU: see __bpf_prog_enter_recur() (__bpf_prog_enter() in older
 * kernels).
 */
static int check_exact(void)
{
	if (!model_may_preempt_kernel(model_of_host()))
		return 0;
	return error_host("fentry misses calls on a preemptible kernel: to use it anyway, pass "
			  "--backend fentry");
}

static int set_target(struct epollcount_bpf *skel, const char *side,
		      const struct entry_point *point)
{
	char *name = xasprintf("%s_%s", side, point->name);
	struct bpf_program *program = bpf_object__find_program_by_name(skel->obj, name);

	free(name);
	bpf_program__set_autoload(program, true);
	if (bpf_program__set_attach_target(program, 0, point->function))
		return error_host("the kernel's own BTF lacks %s", point->function);
	return 0;
}

static int configure(struct epollcount_bpf *skel)
{
	const struct entry_point *points[MAX_ENTRY_POINTS];
	bool measures = skel->rodata->settings.measures;
	int err = host_require_ftrace();
	size_t count;

	if (err)
		return err;
	/*
	 * Before Linux 5.12's commit e21aa341785c ("bpf: Fix fexit trampoline."), which 5.10's
	 * stable updates also have, the kernel freed a trampoline while tasks still slept in it.
	 * That commit added struct bpf_tramp_image: see bpf_tramp_image_put().
	 */
	if (measures && !host_has_type("bpf_tramp_image", BTF_KIND_STRUCT))
		return error_host("fexit on a function that sleeps can crash this kernel");

	count = entry_points_find(points);
	for (size_t i = 0; !err && i < count; i++)
		err = set_target(skel, "enter", points[i])
			      ?: measures ? set_target(skel, "leave", points[i])
					  : 0;
	return count ? err
		     : error_host("found no epoll system call in the kernel's BTF or kallsyms");
}

const struct backend fentry_backend = {
	.name = "fentry",
	.check_exact = check_exact,
	.configure = configure,
	.check_enabled = host_require_ftrace,
};
