/* Makes uprobe.multi links, uprobe sessions, or one perf event for each uprobe. */
#include "probesample/attach/uprobe_links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/host/btf.h"

/* BPF_TRACE_UPROBE_MULTI and _SESSION, and their part of union bpf_attr, which our headers lack. */
#define ATTACH_UPROBE_MULTI 48
#define ATTACH_UPROBE_SESSION 57

struct uprobe_multi_attr {
	uint32_t program, target, attach_type, link_flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t count, at_return, pid, padding;
};

bool host_has_uprobe_sessions(void)
{
	static int known = -1;

	if (known < 0)
		known = host_has_enumerator("BPF_TRACE_UPROBE_SESSION");
	return known && probes_may_attach_by("session");
}

/*
 * Before Linux 6.10 (commit 46ba0e49b642), a link with a pid fired only in that process's main
 * thread. The same commit made a negative pid EINVAL, which is tested before the path.
 */
static bool links_fire_in_all_threads(void)
{
	const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K }, { BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
	int program =
		bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, ARRAY_SIZE(code), &options);
	struct uprobe_multi_attr attr = { (uint32_t)program,
					  .attach_type = ATTACH_UPROBE_MULTI,
					  .path = (uintptr_t) "/",
					  .offsets = (uintptr_t) & (uint64_t){ 0 },
					  .count = 1,
					  .pid = UINT32_MAX };
	bool is_mended = program >= 0 &&
			 syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr)) < 0 &&
			 errno == EINVAL;

	if (program >= 0)
		close(program);
	return is_mended;
}

/* Linux 6.12 has this function, and commit 900f362e2062, before which a link compared the mm. */
bool host_links_go_by_process(void)
{
	static int known = -1;

	if (known < 0)
		known = host_has_type("uprobe_unregister_nosync", BTF_KIND_FUNC);
	return known;
}

/*
 * A uprobe.multi link (Linux 6.6) detaches all its probes at once, whereas closing each single
 * uprobe waits for an RCU grace period in perf_trace_event_unreg().
 */
bool host_has_uprobe_links(int pid)
{
	static int for_all = -1, for_one = -1;

	if (for_all < 0)
		for_all = host_has_type("bpf_uprobe_multi_link", BTF_KIND_STRUCT);
	if (for_one < 0 && pid != ALL_PROCESSES)
		for_one = for_all && (host_links_go_by_process() || links_fire_in_all_threads());
	return (pid == ALL_PROCESSES ? for_all : for_one) && probes_may_attach_by("multi");
}

static int link_type_of(const struct program *program)
{
	return program->stage == STAGE_RETURN && host_has_uprobe_sessions() ? ATTACH_UPROBE_SESSION
									    : ATTACH_UPROBE_MULTI;
}

struct link_target {
	const struct overwrite_guard *guard;
	int pid;
};

/* The hooks must all be in one file. */
static int create_link(const void *target, const struct program *program, const struct hook *hooks,
		       size_t count)
{
	const struct overwrite_guard *guard = ((const struct link_target *)target)->guard;
	int pid = ((const struct link_target *)target)->pid;
	uint64_t *offsets = xcalloc(count, sizeof(*offsets)),
		 *cookies = xcalloc(count, sizeof(*cookies)),
		 *semaphores = xcalloc(count, sizeof(*semaphores));
	struct uprobe_multi_attr attr = {
		.program = (uint32_t)program->fd,
		.attach_type = (uint32_t)program->attach_type,
		.path = (uintptr_t)guard->files.items[hooks->file].path,
		.offsets = (uintptr_t)offsets,
		.reference_counters = (uintptr_t)semaphores,
		.cookies = (uintptr_t)cookies,
		.count = (uint32_t)count,
		.at_return = program->stage == STAGE_RETURN &&
			     program->attach_type == ATTACH_UPROBE_MULTI,
		.pid = pid == ALL_PROCESSES ? 0 : (uint32_t)pid,
	};
	int link;

	for (size_t i = 0; i < count; i++) {
		offsets[i] = hooks[i].place;
		cookies[i] = hooks[i].site;
		semaphores[i] = probes_semaphore(guard->probes, program, &hooks[i]);
	}
	link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
	link = link < 0 ? -errno : link;
	free(offsets);
	free(cookies);
	free(semaphores);
	return link;
}

static int by_file(const void *left, const void *right)
{
	const struct hook *a = left, *b = right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->place, b->place);
}

static int attach_by_links(struct probes *probes, const struct overwrite_guard *guard,
			   struct program *program, int pid)
{
	int err = 0;

	vector_sort(&program->hooks, by_file);
	for (size_t first = 0, end = 0; !err && first < program->hooks.count; first = end) {
		while (end < program->hooks.count &&
		       program->hooks.items[end].file == program->hooks.items[first].file)
			end++;
		err = probes_link(probes, program, program->hooks.items + first, end - first,
				  create_link, &(struct link_target){ guard, pid });
	}
	return err;
}

int uprobes_load(struct probes *probes, struct program *program, int pid)
{
	return program_load(probes->programs, program,
			    host_has_uprobe_links(pid) ? link_type_of(program) : 0);
}

int uprobes_attach_events(struct probes *probes, const struct overwrite_guard *guard,
			  struct program *program, int tid)
{
	long pmu_type = perf_probe_pmu_type("uprobe");
	int err = program_load_for_events(probes->programs, program);

	vector_for_each(hook, &program->hooks) {
		struct perf_probe probe = { pmu_type, guard->files.items[hook->file].path,
					    hook->place, tid };

		err = err ?: probes_attach_hook(probes, program, hook, probe);
		probes_show_progress(probes, 1);
	}
	return err;
}

int uprobes_attach(struct probes *probes, const struct overwrite_guard *guard,
		   struct program *program, int pid)
{
	return uprobes_load(probes, program, pid)
		       ?: (host_has_uprobe_links(pid) ? attach_by_links : uprobes_attach_events)(
				  probes, guard, program, pid);
}
