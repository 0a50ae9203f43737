/* Makes epoll waits with known results, and checks each result itself. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define MAX_THREADS 64

static struct epoll_event events[8];

static void expect_error(long result, int errnum)
{
	require(result == -1 && errno == errnum, "a wait had another result");
}

/* Only the descriptor is wrong: with a second mistake, kernels differ in which they report. */
static OWN_FRAME void fail_waits(long count, long unused)
{
	(void)unused;
	for (int i = 0; i < count; i++)
		expect_error(epoll_wait(-(i + 1), events, 1, 0), EBADF);
}

static void fail_pwaits(long count, long unused)
{
	(void)unused;
	for (int i = 0; i < count; i++)
		expect_error(epoll_pwait(-(i + 1), events, 1, 0, NULL), EBADF);
}

static void ignore_signal(int number)
{
	(void)number;
}

static void wait_for_signal(int epoll)
{
	/* It repeats, in case the first one comes before the wait. */
	struct itimerval soon = { { 0, 20000 }, { 0, 20000 } }, off = { 0 };

	signal(SIGALRM, ignore_signal);
	setitimer(ITIMER_REAL, &soon, NULL);
	expect_error(syscall(SYS_epoll_pwait, epoll, events, 8, -1, NULL, 0), EINTR);
	setitimer(ITIMER_REAL, &off, NULL);
}

/*
 * 19 calls, 8 of them epoll_pwait2: 5 empty polls, 3 timeouts, 4 that return 2 events each,
 * 4 EINVAL and 1 each of EBADF, EFAULT and EINTR. The EINVAL and EFAULT ones never reach
 * do_epoll_wait().
 */
static void mix_results(long first, long second)
{
	struct timespec zero = { 0 }, brief = { 0, 1000000 }, invalid = { 0, -1 };
	struct epoll_event readable = { .events = EPOLLIN };
	int epoll = epoll_create1(0);
	sigset_t mask;

	(void)first, (void)second;
	sigemptyset(&mask);
	for (int i = 0; i < 3; i++)
		require(!syscall(SYS_epoll_pwait, epoll, events, 8, 0, NULL, 0), "poll");
	for (int i = 0; i < 2; i++) {
		require(!syscall(SYS_epoll_pwait2, epoll, events, 8, &zero, NULL, 0), "poll2");
		require(!syscall(SYS_epoll_pwait2, epoll, events, 8, &brief, NULL, 0), "timeout2");
		expect_error(syscall(SYS_epoll_pwait2, epoll, events, 8, &invalid, NULL, 0),
			     EINVAL);
		expect_error(syscall(SYS_epoll_pwait, epoll, events, 8, 0, &mask, 3), EINVAL);
	}
	require(!syscall(SYS_epoll_pwait, epoll, events, 8, 1, NULL, 0), "timeout");
	expect_error(syscall(SYS_epoll_pwait2, epoll, events, 8, 1, NULL, 0), EFAULT);
	expect_error(syscall(SYS_epoll_pwait2, 999, events, 8, &zero, NULL, 0), EBADF);
	wait_for_signal(epoll);
	for (int i = 0; i < 2; i++)
		require(!epoll_ctl(epoll, EPOLL_CTL_ADD, eventfd(1, 0), &readable), "epoll_ctl");
	for (int i = 0; i < 4; i++)
		require(syscall(SYS_epoll_pwait, epoll, events, 8, -1, NULL, 0) == 2, "events");
}

#ifdef __x86_64__
static long syscall32(long number, long a, long b, long c, long d)
{
	long result;

	__asm__ volatile("int $0x80"
			 : "=a"(result)
			 : "a"(number), "b"(a), "c"(b), "d"(c), "S"(d), "D"(0)
			 : "memory", "r8", "r9", "r10", "r11");
	return (int)result;
}

/* 1 failing epoll_wait, 2 epoll_pwait that time out and 3 empty epoll_pwait2, all 32-bit. */
static void use_32bit_abi(long first, long second)
{
	long low = (long)mmap(NULL, 4096, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	int epoll = epoll_create1(0);

	(void)first, (void)second;
	require(syscall32(256, epoll, low, 0, 0) == -EINVAL, "epoll_wait");
	for (int i = 0; i < 2; i++)
		require(!syscall32(319, epoll, low, 1, 1), "epoll_pwait");
	for (int i = 0; i < 3; i++)
		require(!syscall32(441, epoll, low, 1, low + 64), "epoll_pwait2");
	/* The same numbers in the other ABI are other calls. */
	syscall32(232, 0, 0, 0, 0);
	syscall32(281, -1, 0, 0, 0);
	syscall(256, -1, 0, 0, 0);
	syscall(319, 0, 0);
}
#endif

static void get_denied(long count, long unused)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_epoll_pwait, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { 4, rules };

	(void)unused;
	require(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "seccomp");
	while (count--)
		expect_error(epoll_pwait(0, events, 1, 0, NULL), EPERM);
}

