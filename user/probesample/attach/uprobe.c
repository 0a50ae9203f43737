/* Uprobes, on the functions of a program or library. */
#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/host/btf.h"
#include "lib/host/privileges.h"
#include "lib/run/run.h"
#include "lib/symbols/processes.h"
#include "probesample.h"
#include "probesample.skel.h"
#include "probesample/attach/faults.h"
#include "probesample/attach/kind.h"
#include "probesample/attach/uprobe_links.h"
#include "probesample/attach/uprobe_scope.h"
#include "probesample/record_options.h"
#include "probesample/returns/new_places.h"
#include "probesample/returns/user_returns.h"

struct uprobe_state {
	struct overwrite_guard guard;
	struct uprobe_scope scope;
	struct new_places places;
	/* The -x file, while the probes are being attached; or NULL. */
	void *mapping;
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

static void configure(struct probes *probes, const struct plan *plan)
{
	struct sample_settings *settings =
		(struct sample_settings *)&probes->skel->rodata->settings;
	const struct target_options *target = &probes->run->options->target;
	struct uprobe_state *state;

	/* --check needs no function. */
	if (!probes->sites->files.count)
		return;
	probes->kind_state = state = xcalloc(1, sizeof(*state));
	uprobe_scope_configure(&state->scope, probes, &state->guard);
	faults_configure(probes->skel, probes->sites);
	new_places_configure(probes->skel, probes->sites);
	settings->is_go = plan->at_return && elf_file_is_go(probes->sites->files.items[0]);
	settings->has_pid_links = target->pids.count && !target->tids.count &&
				  !record_options->patches_all && host_has_uprobe_links(1) &&
				  host_links_go_by_process();
	settings->reads_after = plan->reads_after;
	settings->has_sessions = plan->at_return && host_has_uprobe_sessions();
}

/*
 * prepare_uprobe() checks the probed instruction only when a mapping of the file is first patched.
 * If nothing maps the file, attaching to an unsupported instruction succeeds and the probe never
 * fires. Mapping the file here makes such an attach fail, if the probe is for all processes.
 */
static int begin(struct probes *probes, const struct plan *plan)
{
	const struct elf_file *file = probes->sites->files.items[0];
	struct uprobe_state *state = probes->kind_state;

	state->mapping =
		mmap(NULL, (size_t)file->status.st_size, PROT_READ, MAP_PRIVATE, file->fd, 0);
	return overwrite_guard_open(&state->guard, probes) ?: faults_fill_map(probes->skel, probes->sites) ?: new_places_open(&state->places, probes, plan) ?: uprobe_scope_open(&state->scope);
}

static int attach(struct probes *probes, struct program *program)
{
	struct uprobe_state *state = probes->kind_state;
	int err = overwrite_guard_update(&state->guard);

	return err || overwrite_guard_has_detached(&state->guard)
		       ? err
		       : uprobe_scope_attach(&state->scope, program);
}

static void unmap(const struct probes *probes, struct uprobe_state *state)
{
	if (state->mapping && state->mapping != MAP_FAILED)
		munmap(state->mapping, (size_t)probes->sites->files.items[0]->status.st_size);
	state->mapping = NULL;
}

static int finish(struct probes *probes)
{
	struct uprobe_state *state = probes->kind_state;

	unmap(probes, state);
	return 0;
}

static const char *explain_refusal(int err)
{
	/* Compare the text: prepare_uprobe() returns ENOTSUPP, which is shown as EOPNOTSUPP. */
	if (err == -EINVAL)
		return "another probe there has a different semaphore, or the kernel refuses the "
		       "place";
	return !strcmp(error_describe(err), error_describe(EOPNOTSUPP))
		       ? "the kernel cannot single-step or emulate that instruction"
		       : NULL;
}

static int poll_state(struct probes *probes)
{
	struct uprobe_state *state = probes->kind_state;
	int err;

	/* Set first, so that a detach is never reported without its note. */
	probes->has_detached = overwrite_guard_has_detached(&state->guard);
	overwrite_guard_note(&state->guard);
	if (probes->has_detached)
		return 0;
	err = overwrite_guard_update(&state->guard);
	if (!err)
		uprobe_scope_poll(&state->scope);
	return err ?: new_places_poll(&state->places);
}

static void detach(struct probes *probes)
{
	struct uprobe_state *state = probes->kind_state;

	if (state) {
		unmap(probes, state);
		uprobe_scope_close(&state->scope);
		overwrite_guard_detach(&state->guard);
		new_places_close(&state->places);
	}
	free(state);
	probes->kind_state = NULL;
}

/* The first instruction of one is single-stepped, and that of the other is emulated. */
void calibrate_stepped(void);
void calibrate_emulated(void);
#ifdef __x86_64__
__asm__(".text\ncalibrate_emulated: nop\ncalibrate_stepped: xor %eax, %eax\nret");
#else
__asm__(".text\n.balign 4\ncalibrate_emulated: b 1f\ncalibrate_stepped: mov x0, 0\n1: ret");
#endif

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

/* If any probe is stepped, all are taken to be, so the estimate is an upper bound. */
static int attach_for_calibration(const struct sites *sites, int program, void (**timed)(void))
{
	struct perf_probe probe = { perf_probe_pmu_type("uprobe"), "/proc/self/exe",
				    .pid = getpid() };

	*timed = calibrate_emulated;
	vector_for_each(site, &sites->all)
		if (!site->skipped && (site->probe.is_stepped || site->returns.exits.count))
			*timed = calibrate_stepped;
	probe.place = own_file_offset((uintptr_t)*timed);
	return program < 0 ? 0 : perf_probe_attach(&probe, program, NULL);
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

	if (id < 0 || !type_own_member(type_from_btf(host_btf(), (__u32)id), "auprobe"))
		return;
	for (size_t i = 0; i < sites->all.count; i++) {
		char code[4];

		adds_caller[i] =
			pread(sites->files.items[0]->fd, code, sizeof(code),
			      (off_t)site_probe_offset(&sites->all.items[i])) == sizeof(code) &&
			(code[0] == 0x55 || !memcmp(code, "\xf3\x0f\x1e\xfa", sizeof(code)));
	}
}
#endif

const struct probe_kind uprobe_kind = {
	.name = "uprobes",
	.accepts = accepts,
	.source = &user_sites,
	.check_enabled = check_enabled,
	.check_usable = check_usable,
	.prepare_returns = user_returns_find,
	.configure = configure,
	.add_prologue = disable_private_stack,
	.begin = begin,
	.attach = attach,
	.finish = finish,
	.explain_refusal = explain_refusal,
	.poll = poll_state,
	.detach = detach,
	.attach_for_calibration = attach_for_calibration,
#ifdef __x86_64__
	.find_added_callers = find_added_callers,
#endif
};
