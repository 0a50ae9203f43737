/* Loops that spin although they handle their fd. The first number is how many ms each runs. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "loops.h"

static struct epoll_event events[8];

/* The ICMP error for a datagram to a closed port stays queued, whatever recv() is called. */
static void ignore_error_queue(long milliseconds, long unused)
{
	struct sockaddr_in closed = { AF_INET, htons(9), { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0), epoll = epoll_with(fd, EPOLLIN);

	(void)unused;
	require(!setsockopt(fd, IPPROTO_IP, IP_RECVERR, &(int){ 1 }, sizeof(int)) &&
			sendto(fd, "", 1, 0, (void *)&closed, sizeof(closed)) == 1,
		"sendto");
	blame(fd);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		if (epoll_wait(epoll, events, 8, -1) > 0)
			recv(fd, &(char){ 0 }, 1, 0);
}

/* With `delay_us`, the deadline is that far ahead instead, which is only a fast timer. */
static void set_timer_to_the_past(long milliseconds, long delay_us)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, 0), epoll = epoll_with(fd, EPOLLIN);
	struct itimerspec deadline = { .it_value = { !delay_us, delay_us * 1000 } };
	uint64_t expiries;

	blame(fd);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		require(!timerfd_settime(fd, delay_us ? 0 : TFD_TIMER_ABSTIME, &deadline, NULL) &&
				epoll_wait(epoll, events, 8, -1) == 1 &&
				read(fd, &expiries, sizeof(expiries)) > 0,
			"timerfd");
}

/* As a Tokio task does: it never waits for the socket, and the runtime polls between its turns. */
static void read_past_the_end(long milliseconds, long reads_per_poll)
{
	int ends[2], epoll;

	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	epoll = epoll_with(ends[0], EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET);
	close(ends[1]);
	blame(ends[0]);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;) {
		epoll_wait(epoll, events, 8, 0);
		for (long i = 0; i < reads_per_poll; i++)
			require(!recv(ends[0], &(char){ 0 }, 1, 0), "recv");
	}
}

/* The waker is an eventfd, a pipe or a socket pair, by `kind`. */
static void wake_self(long milliseconds, long kind)
{
	uint64_t one = 1;
	int ends[2], epoll;

	if (!kind)
		ends[0] = ends[1] = eventfd(0, 0);
	else
		require(!(kind == 1 ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)),
			"pipe");
	epoll = epoll_with(ends[0], EPOLLIN);
	blame(ends[0]);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		require(write(ends[1], &one, sizeof(one)) > 0 &&
				epoll_wait(epoll, events, 8, -1) == 1 &&
				read(ends[0], &one, sizeof(one)) > 0,
			"wake-up");
}

/* Healthy: it wakes itself between the chunks of a file. */
static void read_in_chunks(long milliseconds, long unused)
{
	int bell = eventfd(0, 0), epoll = epoll_with(bell, EPOLLIN),
	    file = open("/dev/zero", O_RDONLY);
	char chunk[4096];

	(void)unused;
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		require(!eventfd_write(bell, 1) && epoll_wait(epoll, events, 8, -1) == 1 &&
				!eventfd_read(bell, &(eventfd_t){ 0 }) &&
				read(file, chunk, sizeof(chunk)) > 0,
			"read");
}

/* Healthy: every connection is read to its end once, under the same fd number. */
static void serve_short_connections(long milliseconds, long unused)
{
	int ends[2], epoll = epoll_create1(0);

	(void)unused;
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end; close(ends[0])) {
		require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && !close(ends[1]),
			"socketpair");
		watch(epoll, EPOLL_CTL_ADD, ends[0], EPOLLIN);
		require(epoll_wait(epoll, events, 8, -1) == 1 && !read(ends[0], &(char){ 0 }, 1),
			"read");
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "error_queue", ignore_error_queue },
		{ "expired_timer", set_timer_to_the_past },
		{ "end_of_file", read_past_the_end },
		{ "self_wakeup", wake_self },
		{ "chunks", read_in_chunks },
		{ "short-connections", serve_short_connections },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
