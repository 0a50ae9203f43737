/* Calls that end in unusual ways. Each mode checks its own results, and exits with 1 if one is
 * wrong. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "workload.h"

#define STACK_SIZE 65536
#define MOST_THREADS 20000

long work(long number);
long pass_on(long number);
long dispatch(long number);
long parse(const char *text);
long call_pointer(long number);
long peek(const long *address);
void count_down(long *rounds);

static void (*during_work)(long number);
static sigjmp_buf escape;
static ucontext_t scheduler, coroutines[2];
static long current;

/* Gives 3 * number, if it returns. */
OWN_FRAME long work(long number)
{
	during_work(number);
	return 3 * number;
}

static void call_work(long count, void (*during)(long))
{
	during_work = during;
	for (volatile long i = 0; i < count; i++)
		if (!sigsetjmp(escape, 0))
			require(work(i) == 3 * i, "result");
	puts("finished");
}

static void jump_if_odd(long number)
{
	if (number % 2)
		siglongjmp(escape, 1);
}

static void leave_by_longjmp(long count, long unused)
{
	(void)unused;
	call_work(count, jump_if_odd);
}

static void yield(long number)
{
	(void)number;
	swapcontext(&coroutines[current], &scheduler);
}

static void run_coroutine(void)
{
	for (long i = current;; i += 2)
		require(work(i) == 3 * i, "result");
}

/* Two coroutines take turns inside work(). Each is still in it at the end. */
static void switch_coroutines(long count, long unused)
{
	static char stacks[2][STACK_SIZE];

	(void)unused;
	during_work = yield;
	for (int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = STACK_SIZE };
		makecontext(&coroutines[i], run_coroutine, 0);
	}
	for (long i = 0; i < count + 2; i++) {
		current = i % 2;
		swapcontext(&scheduler, &coroutines[current]);
	}
	puts("finished");
}

static void work_in_handler(int number)
{
	require(work(-number) == -3L * number, "result");
}

static void raise_unless_negative(long number)
{
	if (number >= 0)
		raise(SIGUSR1);
}

/* The handler's stack is above that of the call which it interrupts. */
static void use_alternate_stack(long count, long unused)
{
	char stack[STACK_SIZE];

	(void)unused;
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = work_in_handler, .sa_flags = SA_ONSTACK },
		  NULL);
	call_work(count, raise_unless_negative);
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

static void go_deeper(long number)
{
	if (number)
		require(work(number - 1) == 3 * (number - 1), "result");
}

static void recurse(long depth, long unused)
{
	(void)unused;
	during_work = go_deeper;
	go_deeper(depth);
	puts("finished");
}

static void do_nothing(long number)
{
	(void)number;
}

static OWN_FRAME __attribute__((cold)) long rarely(long number)
{
	return -number;
}

/* Returns by a tail call, from its .cold part, and by its own exit. */
OWN_FRAME long pass_on(long number)
{
	if (number % 3 == 0)
		return work(number);
	if (number % 3 == 1)
		return rarely(number) - 1000;
	return number;
}

/* A jump table in a function without a frame, which is no tail call. */
OWN_FRAME long dispatch(long number)
{
	switch (number % 7) {
	case 0:
		return number + 1;
	case 1:
		return number * 5;
	case 2:
		return number ^ 9;
	case 3:
		return number << 3;
	case 4:
		return work(number);
	case 5:
		return number - 77;
	default:
		return 0;
	}
}

/* A tail call through the PLT. */
OWN_FRAME long parse(const char *text)
{
	return strtol(text, NULL, 10);
}

OWN_FRAME long call_pointer(long number)
{
	static long (*volatile pointer)(long) = work;

	return pointer(number);
}

/* Also calls what the others tail-call, which must not count as their return. */
static void make_tail_calls(long count, long pause_us)
{
	during_work = do_nothing;
	for (long i = 0; i < count; i++) {
		char text[24];

		snprintf(text, sizeof(text), "%ld", 7 * i);
		pass_on(i);
		dispatch(i);
		require(parse(text) == strtol(text, NULL, 10) && call_pointer(i) == work(i),
			"result");
		if (pause_us)
			usleep((useconds_t)pause_us);
	}
	puts("finished");
}

static void make_tail_calls_later(long count, long pause_us)
{
	raise(SIGSTOP);
	make_tail_calls(count, pause_us);
}

long try_again(long number, long tries);
long find_caller(long number);

static OWN_FRAME long make_room(long number, long tries)
{
	return try_again(number, tries + 1);
}

/* For an odd number, it is entered again by a tail call. Then work() may leave it by longjmp. */
OWN_FRAME long try_again(long number, long tries)
{
	if (number % 2 && !tries)
		return make_room(number, tries);
	return work(number / 2) + tries;
}

static void retry(long count, long jumps)
{
	during_work = jumps ? jump_if_odd : do_nothing;
	for (volatile long i = 0; i < count; i++)
		if (!sigsetjmp(escape, 0))
			try_again(i, 0);
	puts("finished");
}

/* Gives its return address, or for an odd number makes an indirect tail call. */
OWN_FRAME long find_caller(long number)
{
	static long (*volatile pointer)(long) = work;

	return number % 2 ? pointer(number) : (long)__builtin_return_address(0);
}

