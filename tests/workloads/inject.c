/* inject MODE MICROSECONDS COUNT: holds its CPU that long, that often. For VMs only. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "inject.skel.h"
#include "workload.h"

#define TICK_NS (4 * NS_PER_MS)

static struct inject_bpf *skel;

/*
 * Sleeps until between two ticks, so that no tick lengthens a short section, and well after the
 * previous section.
 */
static void sleep_to_quiet_moment(void)
{
	uint64_t at = (clock_now_ns() / TICK_NS + 3) * TICK_NS + TICK_NS / 3;
	struct timespec until = clock_timespec(at);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Prints the maximum that ftrace's latency tracer saw of this one section, in microseconds. */
static void ask_ftrace(void (*trigger)(void))
{
	int fd = open("/sys/kernel/tracing/tracing_max_latency", O_RDWR);
	char answer[32] = "";

	require(write(fd, "0", 1) == 1, "tracing_max_latency");
	trigger();
	require(pread(fd, answer, sizeof(answer) - 1, 0) > 0, "tracing_max_latency");
	fputs(answer, stdout);
	close(fd);
}

static void inject(const char *name, void (*trigger)(void), long microseconds, long count)
{
	struct bpf_program *program;
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET((size_t)sched_getcpu(), &here);
	require(!sched_setaffinity(0, sizeof(here), &here), "sched_setaffinity");
	skel = inject_bpf__open();
	require(skel != NULL, "open");
	bpf_object__for_each_program(program, skel->obj)
		bpf_program__set_autoload(program, !strcmp(bpf_program__name(program), name));
	require(!inject_bpf__load(skel) && !inject_bpf__attach(skel), "load");
	skel->bss->spin_ns = (uint64_t)microseconds * NS_PER_US;
	skel->bss->owner_pid = (__u32)getpid();
	skel->bss->armed_cpu = (__u32)sched_getcpu();
	while (count--) {
		sleep_to_quiet_moment();
		skel->bss->armed = 1;
		if (getenv("INJECT_ASK_FTRACE"))
			ask_ftrace(trigger);
		else
			trigger();
	}
	inject_bpf__destroy(skel);
}

static void run_program(void)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	require(!bpf_prog_test_run_opts(bpf_program__fd(skel->progs.inject_preempt), &options) &&
			!options.retval,
		"run");
}

static void start_timer(void)
{
	struct itimerspec far_off = { .it_value.tv_sec = 100 };
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);

	require(!timerfd_settime(timer, 0, &far_off, NULL), "timerfd_settime");
	close(timer);
}

static void sleep_briefly(void)
{
	clock_sleep(NS_PER_MS);
}

static void time_out_on_socket(void)
{
	struct timeval timeout = { .tv_usec = 8000 };
	int idle = socket(AF_UNIX, SOCK_DGRAM, 0);
	char byte;

	setsockopt(idle, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	require(recv(idle, &byte, 1, 0) < 0, "recv");
	close(idle);
}

static void *time_out_in_thread(void *unused)
{
	time_out_on_socket();
	return unused;
}

/* The timeouts begin within one tick, so one softirq ends them all. */
static void time_out_together(void)
{
	pthread_t threads[8];

	skel->bss->armed = sizeof(threads) / sizeof(threads[0]);
	for (size_t i = 0; i < sizeof(threads) / sizeof(threads[0]); i++)
		require(!pthread_create(&threads[i], NULL, time_out_in_thread, NULL), "thread");
	for (size_t i = 0; i < sizeof(threads) / sizeof(threads[0]); i++)
		pthread_join(threads[i], NULL);
}

static void call_getpgid(void)
{
	getpgid(0);
}

#define MODE(name, trigger)                                                                        \
	static void hold_##name(long microseconds, long count)                                     \
	{                                                                                          \
		inject("inject_" #name, trigger, microseconds, count);                             \
	}

MODE(preempt, run_program)
MODE(irq, start_timer)
MODE(hardirq, sleep_briefly)
MODE(softirq, time_out_on_socket)
MODE(stretch, call_getpgid)

static void hold_in_many_timers(long microseconds, long count)
{
	inject("inject_softirq", time_out_together, microseconds, count);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "preempt", hold_preempt },
		{ "irq", hold_irq },
		{ "hardirq", hold_hardirq },
		{ "softirq", hold_softirq },
		{ "stretch", hold_stretch },
		{ "timers", hold_in_many_timers },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
