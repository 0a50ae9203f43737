/*
 * Event loops with stalls of a known cause. The first number is about how many ms a stall lasts.
 * Most stall once, and print the kernel's own account of that time, as JSON.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "loops.h"

#define MB (1L << 20)

static long length_ms;
static int loop, bell, ends[2];

static uint64_t cpu_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The second number of schedstat: the time on the run queue, throttled or not. */
static uint64_t run_delay_ns(void)
{
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);
	char text[128] = { 0 };

	require(read(fd, text, sizeof(text) - 1) > 0 && !close(fd), "schedstat");
	return strtoull(strchr(text, ' '), NULL, 10);
}

static void wait_in_loop(int timeout_ms)
{
	struct epoll_event events[4];
	eventfd_t count;

	if (!loop) {
		bell = eventfd(0, EFD_NONBLOCK);
		loop = epoll_with(bell, EPOLLIN);
	}
	if (epoll_wait(loop, events, 4, timeout_ms) > 0)
		eventfd_read(bell, &count);
}

static OWN_FRAME void stall_in(void (*handler)(void), bool has_work)
{
	uint64_t start, cpu, delay;

	wait_in_loop(50);
	start = clock_now_ns();
	cpu = cpu_time_ns();
	delay = run_delay_ns();
	if (has_work)
		eventfd_write(bell, 1);
	handler();
	dprintf(STDOUT_FILENO,
		"{\"ns\": %" PRIu64 ", \"cpu_ns\": %" PRIu64 ", \"run_delay_ns\": %" PRIu64 "}\n",
		clock_now_ns() - start, cpu_time_ns() - cpu, run_delay_ns() - delay);
	wait_in_loop(0);
	wait_in_loop(50);
}

static void use_cpu(long milliseconds)
{
	for (uint64_t end = cpu_time_ns() + (uint64_t)milliseconds * NS_PER_MS;
	     cpu_time_ns() < end;)
		for (volatile int i = 0; i < 20000; i++)
			continue;
}

static OWN_FRAME void compute(void)
{
	use_cpu(length_ms);
	NO_TAIL_CALL();
}

/* Runs in the kernel. */
static OWN_FRAME void read_zeros(void)
{
	static char buffer[1 << 18];
	int zeros = open("/dev/zero", O_RDONLY);

	for (uint64_t end = cpu_time_ns() + (uint64_t)length_ms * NS_PER_MS; cpu_time_ns() < end;)
		require(read(zeros, buffer, sizeof(buffer)) > 0, "/dev/zero");
	close(zeros);
}

static OWN_FRAME void nap(void)
{
	usleep((useconds_t)length_ms * 1000);
	NO_TAIL_CALL();
}

static OWN_FRAME void retry(void)
{
	for (int i = 0; i < 10; i++)
		usleep((useconds_t)length_ms * 100);
	NO_TAIL_CALL();
}

/* Named like the function in which SQLite waits for a lock. */
static OWN_FRAME void sqliteDefaultBusyCallback(void)
{
	retry();
	NO_TAIL_CALL();
}

/* Runs `work` in a child that has this name, and dies with us. */
static pid_t start_child(const char *name, void (*work)(void))
{
	pid_t child = fork();

	if (child)
		return child;
	prctl(PR_SET_NAME, name);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	work();
	_exit(0);
}

static void start_thread(const char *name, void *(*work)(void *))
{
	pthread_t thread;

	require(!pthread_create(&thread, NULL, work, NULL) && !pthread_setname_np(thread, name),
		"thread");
}

static void hog(void)
{
	use_cpu(60000);
}

static void *hog_in_thread(void *unused)
{
	hog();
	return unused;
}

/* The hogs run only during the stall, so that the waits around it are not delayed. */
static OWN_FRAME void compute_beside_hogs(void)
{
	pid_t hogs[3];

	for (size_t i = 0; i < 3; i++)
		hogs[i] = start_child("hog", hog);
	compute();
	for (size_t i = 0; i < 3; i++)
		kill(hogs[i], SIGKILL);
}

static void continue_parent(void)
{
	nap();
	kill(getppid(), SIGCONT);
}

static OWN_FRAME void stop_self(void)
{
	start_child("continuer", continue_parent);
	raise(SIGSTOP);
	NO_TAIL_CALL();
}

/* The sleep is the longest part. */
static OWN_FRAME void do_all(void)
{
	compute_beside_hogs();
	stop_self();
	length_ms *= 8;
	nap();
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *hold_lock(void *unused)
{
	pthread_mutex_lock(&lock);
	nap();
	pthread_mutex_unlock(&lock);
	return unused;
}

static OWN_FRAME void wait_for_futex(void)
{
	start_thread("holder", hold_lock);
	usleep(2000);
	pthread_mutex_lock(&lock);
	NO_TAIL_CALL();
}

static OWN_FRAME void wait_for_child(void)
{
	waitpid(start_child("holder", nap), NULL, 0);
	NO_TAIL_CALL();
}

/*
 * posix_spawn() waits in vfork until the child has opened its files, and so for the FIFO's writer.
 */
static void open_fifo_late(void)
{
	nap();
	open("fifo", O_WRONLY);
}

static OWN_FRAME void spawn_slowly(void)
{
	posix_spawn_file_actions_t actions;

	require(!mkfifo("fifo", 0600), "mkfifo");
	start_child("holder", open_fifo_late);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "fifo", O_RDONLY, 0);
	posix_spawnp(&(pid_t){ 0 }, "true", &actions, NULL, (char *[]){ "true", NULL }, NULL);
}

