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
#ifdef __x86_64__
		{ "nop-calls", nop_calls },
#endif
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
