/* Finds out by trial how this kernel behaves, for tests/capabilities.sh. Exits with 0 for a yes. */
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

/* The change that lets tracepoint programs sleep also lets them be preempted. */
static void preemptible_tracepoints(long first, long second)
{
	static const struct bpf_insn return_zero[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
						       { BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);

	(void)first, (void)second;
	exit(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", return_zero, 2, &options) <
	     0);
}

/* Whether the return of a kprobe link has registers that say "kernel mode", as perf's stacks need.
 */
static void link_stacks(long first, long second)
{
#ifdef __x86_64__
	const char *function = "__x64_sys_getpgid";
	const __u64 kernel_mode = 0x10, mask = UINT16_MAX;
	const __s16 mode_offset = 17 * 8; /* cs */
#else
	const char *function = "__arm64_sys_getpgid";
	const __u64 kernel_mode = 5, mask = 7;
	const __s16 mode_offset = 33 * 8; /* pstate */
#endif
	int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(int), sizeof(__u64), 1, NULL);
	const struct bpf_insn store_mode[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, 2, 1, mode_offset },
		{ BPF_LD | BPF_DW, 1, BPF_PSEUDO_MAP_VALUE, 0, map },
		{ 0 },
		{ BPF_STX | BPF_MEM | BPF_DW, 1, 2 },
		{ BPF_ALU64 | BPF_MOV | BPF_K },
		{ BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, loading, .expected_attach_type = BPF_TRACE_KPROBE_MULTI);
	LIBBPF_OPTS(bpf_link_create_opts, linking,
		    .kprobe_multi = { BPF_F_KPROBE_MULTI_RETURN, 1, &function });
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", store_mode, 6, &loading);
	__u64 mode = 0;

	(void)first, (void)second;
	require(bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &linking) >= 0, "link");
	syscall(SYS_getpgid, 0);
	bpf_map_lookup_elem(map, &(int){ 0 }, &mode);
	exit((mode & mask) != kernel_mode);
}

#ifdef __x86_64__
#define NOP_FIRST_BYTE 0x0f
#define BREAKPOINT 0xcc

void five_byte_nop(void);
__asm__(".pushsection .text; .p2align 4; five_byte_nop: .byte 0x0f, 0x1f, 0x44, 0, 0; ret; "
	".popsection");
extern const char __executable_start[];

/* Whether a uprobe on a 5-byte nop becomes a call, whose return address overwrites the red zone. */
static void nop_calls(long uprobe_type, long second)
{
	const volatile unsigned char *code = (const void *)five_byte_nop;
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = (__u32)uprobe_type,
		.uprobe_path = (uintptr_t) "/proc/self/exe",
		.probe_offset = (uintptr_t)code - (uintptr_t)__executable_start,
	};

	(void)second;
	require(syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0) >= 0, "perf_event_open");
	five_byte_nop();
	exit(*code == BREAKPOINT || *code == NOP_FIRST_BYTE);
}
#endif

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "preemptible-tracepoints", preemptible_tracepoints },
		{ "link-stacks", link_stacks },
#ifdef __x86_64__
		{ "nop-calls", nop_calls },
#endif
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
