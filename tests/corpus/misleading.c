/* Code whose counts and values are not what they seem to be from the machine's side. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../workloads/workload.h"

#define ROUNDS 1000

int numbers[ROUNDS], results[ROUNDS];
static volatile long sink;

static inline int t_triple(int number)
{
	return 3 * number + 1;
}

static inline void t_clear(int *number)
{
	*number = 7;
}

static inline void t_report(int number)
{
	sink = getpgid(number);
}

OWN_FRAME void map_all(int *restrict to, const int *from, int count);
OWN_FRAME void map_all(int *restrict to, const int *from, int count)
{
	for (int i = 0; i < count; i++)
		to[i] = t_triple(from[i]); /* vectorised */
}

/* No loop is left of this. */
static OWN_FRAME void clear_four(void)
{
	for (int i = 0; i < 4; i++)
		t_clear(&results[i]);
}

static OWN_FRAME void report_all(int count)
{
#ifdef __clang__
#pragma nounroll
#endif
	for (int i = 0; i < count; i++)
		t_report(i);
}

static OWN_FRAME void report_unrolled(int count)
{
#pragma GCC unroll 4
	for (int i = 0; i < count; i++)
		t_report(i);
}

#define PUSH(queue) (!(queue) || *(queue) > 3 ? (queue) = &results[getpgid(0) & 1] : 0, ++*(queue))

/* gcc tests `queue` once before the loop, and later rounds enter the line behind that test. */
OWN_FRAME int *fill(int *queue, int *count);
OWN_FRAME int *fill(int *queue, int *count)
{
	while (*count >= 8) {
		PUSH(queue); /* peeled */
		*count -= 8;
	}
	return queue;
}

static void loops(long count, long unused)
{
	(void)unused;
	map_all(results, numbers, (int)count);
	clear_four();
	report_all((int)count);
	report_unrolled((int)count);
}

int t_on_open(int number), t_on_close(int number), t_alone(int number);
int t_nickname(int number) __attribute__((alias("t_alone")));

int t_on_open(int number)
{
	return getpgid(number) + 5;
}

int t_on_close(int number)
{
	return getpgid(number) + 5;
}

int t_alone(int number)
{
	return getsid(number) + 6;
}

static void folded(long opens, long closes)
{
	static int (*volatile handlers[])(int number) = { t_on_open, t_on_close, t_nickname };

	for (long i = 0; i < opens + closes; i++)
		handlers[i >= opens](0);
	handlers[2](0);
}

static __attribute__((noinline)) int t_unread(const char *path, int number)
{
	if (!access(path, F_OK))
		sink = number;
	return number > 100;
}

static __attribute__((noinline)) int t_read(const char *path, int number)
{
	if (!access(path, F_OK))
		sink = number;
	return number > 200;
}

static __attribute__((noinline)) int hand_on(int number)
{
	return t_read("/absent", number);
}

static void dropped(long number, long unused)
{
	(void)unused;
	t_unread("/absent", (int)number);
	sink = hand_on((int)number);
}

void t_acknowledge(uint32_t next, uint32_t oldest), t_signal(int pid), t_tick(int count),
	t_greet(const char *first, const char *second);
int t_refuse(int result);

OWN_FRAME void t_acknowledge(uint32_t next, uint32_t oldest)
{
	sink = next - oldest;
}

OWN_FRAME void t_signal(int pid)
{
	sink = pid;
}

OWN_FRAME void t_tick(int count)
{
	sink = count + 1;
}

OWN_FRAME void t_greet(const char *first, const char *second)
{
	sink = first - second;
}

OWN_FRAME int t_refuse(int result)
{
	sink = result;
	return result;
}

static void values(long unused, long also_unused)
{
	static const char *const pairs[][2] = {
		{ "a,b", "c" },	 { "a", "b,c" },     { NULL, "x" },
		{ "", "x" },	 { (char *)8, "x" }, { "?", "x" },
		{ "NULL", "x" }, { "\n", "x" },	     { "\\x0a", "x" },
	};

	(void)unused;
	(void)also_unused;
	t_acknowledge(9, UINT32_MAX - 11);
	t_signal(-5);
	t_tick(0);
	/* BPF cannot page the texts in. */
	sink = *(const volatile char *)pairs[0][0] + *(const volatile char *)pairs[8][0];
	for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++)
		t_greet(pairs[i][0], pairs[i][1]);
	t_refuse(-1);
	t_refuse(-2);
	fprintf(stderr, "pid %d\n", getpid());
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "loops", loops },
		{ "folded", folded },
		{ "dropped", dropped },
		{ "values", values },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