static OWN_FRAME void look_up_callers(long count, long unused)
{
	(void)unused;
	during_work = do_nothing;
	for (volatile long i = 0; i < count; i++)
		require((uintptr_t)find_caller(i) - (uintptr_t)look_up_callers < 4096 || i % 2,
			"caller");
	require(dlsym(RTLD_NEXT, "puts") != NULL, "dlsym");
	puts("finished");
}

/* Its first instruction faults if the address is bad. */
OWN_FRAME long peek(const long *address)
{
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the fault is what is tested
	return *address ? work(1) + 1 : 0;
}

static void escape_fault(int number)
{
	siglongjmp(escape, number);
}

/* Every tenth call faults. */
static void fault(long count, long unused)
{
	static const long zero;
	static const long *volatile addresses[] = { NULL, &zero };

	(void)unused;
	signal(SIGSEGV, escape_fault);
	for (volatile long i = 0; i < count; i++)
		if (!sigsetjmp(escape, 1))
			peek(addresses[i % 10 != 0]);
	puts("finished");
}

/* Its entry is its loop's head. */
__asm__(".text; .balign 16; .globl count_down; .type count_down, %function\n"
#ifdef __x86_64__
	"count_down: 1: decq (%rdi); jg 1b; ret\n"
#else
	"count_down: 1: ldr x1, [x0]; subs x1, x1, 1; str x1, [x0]; b.gt 1b; ret\n"
#endif
	".size count_down, . - count_down");

static void loop_at_entry(long count, long rounds)
{
	for (long i = 0; i < count; i++)
		count_down(&(long){ rounds });
	puts("finished");
}

static pthread_barrier_t all_started;
static int ends[2];

static void *read_one_byte(void *unused)
{
	char byte;

	pthread_barrier_wait(&all_started);
	require(read(ends[0], &byte, 1) == 1, "read");
	return unused;
}

static void *splice_one_byte(void *unused)
{
	int own[2];

	require(!pipe(own), "pipe");
	pthread_barrier_wait(&all_started);
	require(splice(ends[0], NULL, own[1], NULL, 1, 0) == 1, "splice");
	return unused;
}

/* The threads each take one byte, which comes once all are asleep; or never, with `stay`. */
static void run_sleepers(void *(*take_byte)(void *), long threads, long stay)
{
	static pthread_t ids[MOST_THREADS];
	static const char bytes[MOST_THREADS];
	pthread_attr_t attributes;

	require(threads <= MOST_THREADS, "threads");
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)2 * STACK_SIZE);
	pthread_barrier_init(&all_started, NULL, (unsigned int)threads + 1);
	for (long i = 0; i < threads; i++)
		require(!pthread_create(&ids[i], &attributes, take_byte, NULL), "thread");
	pthread_barrier_wait(&all_started);
	sleep(1);
	puts("asleep");
	fflush(stdout);
	if (stay)
		pause();
	require(write(ends[1], bytes, (size_t)threads) == threads, "write");
	for (long i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
}

static void sleep_in_read(long threads, long stay)
{
	require(!pipe(ends), "pipe");
	run_sleepers(read_one_byte, threads, stay);
}

static void sleep_in_splice(long threads, long stay)
{
	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	run_sleepers(splice_one_byte, threads, stay);
}

static void *own_return_address;

long where_to(void);

OWN_FRAME long where_to(void)
{
#ifdef __x86_64__
	/* Through a pointer, or probesample would see this read, and use no uretprobe. */
	void **volatile frame = __builtin_dwarf_cfa();

	own_return_address = frame[-1];
#else
	own_return_address = __builtin_return_address(0);
#endif
	return 1;
}

/* Prints a checksum of where_to(), which a breakpoint changes, and the fate of its return address.
 */
static OWN_FRAME void look_for_probes(long pause_us, long preparation)
{
	const volatile uint8_t *code = (const uint8_t *)where_to;
	unsigned int sum = 0;
	long child = 0;

	/* 1 tells a waiting test that this has begun. 2 makes a child, but not by an import of
	 * fork(). */
	if (preparation == 1)
		fputs("returns: tracing\n", stderr);
	if (preparation == 2)
		child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	usleep((useconds_t)pause_us);
	for (int i = 0; i < 16; i++)
		sum = sum * 31 + code[i];
	where_to();
	printf("code %u, return address %s\n", sum,
	       (uintptr_t)own_return_address - (uintptr_t)look_for_probes < 4096 ? "kept"
										 : "replaced");
	fflush(stdout);
	if (child)
		wait(NULL);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "longjmp", leave_by_longjmp },
		{ "coroutines", switch_coroutines },
		{ "altstack", use_alternate_stack },
		{ "recurse", recurse },
		{ "tail", make_tail_calls },
		{ "stopped-tail", make_tail_calls_later },
		{ "retry", retry },
		{ "callers", look_up_callers },
		{ "fault", fault },
		{ "loop", loop_at_entry },
		{ "sleepers", sleep_in_read },
		{ "splicers", sleep_in_splice },
		{ "look", look_for_probes },
		{ 0 },
	};

	return run_mode(modes, argc, argv);
}
