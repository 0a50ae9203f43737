/* Code that a careless probe would hang, corrupt or kill. Each mode prints "finished" if it was
 * not. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define FUNCTION(name, code)                                                                       \
	".globl " name "\n.type " name ", %function\n" name ":\n.cfi_startproc\n" code             \
	"\n.cfi_endproc\n.size " name ", . - " name "\n"
#define SEQUENCE(start, end, abort)                                                                \
	".pushsection __rseq_cs, \"aw\"\n.balign 32\n.long 0, 0\n.quad " start ", " end            \
	" - " start ", " abort "\n.popsection\n"

/*
 * make_call() passes its first argument as the number of a system call, and its second as that
 * call's first. It runs into bare_call(), which starts with the instruction that makes the call.
 */
long make_call(long number, long argument);
/* Adds 1 atomically. On arm64, the instruction at offset 4 is between an exclusive pair. */
void increment(long *counter);
/* Adds 1 in a restartable sequence, which is described but never armed. */
void restartable(long *counter);

// clang-format off
#ifdef __x86_64__
__asm__(".text\n"
	FUNCTION("make_call", "mov %rdi, %rax; mov %rsi, %rdi; xor %esi, %esi; jmp bare_call")
	FUNCTION("bare_call", "syscall; mov %rax, %rdx; ret")
	FUNCTION("increment", "lock incq (%rdi); ret")
	FUNCTION("restartable", "xor %eax, %eax; 1: mov (%rdi), %rax; inc %rax; mov %rax, (%rdi); 2: ret; 3: ret")
	SEQUENCE("1b", "2b", "3b"));
#else
__asm__(".text\n"
	FUNCTION("make_call", "mov x8, x0; mov x0, x1; mov x1, 0; mov x2, 0; mov x3, 0; b bare_call")
	FUNCTION("bare_call", "svc 0; mov x1, x0; ret")
	FUNCTION("increment", "1: ldxr x1, [x0]; add x1, x1, 1; stxr w2, x1, [x0]; cbnz w2, 1b; ret")
	FUNCTION("restartable", "mov x1, 0; 1: ldr x1, [x0]; add x1, x1, 1; str x1, [x0]; 2: ret; 3: ret")
	SEQUENCE("1b", "2b", "3b"));
#endif
// clang-format on

static void take_signal(int number)
{
	(void)number;
}

/* Sleeps until a signal comes, and then forks, both by bare_call(). */
static void make_calls(long rounds, long unused)
{
	const struct itimerval often = { { 0, 20000 }, { 0, 20000 } };

	(void)unused;
	signal(SIGALRM, take_signal);
	setitimer(ITIMER_REAL, &often, NULL);
	for (long i = 0; i < rounds; i++) {
		long child;
		int status;

		make_call(SYS_ppoll, 0);
		child = make_call(SYS_clone, SIGCHLD);
		if (!child)
			_exit(7);
		require(waitpid((pid_t)child, &status, 0) == child && status == 7 << 8, "child");
	}
	puts("finished");
}

static void count(long rounds, long unused)
{
	long counter = 0;

	(void)unused;
	for (long i = 0; i < rounds; i++) {
		increment(&counter);
		restartable(&counter);
	}
	require(counter == 2 * rounds, "counter");
	puts("finished");
}

#define COPIED OWN_FRAME __attribute__((section("copied")))
#define COPIED_BYTES 4096

static COPIED __attribute__((aligned(COPIED_BYTES))) void handle(void)
{
	getppid();
	NO_TAIL_CALL();
}

static COPIED void serve(long rounds)
{
	for (long i = 0; i < rounds; i++) {
		handle();
		usleep(10000);
	}
}

/*
 * Puts a copy of its code in anonymous memory in the code's place, as programs do for huge pages.
 */
static void serve_from_copy(long rounds, long pause_us)
{
	void *copy = mmap(NULL, COPIED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	memcpy(copy, (const void *)handle, COPIED_BYTES);
	require(!mprotect(copy, COPIED_BYTES, PROT_READ | PROT_EXEC) &&
			mremap(copy, COPIED_BYTES, COPIED_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
			       handle) != MAP_FAILED,
		"copy");
	if (pause_us < 0)
		raise(SIGSTOP);
	else
		usleep((useconds_t)pause_us);
	serve(rounds);
	puts("finished");
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "calls", make_calls }, { "count", count }, { "copy", serve_from_copy }, { 0 }
	};

	return run_mode(modes, argc, argv);
}