static void answer_late(void)
{
	nap();
	require(write(ends[1], "", 1) == 1, "write");
}

static void read_late_answer(void)
{
	start_child("holder", answer_late);
	require(read(ends[0], &(char){ 0 }, 1) == 1, "read");
}

static OWN_FRAME void wait_for_socket(void)
{
	int listener = listen_on_loopback();

	ends[0] = connect_to(listener);
	poll(&(struct pollfd){ listener, POLLIN }, 1, -1);
	ends[1] = accept(listener, NULL, NULL);
	read_late_answer();
	NO_TAIL_CALL();
}

static OWN_FRAME void wait_for_pipe(void)
{
	require(!pipe(ends), "pipe");
	read_late_answer();
	NO_TAIL_CALL();
}

static OWN_FRAME void wait_for_poll(void)
{
	poll(NULL, 0, (int)length_ms);
	NO_TAIL_CALL();
}

/* As Node's execSync() does: a loop that is made for one call. */
static OWN_FRAME void wait_for_epoll(void)
{
	int nested = epoll_create1(0);

	epoll_wait(nested, &(struct epoll_event){ 0 }, 1, (int)length_ms);
	close(nested);
	NO_TAIL_CALL();
}

static void ignore_signal(int number)
{
	(void)number;
}

static void interrupt_later(void)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore_signal }, NULL);
	ualarm((useconds_t)length_ms * 1000, 0);
}

static OWN_FRAME void wait_for_signal(void)
{
	interrupt_later();
	sigsuspend(&(sigset_t){ 0 });
	NO_TAIL_CALL();
}

static OWN_FRAME void wait_for_io_uring(void)
{
	long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });

	require(ring >= 0, "io_uring_setup");
	interrupt_later();
	syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	NO_TAIL_CALL();
}

static OWN_FRAME void wait_for_file_lock(void)
{
	int held = open(".", O_RDONLY);

	require(!flock(held, LOCK_EX), "flock");
	start_child("holder", nap);
	require(!close(held) && !flock(open(".", O_RDONLY), LOCK_EX), "flock");
}

static char *map_memory(long size, int flags)
{
	char *memory = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	require(memory != MAP_FAILED, "mmap");
	return memory;
}

static void *release_faults(void *unused)
{
	nap();
	close(ends[0]);
	return unused;
}

/* A fault on this page sleeps for the length of the stall. */
static char *map_slow_page(void)
{
	char *page = map_memory(MB, 0);
	struct uffdio_register range = { { (uintptr_t)page, MB }, UFFDIO_REGISTER_MODE_MISSING };

	ends[0] = (int)syscall(SYS_userfaultfd, 0);
	require(!ioctl(ends[0], UFFDIO_API, &(struct uffdio_api){ UFFD_API }) &&
			!ioctl(ends[0], UFFDIO_REGISTER, &range),
		"userfaultfd");
	start_thread("holder", release_faults);
	return page;
}

static OWN_FRAME void wait_for_page_fault(void)
{
	*(volatile char *)map_slow_page() = 1;
}

static OWN_FRAME void wait_for_kernel_fault(void)
{
	require(read(open("/dev/zero", O_RDONLY), map_slow_page(), 4096) > 0, "/dev/zero");
}

/* Holds the mmap lock for reading all the while. */
static void *populate(void *unused)
{
	map_memory(length_ms * MB, MAP_POPULATE);
	return unused;
}

static OWN_FRAME void wait_for_mmap_lock(void)
{
	start_thread("holder", populate);
	usleep(5000);
	map_memory(MB, 0);
	NO_TAIL_CALL();
}

/* For a cgroup whose memory.high is low. */
static OWN_FRAME void wait_for_memory_high(void)
{
	volatile char *memory = map_memory(1024 * MB, 0);

	for (uint64_t end = after_ms(length_ms); clock_now_ns() < end; memory += 4096)
		*memory = 1;
}

