/*
 * A forked process that waits as PostgreSQL's do, and works between its waits: once for 150 ms, and
 * then twelve times for 15 ms, while a signal is pending.
 */
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "loops.h"

static void work(int epoll, int events_asked)
{
	struct epoll_event events[8];

	for (int i = 0; i <= 12; i++) {
		epoll_wait(epoll, events, events_asked, 10);
		usleep(i ? 15000 : 150000);
	}
	epoll_wait(epoll, events, events_asked, 10);
}

static void run_child(long connections, bool listens, int events_asked)
{
	int listener = listen_on_loopback(), parent_alive[2], epoll;
	sigset_t signals;

	require(!pipe(parent_alive), "pipe");
	if (fork()) {
		wait(NULL);
		return;
	}
	sigemptyset(&signals);
	sigaddset(&signals, SIGURG);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	epoll = epoll_with(signalfd(-1, &signals, 0), EPOLLIN);
	raise(SIGURG);
	watch(epoll, EPOLL_CTL_ADD, parent_alive[0], EPOLLIN);
	while (connections--)
		watch(epoll, EPOLL_CTL_ADD, connect_to(listener), EPOLLIN);
	if (listens)
		watch(epoll, EPOLL_CTL_ADD, listener, EPOLLIN);
	work(epoll, events_asked);
}

static void serve(long connections, long events_asked)
{
	run_child(connections, false, (int)events_asked);
}

static void listen_too(long first, long second)
{
	(void)first;
	(void)second;
	run_child(0, true, 1);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "connections", serve },
					     { "listener", listen_too },
					     { 0 } };

	return run_mode(modes, argc, argv);
}
