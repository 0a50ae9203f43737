/* Starts processes in every way. Each calls work() a known number of times, the first at once. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

/* Its first instruction is one that the kernel emulates, so a probe goes there. */
void work(void);
#ifdef __x86_64__
#define WORK "push %rbp; pop %rbp; ret"
#define IS_BREAKPOINT(code) (*(const volatile uint8_t *)(code) == 0xcc)
#else
#define WORK "b 1f; 1: ret"
#define IS_BREAKPOINT(code) (*(const volatile uint32_t *)(code) == 0xd42000a0)
#endif
__asm__(".text\n.globl work\n.type work, %function\nwork: " WORK "\n.size work, . - work");

static char *const WORKER[] = { "family", "work", "1", NULL };

static void work_often(long calls, long unused)
{
	(void)unused;
	while (calls--)
		work();
}

static void reap(pid_t child)
{
	int status;

	require(child > 0 && waitpid(child, &status, 0) == child && !status, "child");
}

/* Two calls: by a child, and by its child. */
static void *fork_twice(void *unused)
{
	pid_t child = fork();

	if (child) {
		reap(child);
		return unused;
	}
	work();
	child = fork();
	if (child)
		reap(child);
	else
		work();
	_exit(0);
}

/* Two calls: before the exec, in its parent's memory, and after it. */
static void vfork_and_exec(void)
{
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	pid_t child = vfork();

	if (!child) {
		work();
		execv("/proc/self/exe", WORKER);
		_exit(1);
	}
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	reap(child);
}

/* Eight calls a round, in six new processes and this one. */
static void start_all_kinds(long rounds, long unused)
{
	pthread_t thread;
	pid_t child;

	(void)unused;
	while (rounds--) {
		work();
		fork_twice(NULL);
		pthread_create(&thread, NULL, fork_twice, NULL);
		pthread_join(thread, NULL);
		vfork_and_exec();
		require(!posix_spawn(&child, "/proc/self/exe", NULL, NULL, WORKER, environ),
			"spawn");
		reap(child);
	}
}

static OWN_FRAME void serve_request(void)
{
	work();
	NO_TAIL_CALL();
}

/* A server that forks for each request, with one child alive at a time. */
static void serve_in_children(long requests, long unused)
{
	(void)unused;
	while (requests--) {
		pid_t child = fork();

		if (!child) {
			serve_request();
			_exit(0);
		}
		reap(child);
	}
}

static void *exec_worker(void *unused)
{
	execv("/proc/self/exe", WORKER);
	return unused;
}

/* Two calls: the second after another thread has called exec. */
static void exec_from_thread(long first, long second)
{
	pthread_t thread;

	(void)first, (void)second;
	work();
	pthread_create(&thread, NULL, exec_worker, NULL);
	pause();
}

static void *exec_stopped_worker(void *unused)
{
	execv("/proc/self/exe", (char *const[]){ "family", "stop-and-work", "1", NULL });
	return unused;
}

static void stop_and_work(long calls, long execs)
{
	pthread_t thread;

	raise(SIGSTOP);
	work_often(calls, 0);
	if (execs && !pthread_create(&thread, NULL, exec_stopped_worker, NULL))
		pause();
}

static void *work_alone(void *calls)
{
	raise(SIGSTOP);
	work_often((long)calls, 0);
	return NULL;
}

static void *outlive_main_thread(void *calls)
{
	char state = 0;
	FILE *stat;

	while (state != 'Z' && (stat = fopen("/proc/self/stat", "re"))) {
		require(fscanf(stat, "%*d %*s %c", &state) == 1, "stat");
		fclose(stat);
	}
	return work_alone(calls);
}

/* Stops before its main thread exits and after, and then makes its calls. */
static void lose_main_thread(long calls, long unused)
{
	pthread_t thread;

	(void)unused;
	raise(SIGSTOP);
	pthread_create(&thread, NULL, outlive_main_thread, (void *)calls);
	pthread_exit(NULL);
}

/*
 * Takes commands from the FIFO `orders`, and answers each with a line on whether it has a
 * breakpoint: "work", "fork" to go on as a child, "name NAME", and anything else just to look.
 */
static void obey(long first, long second)
{
	FILE *orders = fopen("orders", "r+e");
	char line[64];

	(void)first, (void)second;
	require(orders != NULL, "orders");
	while (fgets(line, sizeof(line), orders) && strcmp(line, "end\n") != 0) {
		line[strcspn(line, "\n")] = '\0';
		if (!strcmp(line, "work"))
			work();
		else if (!strncmp(line, "name ", 5))
			prctl(PR_SET_NAME, line + 5);
		else if (!strcmp(line, "fork") && fork())
			exit(wait(NULL) < 0);
		dprintf(STDOUT_FILENO, "%s\n", IS_BREAKPOINT(work) ? "patched" : "clean");
	}
}

static void look(long first, long second)
{
	(void)first, (void)second;
	puts(IS_BREAKPOINT(work) ? "patched" : "clean");
}

static volatile sig_atomic_t signals_seen;

static void take_signal(int number)
{
	(void)number;
	signals_seen++;
}

static void expect_status(pid_t child, int options, int wanted)
{
	int status;

	require(waitpid(child, &status, options) == child && status == wanted, "status");
}

/* Checks what a tracer could change: the delivery of signals, job control, and how a child ends. */
static void use_signals(long rounds, long unused)
{
	pid_t child = fork();

	(void)unused;
	if (!child) {
		work();
		raise(SIGSTOP);
		pause();
	}
	expect_status(child, WUNTRACED, W_STOPCODE(SIGSTOP));
	kill(child, SIGCONT);
	expect_status(child, WCONTINUED, 0xffff);
	kill(child, SIGTERM);
	expect_status(child, 0, SIGTERM);
	signal(SIGTRAP, take_signal);
	signal(SIGRTMIN, take_signal);
	for (long i = 0; i < rounds; i++)
		require(!raise(SIGTRAP) && !raise(SIGRTMIN), "raise");
	require(signals_seen == 2 * rounds, "signals");
}

/* Waits in calls that the kernel never restarts, while signals come that it ignores. */
static void ignore_signals(long first, long second)
{
	const struct itimerval often = { { 0, 30000 }, { 0, 30000 } };
	struct epoll_event event = { EPOLLIN };
	int ends[2], poller = epoll_create1(0);
	char byte;

	(void)first, (void)second;
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 60 },
		   sizeof(struct timeval));
	epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
	signal(SIGALRM, SIG_IGN);
	setitimer(ITIMER_REAL, &often, NULL);
	work();
	require(epoll_wait(poller, &event, 1, 200) == 0, "a wait with a timeout");
	for (int i = 0; i < 2; i++) {
		if (!fork())
			_exit(usleep(100000) || write(ends[1], "", 1) < 0);
		require(i || epoll_wait(poller, &event, 1, -1) == 1, "a wait with none");
		require(read(ends[0], &byte, 1) == 1, "a read");
	}
	signal(SIGALRM, take_signal);
	setitimer(ITIMER_REAL, &often, NULL);
	require(epoll_wait(poller, &event, 1, -1) < 0 && errno == EINTR, "a wait with a handler");
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "work", work_often },
					     { "start", start_all_kinds },
					     { "serve", serve_in_children },
					     { "exec-from-thread", exec_from_thread },
					     { "stop-and-work", stop_and_work },
					     { "lose-main-thread", lose_main_thread },
					     { "obey", obey },
					     { "look", look },
					     { "signals", use_signals },
					     { "ignore", ignore_signals },
					     { 0 } };

	return run_mode(modes, argc, argv);
}
