/* Signal handlers that set flags, and a ppoll() wait that cannot miss a signal. */
#include "lib/run/signals.h"

#include <signal.h>

#include "lib/base/clock.h"

static volatile sig_atomic_t end_wanted, signal_came;
static uint64_t end_wanted_at;
void (*signals_before_forced_end)(void);

static void on_signal(int number)
{
	signal_came = true;
	if (number == SIGCHLD)
		return;
	if (!end_wanted) {
		end_wanted = true;
		end_wanted_at = clock_now_ns();
	} else if (clock_now_ns() - end_wanted_at > NS_PER_SECOND) {
		/*
		 * A second signal means that the final report is stuck, so exit. Signals within a
		 * second of the first do not count: timeout(1) sends two at once.
		 */
		if (signals_before_forced_end)
			signals_before_forced_end();
		signal(number, SIG_DFL);
		raise(number);
	}
}

void signals_install(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART }, hangup;

	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGCHLD, &action, NULL);
	/* Respect nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

bool signals_want_end(void)
{
	return end_wanted;
}

void signals_wait(struct pollfd *fds, size_t count, uint64_t timeout_ns)
{
	struct timespec timeout = clock_timespec(timeout_ns);
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	if (!signal_came)
		ppoll(fds, count, &timeout, &before);
	signal_came = false;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
