/* Uprobes, on the functions of a program or library. */
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/notes.h"
#include "lib/host/btf.h"
#include "lib/host/privileges.h"
#include "lib/run/target.h"
#include "lib/symbols/processes.h"
#include "probesample/attach/kind.h"
#include "probesample/attach/overwrite.h"
#include "probesample/progress.h"

/* Linux 6.6's BPF_TRACE_UPROBE_MULTI, and its part of union bpf_attr, which our headers lack. */
#define ATTACH_UPROBE_MULTI 48

struct uprobe_multi_attr {
	uint32_t program, target, attach_type, link_flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t count, at_return, pid, padding;
};

static bool accepts(const struct site_request *request)
{
	return request->elf_name != NULL;
}

static int check_enabled(void)
{
	if (!access("/sys/bus/event_source/devices/uprobe/type", R_OK))
		return 0;
	return error_host("this kernel has no uprobes: boot one built with CONFIG_UPROBE_EVENTS=y");
}

static int check_usable(void)
{
	if (!host_has_capability(CAP_SYS_ADMIN))
		return error_host("missing CAP_SYS_ADMIN, which uprobes need");
	return check_enabled();
}

static int check_returns(const struct sites *sites)
{
	if (sites->is_go)
		return error_usage(
			"--return would crash a Go program, whose runtime moves its stacks");
	if (sites->has_exceptions)
		note_warn("exceptions",
			  "--return replaces return addresses: a C++ exception that is thrown "
			  "through a probed call ends its program");
	return 0;
}

/*
 * From Linux 6.13 the JIT gives a program a private stack per CPU: see bpf_enable_priv_stack(). A
 * uprobe program can be preempted by another task that runs the same program and overwrites that
 * stack. check_max_stack_depth() keeps a program on its task's stack if it has a tail call, even
 * one that never runs.
 */
static void disable_private_stack(bpf_code *code)
{
	static const struct bpf_insn dead_tail_call[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0 },
		{ BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, .off = 1 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
	};

	/*
	 * The interpreter has no private stacks, and without the JIT the verifier rejects tail
	 * calls in a program with subprograms: see allow_tail_call_in_subprogs().
	 */
	if (host_has_type("priv_stack_mode", BTF_KIND_ENUM) &&
	    file_read_number("/proc/sys/net/core/bpf_jit_enable", 1))
		append_code(code, dead_tail_call, ARRAY_SIZE(dead_tail_call));
}

/*
 * A uprobe.multi link (Linux 6.6) detaches all its probes at once, whereas closing each single
 * uprobe waits for an RCU grace period in perf_trace_event_unreg().
 */
static bool attach_multi(struct probes *probes, struct program *program, const char *path)
{
	VECTOR(uint64_t) offsets = { 0 }, cookies = { 0 };
	int link = -1;

	vector_for_each(index, &program->sites) {
		if (!probes->sites->all.items[*index].skipped) {
			*vector_push(&offsets) = probes->sites->all.items[*index].file_offset;
			*vector_push(&cookies) = *index;
		}
	}
	if (!program_load(probes->programs, program, ATTACH_UPROBE_MULTI)) {
		struct uprobe_multi_attr attr = {
			.program = (uint32_t)program->fd,
			.attach_type = ATTACH_UPROBE_MULTI,
			.path = (uintptr_t)path,
			.offsets = (uintptr_t)offsets.items,
			.cookies = (uintptr_t)cookies.items,
			.count = (uint32_t)offsets.count,
			.at_return = program->stage == STAGE_RETURN,
		};

		link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
	}
	if (link >= 0) {
		*vector_push(&probes->fds) = link;
		probes->tried += offsets.count;
		progress_show("attaching", probes->tried, probes->sites->all.count);
	}
	vector_free(&offsets);
	vector_free(&cookies);
	return link >= 0;
}

static int attach_singly(struct probes *probes, struct program *program, struct perf_probe probe,
			 const id_list *pids)
{
	int err = program_load(probes->programs, program, 0);

	for (size_t i = 0; !err && i < program->sites.count; i++) {
		probe.place = probes->sites->all.items[program->sites.items[i]].file_offset;
		err = probes_attach_site(probes, program, program->sites.items[i], probe, pids);
	}
	return err;
}

/*
 * prepare_uprobe() checks the probed instruction only when a mapping of the file is first patched.
 * If nothing maps the file, attaching to an unsupported instruction succeeds and the probe never
 * fires. Mapping the file here makes such an attach fail.
 */
static void *map_for_patching(const char *path, size_t *size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *mapping = MAP_FAILED;
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status)) {
		*size = (size_t)status.st_size;
		mapping = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, fd, 0);
	}
	if (fd >= 0)
		close(fd);
	return mapping;
}