/* A seccomp filter fails each call with its maxevents as the errno: `count` errnos per loop. */
static void fail_in_every_way(long loops, long count)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_epoll_pwait, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	const int first_errno = 600;

	require(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 6, rules }),
		"seccomp");
	for (int loop = 0; loop < loops; loop++)
		for (int errnum = first_errno; errnum < first_errno + count; errnum++)
			expect_error(syscall(SYS_epoll_pwait, loop, events, errnum, 0, NULL, 0),
				     errnum);
}

static void *unmap_soon(void *page)
{
	clock_sleep(100 * NS_PER_MS);
	munmap(page, 1);
	return NULL;
}

/* One wait, whose timespec is gone by the time that it returns. */
static void lose_timespec(long first, long second)
{
	struct timespec *timeout =
		mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t thread;

	(void)first, (void)second;
	timeout->tv_nsec = 200 * NS_PER_MS;
	require(!pthread_create(&thread, NULL, unmap_soon, timeout), "thread");
	require(!syscall(SYS_epoll_pwait2, epoll_create1(0), events, 1, timeout, NULL, 0), "wait");
}

/* Before each wait that finds nothing, it sleeps in a read that returns 8. The lengths vary. */
static void wait_for_nothing(long count, long timeout_ms)
{
	int epoll = epoll_create1(0), timer = timerfd_create(CLOCK_MONOTONIC, 0);
	uint64_t expirations;

	for (long i = 0; i < count; i++) {
		timerfd_settime(timer, 0,
				&(struct itimerspec){ .it_value.tv_nsec = 50000 + i * 37 % 9973 },
				NULL);
		require(read(timer, &expirations, sizeof(expirations)) == sizeof(expirations),
			"read");
		require(!epoll_wait(epoll, events, 8, (int)timeout_ms), "wait");
	}
}

/* Renames the task `count` times; or forever, if `pause_us` is 0. */
static void rename_often(long count, long pause_us)
{
	fail_waits(1, 0);
	while (count-- || !pause_us) {
		if (pause_us)
			usleep((useconds_t)(pause_us + count % 17));
		prctl(PR_SET_NAME, count || !pause_us ? "renaming" : "renamed");
	}
}

static void *fail_waits_in_thread(void *count)
{
	fail_waits(*(long *)count, 0);
	return NULL;
}

static void fail_in_threads(long threads, long count)
{
	pthread_t ids[MAX_THREADS];

	require(threads <= MAX_THREADS, "too many threads");
	for (long i = 0; i < threads; i++)
		require(!pthread_create(&ids[i], NULL, fail_waits_in_thread, &count), "thread");
	for (long i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
}

static void fail_in_brief_threads(long threads, long count)
{
	for (; threads > 0; threads -= 8)
		fail_in_threads(threads < 8 ? threads : 8, count);
}

static void fail_in_children(long children, long count)
{
	while (children--) {
		pid_t child = fork();

		require(child >= 0, "fork");
		if (!child) {
			fail_waits(count, 0);
			_exit(0);
		}
		waitpid(child, NULL, 0);
	}
}

static void fail_in_paced_children(long children, long unused)
{
	(void)unused;
	while (children--) {
		usleep((useconds_t)(300 + children * 7 % 200));
		fail_in_children(1, 1);
	}
}

static void use_many_loops(long count, long unused)
{
	(void)unused;
	for (int i = 0; i < count; i++)
		expect_error(epoll_wait(1000 + i, events, 1, 0), EBADF);
}

/* Stops itself, so that a test can aim a tool at it first. */
static void fail_when_continued(long count, long count_in_thread)
{
	raise(SIGSTOP);
	fail_waits(count, 0);
	if (count_in_thread)
		fail_in_threads(1, count_in_thread);
}

/* One wait, until SIGUSR1; then `count` failing ones, and a sleep outside epoll. */
static void block(long count, long unused)
{
	(void)unused;
	signal(SIGUSR1, ignore_signal);
	expect_error(epoll_wait(epoll_create1(0), events, 1, -1), EINTR);
	fail_waits(count, 0);
	pause();
}

static void fail_under_hostile_name(long count, long unused)
{
	fail_waits(count, unused);
	prctl(PR_SET_NAME, "a\033[2J\"\n\xff<b>");
	fail_waits(count, unused);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "fail", fail_waits },
		{ "fail-pwait", fail_pwaits },
		{ "mix", mix_results },
#ifdef __x86_64__
		{ "32bit", use_32bit_abi },
#endif
		{ "denied", get_denied },
		{ "every-errno", fail_in_every_way },
		{ "lost-timespec", lose_timespec },
		{ "nothing", wait_for_nothing },
		{ "renames", rename_often },
		{ "threads", fail_in_threads },
		{ "brief-threads", fail_in_brief_threads },
		{ "many-loops", use_many_loops },
		{ "children", fail_in_children },
		{ "paced-children", fail_in_paced_children },
		{ "stopped", fail_when_continued },
		{ "block", block },
		{ "hostile-name", fail_under_hostile_name },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
