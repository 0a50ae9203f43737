/* Loops that sleep while bytes or connections wait. The first number is how many ms each runs. */
#include <errno.h>
#include <poll.h>

#include "loops.h"

static char bytes[30000];

static void sleep_in(int epoll, long milliseconds, int timeout_ms)
{
	struct epoll_event events[8];

	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;)
		epoll_wait(epoll, events, 8, timeout_ms);
}

static int listen_on(bool is_unix)
{
	int listener =
		is_unix ? socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0) : listen_on_loopback();

	/* With no path, the kernel picks an abstract name. */
	require(!is_unix || (!bind(listener, &(struct sockaddr){ AF_UNIX }, sizeof(sa_family_t)) &&
			     !listen(listener, 128)),
		"listen");
	return listener;
}

/* Returns the accepted end. */
static int connect_pair(int listener, int *client)
{
	*client = connect_to(listener);
	require(poll(&(struct pollfd){ listener, POLLIN }, 1, -1) == 1, "poll");
	return accept4(listener, NULL, NULL, SOCK_NONBLOCK);
}

static void fill(int fd)
{
	for (int tries = 0; tries < 3; tries++) {
		while (send(fd, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
			continue;
		usleep(20000);
	}
}

/* Returns an edge-triggered loop that has read 4,096 of a request's bytes. */
static int read_short(int served)
{
	int epoll = epoll_with(served, EPOLLIN | EPOLLET);

	require(epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, -1) == 1 &&
			read(served, bytes, 4096) == 4096,
		"read");
	return epoll;
}

static int send_request(int listener)
{
	int client, served = connect_pair(listener, &client);

	require(write(client, bytes, sizeof(bytes)) == sizeof(bytes), "write");
	usleep(20000);
	return served;
}

static void strand(long milliseconds, long is_unix)
{
	int served = send_request(listen_on(is_unix));

	blame(served);
	sleep_in(read_short(served), milliseconds, 100);
}

static void open_pair(int *ends)
{
	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), "socketpair");
}

/* Both ends are in the loop. With `is_waker`, the pair only wakes it, and is never read. */
static void strand_in_pair(long milliseconds, long is_waker)
{
	int ends[2], epoll;

	open_pair(ends);
	require(write(ends[1], bytes, is_waker ? 1 : sizeof(bytes)) > 0, "write");
	blame(ends[0]);
	epoll = is_waker ? epoll_with(ends[0], EPOLLIN | EPOLLET) : read_short(ends[0]);
	watch(epoll, EPOLL_CTL_ADD, ends[1], EPOLLIN | EPOLLET);
	sleep_in(epoll, milliseconds, 100);
}

enum ending {
	OWN_TIMER,
	MORE_BYTES,
	PEER_CLOSES,
	OWN_CLOSE
};

/* Leaves a pipelined request unread, and exits as soon as the pause has ended. */
static void pause_until(long milliseconds, bool is_unix, enum ending ending)
{
	int client, served = connect_pair(listen_on(is_unix), &client);
	int epoll = epoll_with(served, EPOLLIN | EPOLLET);

	blame(served);
	require(write(client, bytes, 100) == 100, "write");
	sleep_in(epoll, milliseconds, 100);
	require(recv(served, bytes, 1, MSG_PEEK) == 1, "recv");
	if (ending == MORE_BYTES || ending == PEER_CLOSES)
		require((ending == MORE_BYTES ? write(client, bytes, 1) : close(client)) >= 0 &&
				epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, -1) == 1,
			"epoll_wait");
	require(ending == OWN_CLOSE || read(served, bytes, sizeof(bytes)) >= 100, "read");
	close(served);
}

static void pause_on_tcp(long milliseconds, long ending)
{
	pause_until(milliseconds, false, (enum ending)ending);
}

static void pause_on_unix(long milliseconds, long ending)
{
	pause_until(milliseconds, true, (enum ending)ending);
}

/* Healthy: it has stopped reading until the sender had to stop too. */
static void push_back(long milliseconds, long is_unix)
{
	int client, served = connect_pair(listen_on(is_unix), &client);

	fill(client);
	sleep_in(read_short(served), milliseconds, 100);
}

/* Healthy: a proxy does not read what it could not pass on. */
static void wait_for_upstream(long milliseconds, long unused)
{
	int listener = listen_on_loopback(), client, upstream = connect_pair(listener, &client),
	    epoll;

	(void)unused;
	fill(upstream);
	epoll = read_short(send_request(listener));
	watch(epoll, EPOLL_CTL_ADD, upstream, EPOLLIN | EPOLLOUT | EPOLLET);
	sleep_in(epoll, milliseconds, 100);
}

static int queue_three(bool is_unix)
{
	int listener = listen_on(is_unix);

	for (int i = 0; i < 3; i++)
		connect_to(listener);
	blame(listener);
	return listener;
}

static void drop_listener(long milliseconds, long is_unix)
{
	queue_three(is_unix);
	sleep_in(epoll_create1(0), milliseconds, 100);
}

/* As memcached does: it stops waiting for the listener, and looks again every 10 ms. */
static void pause_at_limit(long milliseconds, long unused)
{
	int listener = queue_three(false), epoll = epoll_create1(0);
	rlim_t limit = (rlim_t)epoll + 1;

	(void)unused;
	require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit, limit }) &&
			accept(listener, NULL, NULL) < 0 && errno == EMFILE,
		"setrlimit");
	sleep_in(epoll, milliseconds, 10);
}

static void accept_one_per_edge(long milliseconds, long unused)
{
	int listener = queue_three(false), epoll = epoll_with(listener, EPOLLIN | EPOLLET);

	(void)unused;
	require(epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, -1) == 1 &&
			accept(listener, NULL, NULL) >= 0,
		"accept");
	sleep_in(epoll, milliseconds, 100);
}

/* Healthy: a connection is always waiting, but never the same one for long. */
static void accept_slowly(long milliseconds, long is_unix)
{
	int listener = listen_on(is_unix), epoll = epoll_create1(0);

	for (uint64_t end = after_ms(milliseconds); clock_now_ns() < end;) {
		int client = connect_to(listener);

		sleep_in(epoll, 125, 125);
		close(accept(listener, NULL, NULL));
		close(client);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "stranded", strand },
		{ "back-pressure", push_back },
		{ "proxy", wait_for_upstream },
		{ "unregistered", drop_listener },
		{ "fd_limit", pause_at_limit },
		{ "edge_triggered", accept_one_per_edge },
		{ "pair", strand_in_pair },
		{ "tcp-pause", pause_on_tcp },
		{ "unix-pause", pause_on_unix },
		{ "slowly", accept_slowly },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
