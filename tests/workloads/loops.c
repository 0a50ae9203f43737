/* Event loops with one known fault each, or none. The first number is how many ms each runs. */
#include "loops.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/time.h>

static struct epoll_event events[8];

static void ignore_events(int epoll, long milliseconds)
{
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		epoll_wait(epoll, events, 8, -1);
}

static void ignore_hangup(long milliseconds, long unused)
{
	int listener = listen_on_loopback(), client = connect_to(listener);
	int served;

	(void)unused;
	/* connect() can return before the listener's side has the connection. */
	require(poll(&(struct pollfd){ listener, POLLIN }, 1, -1) == 1, "poll");
	served = accept(listener, NULL, NULL);
	setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
	close(client);
	blame(served);
	ignore_events(epoll_with(served, EPOLLIN), milliseconds);
}

/* Leaves EPOLLOUT registered on `count` writable sockets, or on one if `count` is 0. */
static void leave_epollout_on(long milliseconds, long count)
{
	int epoll = epoll_create1(0), ends[2];
	bool is_alone = count <= 1;

	do {
		require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
		watch(epoll, EPOLL_CTL_ADD, ends[0], EPOLLIN | EPOLLOUT);
	} while (--count > 0);
	if (is_alone)
		blame(ends[0]);
	ignore_events(epoll, milliseconds);
}

static void accept_at_limit(long milliseconds, long unused)
{
	int listener = listen_on_loopback(), epoll = epoll_with(listener, EPOLLIN);
	rlim_t limit = (rlim_t)connect_to(listener) + 1;

	(void)unused;
	blame(listener);
	require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit, limit }), "setrlimit");
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		require(epoll_wait(epoll, events, 8, -1) == 1 && accept(listener, NULL, NULL) < 0,
			"accept");
}

static void rearm_unread(long milliseconds, long unused)
{
	int fd = eventfd(1, 0), epoll = epoll_with(fd, EPOLLIN | EPOLLONESHOT);

	(void)unused;
	blame(fd);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;) {
		epoll_wait(epoll, events, 8, -1);
		watch(epoll, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLONESHOT);
	}
}

/* It waits for bytes and tries to read them at every turn, but has asked for EPOLLOUT too. */
static void rearm_and_read(long milliseconds, long unused)
{
	const uint32_t mask = EPOLLIN | EPOLLOUT | EPOLLET;
	int ends[2], epoll;

	(void)unused;
	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), "socketpair");
	epoll = epoll_with(ends[0], mask);
	blame(ends[0]);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;) {
		epoll_wait(epoll, events, 8, -1);
		require(read(ends[0], &(char){ 0 }, 1) < 0, "read");
		watch(epoll, EPOLL_CTL_MOD, ends[0], mask);
	}
}

/* An eventfd cannot be read into fewer than 8 bytes. */
static void fail_to_read(long milliseconds, long unused)
{
	int fd = eventfd(1, 0), epoll = epoll_with(fd, EPOLLIN);

	(void)unused;
	blame(fd);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		require(epoll_wait(epoll, events, 8, -1) == 1 && read(fd, &(int){ 0 }, 4) < 0,
			"read");
}

static void never_accept(long milliseconds, long unused)
{
	int listener = listen_on_loopback();

	(void)unused;
	connect_to(listener);
	blame(listener);
	ignore_events(epoll_with(listener, EPOLLIN), milliseconds);
}

static void never_read(long milliseconds, long unused)
{
	int ends[2];

	(void)unused;
	require(!pipe(ends) && write(ends[1], "", 1) == 1, "pipe");
	blame(ends[0]);
	ignore_events(epoll_with(ends[0], EPOLLIN), milliseconds);
}

/* With `reuses`, the old number goes to another file. */
static void close_with_duplicate(long milliseconds, long reuses)
{
	int ends[2], epoll;

	require(!pipe(ends) && write(ends[1], "", 1) == 1, "pipe");
	epoll = epoll_with(ends[0], EPOLLIN);
	require(dup(ends[0]) >= 0 && !close(ends[0]), "dup");
	require(!reuses || eventfd(0, 0) == ends[0], "eventfd");
	blame(ends[0]);
	ignore_events(epoll, milliseconds);
}

/* Healthy: it never sleeps, and `count` descriptors keep coming back, but each is served. */
static void serve_flat_out(long milliseconds, long count)
{
	int epoll = epoll_create1(0);
	eventfd_t value;

	while (count--)
		watch(epoll, EPOLL_CTL_ADD, eventfd(1, 0), EPOLLIN);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		for (int i = epoll_wait(epoll, events, 8, -1); i-- > 0;)
			require(!eventfd_read(*(int *)events[i].data.ptr, &value) &&
					!eventfd_write(*(int *)events[i].data.ptr, 1),
				"eventfd");
}

/* After each run of `polls` empty ones, a wait of 20 ms. */
static void poll_in_runs(long milliseconds, long polls)
{
	int epoll = epoll_create1(0);

	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;) {
		for (long i = 0; i < polls; i++)
			epoll_wait(epoll, events, 8, 0);
		epoll_wait(epoll, events, 8, 20);
	}
}

