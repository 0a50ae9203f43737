/*
 * Loops that never sleep, and make no system call on the fd that they serve. Each runs until it is
 * killed. The first number is the type of fd: a Unix socket, a TCP socket, a pipe or an eventfd.
 */
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "loops.h"

#define READ_SIZE 16
#define READS_PER_REFILL 1000

static char bytes[READ_SIZE * READS_PER_REFILL];
static int ends[2];

static struct {
	int fd;
	struct io_uring_params parameters;
	char *queues;
	struct io_uring_sqe *request;
} ring;

static void *map_ring(off_t offset)
{
	void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, offset);

	require(memory != MAP_FAILED, "mmap");
	return memory;
}

/* With room for one request, whose index in the zeroed submission array is right already. */
static void open_ring(void)
{
	ring.fd = (int)syscall(SYS_io_uring_setup, 1, &ring.parameters);
	require(ring.fd >= 0, "io_uring_setup");
	ring.queues = map_ring(IORING_OFF_SQ_RING);
	ring.request = map_ring(IORING_OFF_SQES);
}

static void run_in_ring(uint8_t operation, int fd, uint32_t size)
{
	*ring.request =
		(struct io_uring_sqe){ operation, .fd = fd, .addr = (uintptr_t)bytes, .len = size };
	__atomic_add_fetch((uint32_t *)(ring.queues + ring.parameters.sq_off.tail), 1,
			   __ATOMIC_RELEASE);
	require(syscall(SYS_io_uring_enter, ring.fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1,
		"io_uring_enter");
	__atomic_add_fetch((uint32_t *)(ring.queues + ring.parameters.cq_off.head), 1,
			   __ATOMIC_RELEASE);
}

static void refill(void)
{
	require(write(ends[1], bytes, sizeof(bytes)) == sizeof(bytes), "write");
}

static int open_loop(long type)
{
	if (type == 1) {
		int listener = listen_on_loopback();

		ends[1] = connect_to(listener);
		require(poll(&(struct pollfd){ listener, POLLIN }, 1, -1) == 1, "poll");
		ends[0] = accept(listener, NULL, NULL);
	} else if (type == 3) {
		ends[0] = eventfd(1 << 30, EFD_SEMAPHORE | EFD_NONBLOCK);
	} else {
		require(!(type ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)), "pipe");
	}
	if (type != 3)
		refill();
	blame(ends[0]);
	return epoll_with(ends[0], EPOLLIN);
}

/* Healthy. With `uses_duplicate`, it calls read() on another fd for the same file. */
static void serve(long type, long uses_duplicate)
{
	int epoll = open_loop(type), duplicate = dup(ends[0]);

	open_ring();
	for (unsigned long turn = 0;; turn++) {
		if (type != 3 && turn % READS_PER_REFILL == 0)
			refill();
		epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, -1);
		if (uses_duplicate)
			require(read(duplicate, bytes, READ_SIZE) > 0, "read");
		else
			run_in_ring(IORING_OP_READ, ends[0], READ_SIZE);
	}
}

/* It uses its ring at every turn, but not for the fd that is ready. */
static void ignore(long type, long unused)
{
	int epoll = open_loop(type);

	(void)unused;
	open_ring();
	for (;;) {
		epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, -1);
		run_in_ring(IORING_OP_NOP, -1, 0);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "served", serve }, { "ignored", ignore }, { 0 } };

	return run_mode(modes, argc, argv);
}
