/* Two threads that take turns on one CPU. Prints the nanoseconds per task switch, at best. */
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>

#include "loops.h"

#define BATCHES 10

static void (*await_turn)(int bell, int epoll);
static int bells[2];
static long rounds;

static void yield(int bell, int epoll)
{
	(void)bell;
	(void)epoll;
	sched_yield();
}

static void sleep_in_read(int bell, int epoll)
{
	(void)epoll;
	eventfd_read(bell, &(eventfd_t){ 0 });
}

static void sleep_in_wait(int bell, int epoll)
{
	epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, -1);
	sleep_in_read(bell, epoll);
}

static void sleep_in_handler(int bell, int epoll)
{
	epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, 0);
	sleep_in_read(bell, epoll);
}

static void *take_turns(void *second)
{
	int own = bells[second != NULL], epoll = epoll_with(own, EPOLLIN);
	uint64_t best = UINT64_MAX;

	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t start = clock_now_ns(), ns;

		for (long i = 0; i < rounds; i++) {
			await_turn(own, epoll);
			if (await_turn != yield)
				eventfd_write(bells[!second], 1);
		}
		ns = (clock_now_ns() - start) / (2 * (uint64_t)rounds);
		best = ns < best ? ns : best;
	}
	if (!second)
		printf("%" PRIu64 "\n", best);
	return NULL;
}

/* Under SCHED_FIFO, a yield always switches and a wake-up never preempts. */
static void run(void (*await)(int bell, int epoll), long count)
{
	pthread_t thread;

	await_turn = await;
	rounds = count;
	bells[0] = eventfd(1, 0);
	bells[1] = eventfd(0, 0);
	require(rounds > 0 && !sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }),
		"SCHED_FIFO");
	require(!pthread_create(&thread, NULL, take_turns, bells), "thread");
	take_turns(NULL);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*await)(int bell, int epoll);
	} ways[] = {
		{ "yield", yield },
		{ "read", sleep_in_read },
		{ "wait", sleep_in_wait },
		{ "handler", sleep_in_handler },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(ways) / sizeof(ways[0]); i++) {
		if (!strcmp(argv[1], ways[i].name)) {
			run(ways[i].await, strtol(argv[2], NULL, 0));
			return 0;
		}
	}
	errx(2, "usage: switches yield|read|wait|handler ROUNDS");
}