/* A timer every 2 ms, whose last fraction of a millisecond is rounded down. */
static void round_timeout_down(long milliseconds, long unused)
{
	int epoll = epoll_create1(0);

	(void)unused;
	for (uint64_t end = after_ms(milliseconds), due, now; clock_now_ns() < end;)
		for (due = after_ms(2); (now = clock_now_ns()) < due;)
			epoll_wait(epoll, events, 8, (int)((due - now) / NS_PER_MS));
}

static void tick(long milliseconds, long timeout_ms)
{
	int epoll = epoll_create1(0);

	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		epoll_wait(epoll, events, 8, (int)timeout_ms);
}

static void ignore_signal(int number)
{
	(void)number;
}

static void get_interrupted(long milliseconds, long period_ms)
{
	struct timeval period = { 0, period_ms * 1000 };

	signal(SIGALRM, ignore_signal);
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
	ignore_events(epoll_create1(0), milliseconds);
}

static OWN_FRAME void compute_checksum(long milliseconds)
{
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		for (volatile int i = 0; i < 20000; i++)
			continue;
}

static OWN_FRAME void query_database(long milliseconds)
{
	usleep((useconds_t)milliseconds * 1000);
	NO_TAIL_CALL();
}

/* One stall, between waits of 150 ms. */
static OWN_FRAME void stall(long milliseconds, long is_on_cpu)
{
	int epoll = epoll_create1(0);

	epoll_wait(epoll, events, 8, 150);
	(is_on_cpu ? compute_checksum : query_database)(milliseconds);
	epoll_wait(epoll, events, 8, 150);
}

/* Waits until SIGUSR1, and then stalls. */
static OWN_FRAME void stall_when_told(long milliseconds, long unused)
{
	int epoll = epoll_with(listen_on_loopback(), EPOLLIN);

	(void)unused;
	signal(SIGUSR1, ignore_signal);
	epoll_wait(epoll, events, 8, -1);
	query_database(milliseconds);
	epoll_wait(epoll, events, 8, -1);
}

/* Healthy ways to leave a loop alone: in poll() on it, in another loop, and by closing it. */
static void leave_loops(long milliseconds, long unused)
{
	int nested = epoll_create1(0), other = epoll_create1(0);

	(void)unused;
	epoll_wait(nested, events, 8, 0);
	poll(&(struct pollfd){ nested, POLLIN }, 1, (int)milliseconds);
	epoll_wait(nested, events, 8, 0);
	epoll_wait(other, events, 8, (int)milliseconds);
	close(other);
	query_database(milliseconds);
}

static void poll_then_stall(long milliseconds, long timeout_ms)
{
	int epoll = epoll_create1(0);

	epoll_wait(epoll, events, 8, 0);
	poll(&(struct pollfd){ epoll, POLLIN }, 1, 200);
	epoll_wait(epoll, events, 8, (int)timeout_ms);
	query_database(milliseconds);
	epoll_wait(epoll, events, 8, (int)timeout_ms);
}

static void stall_between_polls(long milliseconds, long unused)
{
	struct pollfd polled = { epoll_create1(0), POLLIN };

	(void)unused;
	for (int i = 0; i < 3; i++) {
		poll(&polled, 1, 200);
		epoll_wait(polled.fd, events, 8, 0);
		if (i == 1)
			query_database(milliseconds);
	}
}

/* Healthy: the application's poll() has the loop, and most of the time goes to its other work. */
static void drive_by_poll(long milliseconds, long unused)
{
	int epoll = epoll_create1(0);
	struct pollfd polled = { epoll, POLLIN };

	(void)unused;
	epoll_wait(epoll, events, 8, 0);
	poll(&polled, 1, 200);
	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;) {
		epoll_wait(epoll, events, 8, 0);
		for (int i = 0; i < 15; i++) {
			poll(&polled, 1, 1);
			query_database(9);
		}
	}
}

static void only_poll(long milliseconds, long unused)
{
	(void)unused;
	poll(NULL, 0, (int)milliseconds);
}

/* Each of `count` loops stalls once. */
static void stall_in_many(long milliseconds, long count)
{
	allow_many_files();
	while (count--) {
		int epoll = epoll_create1(0);

		epoll_wait(epoll, events, 8, 0);
		query_database(milliseconds);
		epoll_wait(epoll, events, 8, 0);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "hangup", ignore_hangup },
		{ "writable", leave_epollout_on },
		{ "fd_limit", accept_at_limit },
		{ "rearmed", rearm_unread },
		{ "rearm-and-read", rearm_and_read },
		{ "failing-read", fail_to_read },
		{ "unaccepted", never_accept },
		{ "unread", never_read },
		{ "stale", close_with_duplicate },
		{ "flat-out", serve_flat_out },
		{ "polls", poll_in_runs },
		{ "rounded", round_timeout_down },
		{ "tick", tick },
		{ "signals", get_interrupted },
		{ "stall", stall },
		{ "stall-when-told", stall_when_told },
		{ "leave", leave_loops },
		{ "poll-then-stall", poll_then_stall },
		{ "stall-between-polls", stall_between_polls },
		{ "driven-by-poll", drive_by_poll },
		{ "only-poll", only_poll },
		{ "many-stalls", stall_in_many },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
