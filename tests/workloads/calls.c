/* Calls functions with known arguments, through known chains. Built without frame pointers. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "workload.h"

long probed(int small, long large, unsigned char tiny, const char *text, long fifth, long sixth);

static void *volatile sink;

OWN_FRAME long probed(int small, long large, unsigned char tiny, const char *text, long fifth,
		      long sixth)
{
	return small + large + tiny + text[0] + fifth + sixth;
}

/* The Nth call, from 0, has the arguments -N, 2^60 + N, N % 256, a pointer, 5 and 6. */
static OWN_FRAME void call_probed(long count, long pause_us)
{
	for (long i = 0; i < count; i++) {
		probed((int)-i, (1L << 60) + i, (unsigned char)i, "", 5, 6);
		if (pause_us)
			usleep((useconds_t)pause_us);
	}
}

static void *call_in_thread(void *count)
{
	call_probed(*(long *)count, 0);
	return NULL;
}

static void call_from_threads(long threads, long count)
{
	pthread_t ids[16];

	require(threads <= 16, "too many threads");
	for (long i = 0; i < threads; i++)
		require(!pthread_create(&ids[i], NULL, call_in_thread, &count), "thread");
	for (long i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
}

static OWN_FRAME void inner(size_t size)
{
	sink = malloc(size);
	free(sink);
	NO_TAIL_CALL();
}

static OWN_FRAME void middle(size_t size)
{
	inner(size);
	NO_TAIL_CALL();
}

static OWN_FRAME void outer(size_t size)
{
	middle(size);
	NO_TAIL_CALL();
}

/* `deep` allocations of 77777 bytes through outer(), and `shallow` of 55555 through inner(). */
static OWN_FRAME void allocate(long deep, long shallow)
{
	while (deep--)
		outer(77777);
	while (shallow--)
		inner(55555);
}

/*
 * Through glibc's thread cache: 7 frees put chunks in bin 5 (104 bytes), and 7 allocations take
 * them out again. Then 20 copies of 4321 bytes, by whichever memcpy suits the CPU.
 */
static void use_libc(long first, long second)
{
	void *(*volatile copy)(void *, const void *, size_t) = memcpy;
	static char from[4321], to[4321];
	void *volatile chunks[7];

	(void)first, (void)second;
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < 7; i++)
			chunks[i] = malloc(104);
		for (size_t i = 0; i < 7 && !round; i++)
			free(chunks[i]);
	}
	for (int i = 0; i < 20; i++)
		copy(to, from, sizeof(to));
}

/* More frees than the thread cache holds, so that malloc() itself refills it, from other bins. */
static void refill_cache(long size, long unused)
{
	void *volatile chunks[12];

	(void)unused;
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < 12; i++) {
			chunks[i] = malloc((size_t)size);
			/* Stops chunks merging. In round two it would sort them into bins. */
			if (!round)
				sink = malloc(2000);
		}
		for (size_t i = 0; i < 12; i++)
			free(chunks[i]);
	}
}

static OWN_FRAME void recurse(long depth, long unused)
{
	volatile char ballast[200] = { 0 };

	if (depth)
		recurse(depth - 1, unused);
	else
		call_probed(1, ballast[0]);
	NO_TAIL_CALL();
}

static OWN_FRAME void handler(int number)
{
	(void)number;
	call_probed(1, 0);
	NO_TAIL_CALL();
}

static OWN_FRAME void call_in_handler(long first, long second)
{
	(void)first, (void)second;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

static void call_when_continued(long count, long pause_us)
{
	raise(SIGSTOP);
	call_probed(count, pause_us);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "probed", call_probed },
		{ "threads", call_from_threads },
		{ "allocate", allocate },
		{ "libc", use_libc },
		{ "refill", refill_cache },
		{ "recurse", recurse },
		{ "signal", call_in_handler },
		{ "stopped", call_when_continued },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
