/* Loads, runs and unloads BPF programs. The task is named after the one that it runs. For VMs. */
#include <bpf/bpf.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "programs.skel.h"
#include "workload.h"

static struct programs_bpf *load_only(const char *name)
{
	struct programs_bpf *skel = programs_bpf__open();
	struct bpf_program *program;

	require(skel != NULL, "open");
	bpf_object__for_each_program(program, skel->obj)
		bpf_program__set_autoload(program, !strcmp(bpf_program__name(program), name));
	require(!programs_bpf__load(skel), "load");
	return skel;
}

static void move_to(long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET((size_t)(cpu % sysconf(_SC_NPROCESSORS_ONLN)), &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void run_once(const struct programs_bpf *skel, const char *name)
{
	static char packet[64];
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = packet, .data_size_in = sizeof(packet));

	prctl(PR_SET_NAME, name);
	require(!bpf_prog_test_run_opts(
			bpf_program__fd(bpf_object__find_program_by_name(skel->obj, name)),
			&options),
		"run");
}

/* Each program is loaded on one CPU and run on the next. A pause lets its address be reused. */
static void alternate(long count, long pause_us)
{
	for (long i = 0; i < count; i++) {
		const char *name = i % 2 ? "odd" : "even";
		struct programs_bpf *skel;

		move_to(i / 2);
		skel = load_only(name);
		move_to(i / 2 + 1);
		usleep((useconds_t)pause_us);
		run_once(skel, name);
		programs_bpf__destroy(skel);
		usleep((useconds_t)pause_us);
	}
}

/* No two have the same code, in any run. They stay long enough for a tracer to read them. */
static void load_distinct(long count, long unused)
{
	(void)unused;
	for (int i = 0; i < count; i++) {
		const struct bpf_insn code[] = {
			{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = getpid() },
			{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = i },
			{ BPF_JMP | BPF_EXIT },
		};

		require(bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "distinct", "GPL", code,
				      sizeof(code) / sizeof(code[0]), NULL) >= 0,
			"load");
	}
	usleep(200000);
}

static void run_when_continued(long first, long second)
{
	struct programs_bpf *skel = load_only("odd");

	(void)first, (void)second;
	raise(SIGSTOP);
	run_once(skel, "odd");
	raise(SIGSTOP);
}

static void wait_under_trampoline(long first, long second)
{
	(void)first, (void)second;
	require(bpf_program__attach(load_only("around_wait")->progs.around_wait) != NULL, "attach");
	epoll_wait(-1, NULL, 0, 0);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "alternate", alternate },
		{ "distinct", load_distinct },
		{ "stopped", run_when_continued },
		{ "trampoline", wait_under_trampoline },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