/*
 * With -p or -t, uprobes are per process, which leaves other processes unpatched. A launched
 * command needs system-wide uprobes to cover its descendants: an inherited uprobe event makes
 * fork() fail, since perf_uprobe_init() reads the path again, from the forking process's memory.
 */
static int attach_programs(struct probes *probes, const char *path)
{
	struct perf_probe probe = { perf_probe_pmu_type("uprobe"), path };
	id_list pids = target_processes(probes->target);
	/*
	 * Before Linux 6.10 (commit 46ba0e49b642), a multi link with a pid fired only in that
	 * process's main thread: see uprobe_prog_run().
	 */
	bool has_multi = !pids.count && host_has_type("bpf_uprobe_multi_link", BTF_KIND_STRUCT);
	size_t size = 0;
	void *mapping = map_for_patching(path, &size);
	int err = 0;

	/* One refused site fails a whole multi link, so fall back to attaching sites one by one. */
	table_for_each(struct program, program, &probes->programs->all)
		if (!err && !(has_multi && attach_multi(probes, program, path)))
			err = attach_singly(probes, program, probe, &pids);
	if (mapping != MAP_FAILED)
		munmap(mapping, size);
	vector_free(&pids);
	return err;
}

static int attach(struct probes *probes)
{
	struct overwrite_guard *guard = xcalloc(1, sizeof(*guard));
	int err;

	probes->kind_state = guard;
	err = overwrite_guard_open(guard, probes) ?: attach_programs(probes, guard->path);
	return err ?: overwrite_guard_start(guard);
}

static const char *explain_refusal(int err)
{
	/* Compare the text: prepare_uprobe() returns ENOTSUPP, which is shown as EOPNOTSUPP. */
	return !strcmp(error_describe(err), error_describe(EOPNOTSUPP))
		       ? "the kernel cannot single-step or emulate that instruction"
		       : NULL;
}

static bool poll_overwrite_guard(struct probes *probes)
{
	const struct overwrite_guard *guard = probes->kind_state;
	/* Read first, so that a detach is never reported without its note. */
	bool has_detached = guard->has_detached;

	overwrite_guard_note(guard);
	return has_detached;
}

static void detach(struct probes *probes)
{
	if (probes->kind_state)
		overwrite_guard_detach(probes->kind_state);
	free(probes->kind_state);
	probes->kind_state = NULL;
}

/* Starts with an instruction that uprobes must single-step, not emulate, as most sites do. */
static void __attribute__((noinline)) calibration_call(void)
{
	static volatile long written;

	written = 1;
	(void)written;
}

static uint64_t own_file_offset(uint64_t address)
{
	struct processes processes = { 0 };
	const struct mapping *mapping;
	uint64_t offset;

	processes_scan(&processes, (uint32_t)getpid());
	mapping = process_mapping_at(processes_find(&processes, (uint32_t)getpid()), address);
	offset = mapping ? address - mapping->start + mapping->offset : 0;
	processes_free(&processes);
	return offset;
}

static struct perf_probe calibration_probe(void)
{
	return (struct perf_probe){ perf_probe_pmu_type("uprobe"), "/proc/self/exe",
				    own_file_offset((uintptr_t)calibration_call), getpid() };
}

#ifdef __x86_64__
/*
 * From Linux 6.12, perf_callchain_user() adds the caller to the callchain of a uprobe on "push
 * %rbp" or "endbr64": see is_uprobe_at_func_entry(). The same change added `auprobe` to struct
 * uprobe_task, which is how it is detected here.
 */
static void find_added_callers(const struct sites *sites, bool *adds_caller)
{
	__s32 id = btf__find_by_name_kind(host_btf(), "uprobe_task", BTF_KIND_STRUCT);
	struct member member;
	int fd;

	if (id < 0 || !type_find_member(type_from_btf(host_btf(), (__u32)id), "auprobe", &member))
		return;
	fd = open(sites->path, O_RDONLY | O_CLOEXEC);
	for (size_t i = 0; i < sites->all.count; i++) {
		char code[4];

		adds_caller[i] =
			pread(fd, code, sizeof(code), (off_t)sites->all.items[i].file_offset) ==
				sizeof(code) &&
			(code[0] == 0x55 || !memcmp(code, "\xf3\x0f\x1e\xfa", sizeof(code)));
	}
	if (fd >= 0)
		close(fd);
}
#endif

const struct probe_kind uprobe_kind = {
	.name = "uprobes",
	.accepts = accepts,
	.source = &user_sites,
	.check_enabled = check_enabled,
	.check_usable = check_usable,
	.check_returns = check_returns,
	.add_prologue = disable_private_stack,
	.attach = attach,
	.explain_refusal = explain_refusal,
	.poll = poll_overwrite_guard,
	.detach = detach,
	.calibration_call = calibration_call,
	.calibration_probe = calibration_probe,
#ifdef __x86_64__
	.find_added_callers = find_added_callers,
#endif
};
