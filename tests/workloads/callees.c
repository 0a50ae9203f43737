/* Call trees whose shape, results and times are known. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

#include "workload.h"

static volatile int sink;
static jmp_buf escape;

static OWN_FRAME int t_lookup(int key)
{
	sink = key;
	return key < 0 ? -ENOENT : key * 2;
}

static OWN_FRAME int t_load(int key)
{
	return t_lookup(key);
}

static OWN_FRAME int t_unlock(void)
{
	sink = 0;
	return -ENOENT;
}

static OWN_FRAME int t_finish(int result)
{
	sink = result;
	return result;
}

static OWN_FRAME long t_wait(long microseconds)
{
	long result = usleep((useconds_t)microseconds);

	NO_TAIL_CALL();
	return result;
}

static OWN_FRAME int t_plugin(int key)
{
	return t_lookup(key + 1) + 1;
}

static int (*volatile plugins[])(int key) = { NULL, t_plugin };

/* Both calls that follow the failure return the same error, and neither is its origin. */
static OWN_FRAME int t_request(int key, long microseconds)
{
	int result = t_load(key);

	if (result >= 0)
		result += plugins[key > 0](key) + (int)t_wait(microseconds);
	t_unlock();
	result = t_finish(result);
	NO_TAIL_CALL();
	return result;
}

static void serve(long count, long microseconds)
{
	for (long i = 0; i < count; i++) {
		t_request(1, microseconds);
		usleep(100000);
	}
	t_request(-1, 0);
}

// NOLINTNEXTLINE(misc-no-recursion)
static OWN_FRAME int t_recurse(int levels)
{
	int result = levels ? t_recurse(levels - 1) + 1 : t_lookup(0);

	NO_TAIL_CALL();
	return result;
}

static void recurse(long levels, long unused)
{
	(void)unused;
	t_recurse((int)levels);
}

static OWN_FRAME void t_throw(void)
{
	if (sink != -99)
		longjmp(escape, 1);
}

static OWN_FRAME int t_catch(void)
{
	if (!setjmp(escape))
		t_throw();
	sink = t_lookup(4);
	return 7;
}

static void unwind(long count, long unused)
{
	(void)unused;
	for (long i = 0; i < count; i++)
		t_catch();
}

static OWN_FRAME void t_batch(long count, long microseconds)
{
	for (long i = 0; i < count; i++) {
		t_load(1);
		t_finish(0);
	}
	t_wait(microseconds);
	NO_TAIL_CALL();
}

#define EIGHT(x) x(0) x(1) x(2) x(3) x(4) x(5) x(6) x(7)
#define DEFINE_STEPS(n)                                                                            \
	static OWN_FRAME void t_step##n(void)                                                      \
	{                                                                                          \
		sink = n;                                                                          \
	}                                                                                          \
	static OWN_FRAME void t_other_step##n(void)                                                \
	{                                                                                          \
		sink = -(n);                                                                       \
	}
#define CALL_STEPS(n)                                                                              \
	t_step##n();                                                                               \
	t_other_step##n();
EIGHT(DEFINE_STEPS)

/* Too many different functions take turns for them to be folded. */
static OWN_FRAME void t_cycle(long rounds, long unused)
{
	(void)unused;
	for (long i = 0; i < rounds; i++) {
		EIGHT(CALL_STEPS)
	}
	NO_TAIL_CALL();
}

static pthread_barrier_t all_inside;

static OWN_FRAME void *t_meet(void *unused)
{
	pthread_barrier_wait(&all_inside);
	NO_TAIL_CALL();
	return unused;
}

static void crowd_in(long threads, long unused)
{
	pthread_t *all = calloc((size_t)threads, sizeof(*all));
	pthread_attr_t small;

	(void)unused;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	pthread_barrier_init(&all_inside, NULL, (unsigned int)threads);
	for (long i = 0; i < threads; i++)
		require(!pthread_create(&all[i], &small, t_meet, NULL), "pthread_create");
	for (long i = 0; i < threads; i++)
		pthread_join(all[i], NULL);
	free(all);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "serve", serve },
		{ "recurse", recurse },
		{ "unwind", unwind },
		{ "batch", t_batch },
		{ "cycle", t_cycle },
		{ "crowd", crowd_in },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
