/* The fprobe backend: exact under any preemption, and free for other system calls. */
#include <bpf/bpf.h>
#include <errno.h>

#include "epollcount.h"
#include "epollcount.skel.h"
#include "epollcount/backends/backend.h"
#include "epollcount/backends/entry_points.h"
#include "lib/base/alloc.h"
#include "lib/host/btf.h"
#include "lib/host/host.h"
#include "lib/symbols/kernel_addresses.h"

/* exit_files() and __set_task_comm() replace the task tracepoints, and come first in the link. */
#define TASK_FUNCTIONS 2

/*
 * The start of Linux 6.7's struct bpf_link_info, as older headers lack `missed` for kprobe.multi
 * links: see bpf_kprobe_multi_link_fill_link_info().
 */
struct fprobe_link_info {
	uint32_t type, id, program_id, padding;
	uint64_t addresses;
	uint32_t count, flags;
	uint64_t missed;
};

static int configure(struct epollcount_bpf *skel)
{
	/*
	 * Before Linux 6.14, return hooks draw on a small pool of slots, which sleeping calls
	 * exhaust. This type came with the fix: see fprobe_fgraph_entry().
	 */
	if (!host_has_type("fprobe_hlist_node", BTF_KIND_STRUCT))
		return error_host("fprobe needs CONFIG_FPROBE=y and Linux 6.14 or later: older "
				  "kernels miss the returns of most sleeping calls");
	backend_load_pair(skel, skel->progs.enter_fprobe, skel->progs.leave_fprobe);
	bpf_program__set_autoload(skel->progs.forget_thread, false);
	bpf_program__set_autoload(skel->progs.follow_rename, false);
	bpf_program__set_autoattach(skel->progs.enter_fprobe, false);
	bpf_program__set_autoattach(skel->progs.leave_fprobe, false);
	return host_require_ftrace();
}

/*
 * Hooks the entries of the functions, or without `cookies` their returns. Given names, the kernel
 * goes through its symbols one by one, so addresses are tried first.
 */
static struct bpf_link *link_functions(const struct bpf_program *program, const char **functions,
				       const __u64 *cookies, size_t count)
{
	unsigned long addresses[TASK_FUNCTIONS + MAX_ENTRY_POINTS];
	LIBBPF_OPTS(bpf_kprobe_multi_opts, options, .addrs = addresses, .cookies = cookies,
		    .cnt = count, .retprobe = !cookies);
	struct bpf_link *link = NULL;

	if (kernel_addresses_find(functions, addresses, count))
		link = bpf_program__attach_kprobe_multi_opts(program, NULL, &options);
	options.addrs = NULL;
	options.syms = functions;
	return link ?: bpf_program__attach_kprobe_multi_opts(program, NULL, &options);
}

static int attach(struct epollcount_bpf *skel)
{
	const struct entry_point *points[MAX_ENTRY_POINTS];
	size_t count = entry_points_find(points);
	/*
	 * do_exit() calls exit_files() after it decrements signal->live, which on_task_exit()
	 * reads.
	 */
	const char *functions[TASK_FUNCTIONS + MAX_ENTRY_POINTS] = { "exit_files",
								     "__set_task_comm" };
	__u64 cookies[ARRAY_SIZE(functions)] = { COOKIE_TASK_EXIT, COOKIE_RENAME };
	size_t all = TASK_FUNCTIONS;

	for (size_t i = 0; i < count; i++) {
		functions[all] = points[i]->function;
		cookies[all++] = entry_cookie(points[i]->call, points[i]->is_32bit);
	}
	skel->links.enter_fprobe =
		link_functions(skel->progs.enter_fprobe, functions, cookies, all);
	if (skel->links.enter_fprobe && skel->rodata->settings.measures)
		skel->links.leave_fprobe = link_functions(skel->progs.leave_fprobe,
							  functions + TASK_FUNCTIONS, NULL, count);
	if (skel->rodata->settings.measures ? skel->links.leave_fprobe : skel->links.enter_fprobe)
		return 0;
	return error_host("the kernel refused a kprobe.multi link (%s)", error_describe(errno));
}

static uint64_t fprobe_misses(const struct bpf_link *link)
{
	struct fprobe_link_info info = { 0 };
	__u32 size = sizeof(info);

	return !link || bpf_obj_get_info_by_fd(bpf_link__fd(link), &info, &size) ? 0 : info.missed;
}

static void add_link_misses(const struct epollcount_bpf *skel, struct skipped_runs *skipped)
{
	skipped->entries += fprobe_misses(skel->links.enter_fprobe);
	skipped->exits += fprobe_misses(skel->links.leave_fprobe);
}

const struct backend fprobe_backend = {
	.name = "fprobe",
	.configure = configure,
	.attach = attach,
	.check_enabled = host_require_ftrace,
	.add_skipped = add_link_misses,
	.counts_task_events_as_entries = true,
};