static void stall_once(const char *name, bool has_work)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} handlers[] = {
		{ "on_cpu", compute },
		{ "zeros", read_zeros },
		{ "run_queue", compute_beside_hogs },
		{ "stopped", stop_self },
		{ "mix", do_all },
		{ "timer", nap },
		{ "retry", retry },
		{ "sqlite", sqliteDefaultBusyCallback },
		{ "futex", wait_for_futex },
		{ "child", wait_for_child },
		{ "spawn", spawn_slowly },
		{ "socket", wait_for_socket },
		{ "pipe", wait_for_pipe },
		{ "poll", wait_for_poll },
		{ "epoll", wait_for_epoll },
		{ "signal", wait_for_signal },
		{ "io_uring", wait_for_io_uring },
		{ "file_lock", wait_for_file_lock },
		{ "page_fault", wait_for_page_fault },
		{ "kernel_fault", wait_for_kernel_fault },
		{ "mmap_lock", wait_for_mmap_lock },
		{ "memory_high", wait_for_memory_high },
	};

	for (size_t i = 0; i < sizeof(handlers) / sizeof(handlers[0]); i++) {
		if (!strcmp(name, handlers[i].name)) {
			stall_in(handlers[i].run, has_work);
			exit(0);
		}
	}
}

/* Five stalls on CPU, and one asleep that is twice as long. */
static void stall_in_two_ways(long milliseconds, long unused)
{
	(void)unused;
	for (int i = 0; i < 6; i++) {
		length_ms = i == 2 ? 2 * milliseconds : milliseconds;
		stall_in(i == 2 ? nap : compute, true);
	}
}

/* Any signal puts a signalfd on the ready list, also one that it is not for. */
static void stall_beside_signalfd(long milliseconds, long is_wanted)
{
	sigset_t signals;

	(void)milliseconds;
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	wait_in_loop(0);
	watch(loop, EPOLL_CTL_ADD, signalfd(-1, &signals, 0), EPOLLIN);
	sigaddset(&signals, SIGUSR2);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	wait_in_loop(10);
	kill(getpid(), is_wanted ? SIGUSR1 : SIGUSR2);
	nap();
	wait_in_loop(0);
}

static void repeat_nap(long gap_ms, long count, bool has_work)
{
	wait_in_loop(0);
	while (count--) {
		if (has_work)
			eventfd_write(bell, 1);
		nap();
		wait_in_loop(0);
		wait_in_loop((int)gap_ms);
	}
}

/* Twelve stalls, `gap_ms` apart, while an event waits. */
static void stall_often(long milliseconds, long gap_ms)
{
	(void)milliseconds;
	repeat_nap(gap_ms, 12, true);
}

/* A negative count means that no event waits. */
static void stall_repeatedly(long milliseconds, long count)
{
	repeat_nap(milliseconds, labs(count), count > 0);
}

/* Each wait returns two edge-triggered events, and the second waits for the first one's handler. */
static void stall_in_batches(long milliseconds, long count)
{
	int epoll = epoll_create1(0), bells[] = { eventfd(0, 0), eventfd(0, 0) };
	struct epoll_event events[4];

	(void)milliseconds;
	watch(epoll, EPOLL_CTL_ADD, bells[0], EPOLLIN | EPOLLET);
	watch(epoll, EPOLL_CTL_ADD, bells[1], EPOLLIN | EPOLLET);
	while (count--) {
		eventfd_write(bells[0], 1);
		eventfd_write(bells[1], 1);
		epoll_wait(epoll, events, 4, -1);
		nap();
		epoll_wait(epoll, events, 4, 20);
	}
}

/* The stall begins with the only event that there is. */
static void answer_slowly(long milliseconds, long unused)
{
	(void)milliseconds;
	(void)unused;
	wait_in_loop(0);
	eventfd_write(bell, 1);
	wait_in_loop(-1);
	nap();
	wait_in_loop(0);
}

/* Naps, and exits with so much memory mapped that freeing it takes long. */
static void exit_slowly(long milliseconds, long megabytes)
{
	char *memory = map_memory(megabytes * MB + 1, 0);

	madvise(memory, (size_t)(megabytes * MB), MADV_NOHUGEPAGE);
	for (long offset = 0; offset < megabytes * MB; offset += 4096)
		memory[offset] = 1;
	wait_in_loop(50);
	if (milliseconds)
		nap();
	_exit(0);
}

/* For a cgroup with a quota, which another thread uses up. Runs for `milliseconds`. */
static void share_quota(long milliseconds, long handler_ms)
{
	start_thread("batch", hog_in_thread);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;) {
		wait_in_loop(handler_ms ? 1 : 20);
		use_cpu(handler_ms);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "two-ways", stall_in_two_ways },
		{ "signalfd", stall_beside_signalfd },
		{ "batches", stall_in_batches },
		{ "often", stall_often },
		{ "repeatedly", stall_repeatedly },
		{ "answer", answer_slowly },
		{ "exit", exit_slowly },
		{ "quota", share_quota },
		{ 0 },
	};

	/* stalls HANDLER MS [1, for an event that waits meanwhile] */
	if (argc > 2) {
		length_ms = strtol(argv[2], NULL, 0);
		stall_once(argv[1], argc > 3 && *argv[3] == '1');
	}
	return run_mode(modes, argc, argv);
}
