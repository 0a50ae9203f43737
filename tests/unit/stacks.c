/* The stack service, on the test's own threads and on a made-up kernel. */
#include <pthread.h>
#include <ucontext.h>

#include "lib/stacks/service.h"
#include "lib/stacks/thread.h"
#include "unit.h"

#define KERNEL "1000 T _stext\n1000 T schedule\n1100 T do_syscall_64\n2000 T _etext\n"

static struct stack_service service;
static struct frame frames[64];

static void use_made_up_kernel(void)
{
	service.kernel = kernel_symbols_new(file_holding(KERNEL), file_holding(""), NULL);
}

static void close_service(void)
{
	stack_service_close(&service);
}

TestSuite(stacks, .init = use_made_up_kernel, .fini = close_service);

Test(stacks, a_missing_or_long_kernel_chain_has_its_reason)
{
	const uint64_t chain[] = { 0x1010, 0x1110, 0x1110 };
	struct stack none = STACK_IN(frames), cut = { .frames = frames, .capacity = 2 };

	stack_add_kernel_frames(&none, &service, chain, 0, 0);
	cr_assert(!none.count && none.problem == STACK_NO_KERNEL_FRAMES);
	stack_add_kernel_frames(&cut, &service, chain, ARRAY_SIZE(chain), 0);
	cr_assert(cut.count == 2 && cut.kernel_count == 2 && cut.problem == STACK_TOO_DEEP);
}

Test(stacks, every_problem_has_words)
{
	cr_assert_null(stack_problem_text(STACK_COMPLETE));
	for (enum stack_problem problem = STACK_COMPLETE + 1; problem < STACK_PROBLEMS; problem++)
		cr_assert_not_null(stack_problem_text(problem), "problem %d", problem);
}

#ifdef __x86_64__
static struct thread_copy copy;

/* As if the thread had entered the kernel here. */
static __attribute__((noinline)) enum stack_problem copy_own_stack(void)
{
	/* In the order of struct pt_regs. */
	enum {
		R15,
		R14,
		R13,
		R12,
		BP,
		BX,
		IP = 16,
		SP = 19,
		WORDS = 21
	};
	uint64_t saved[WORDS] = { 0 };
	volatile enum stack_problem problem;
	ucontext_t context;
	const greg_t *registers = context.uc_mcontext.gregs;

	getcontext(&context);
	saved[BP] = (uint64_t)registers[REG_RBP];
	saved[BX] = (uint64_t)registers[REG_RBX];
	saved[IP] = (uint64_t)registers[REG_RIP];
	saved[SP] = (uint64_t)registers[REG_RSP];
	problem = thread_copy_off_cpu(&copy, (uint32_t)gettid(), saved);
	return problem;
}

static __attribute__((noinline)) void *thread_main(void *problem)
{
	*(enum stack_problem *)problem = copy_own_stack();
	return NULL;
}

static void copy_a_thread(void)
{
	enum stack_problem problem = STACK_NOT_SAMPLED;
	pthread_t thread;

	cr_assert(!pthread_create(&thread, NULL, thread_main, &problem));
	cr_assert(!pthread_join(thread, NULL) && problem == STACK_COMPLETE);
	cr_assert(processes_scan_once(&service.processes, (uint32_t)getpid(), 1));
}

Test(stacks, kernel_frames_come_before_user_frames)
{
	const uint64_t chain[] = { 0x1010, 0x1110 };
	struct stack stack = STACK_IN(frames);

	copy_a_thread();
	stack_add_kernel_frames(&stack, &service, chain, ARRAY_SIZE(chain), 0);
	stack_add_user_frames(&stack, &service, (uint32_t)getpid(), &copy.user);

	cr_assert(stack.problem == STACK_COMPLETE && stack.kernel_count == 2 && stack.count > 4);
	cr_assert_str_eq(stack.frames[0].function, "schedule");
	cr_assert_str_eq(stack.frames[1].function, "do_syscall_64");
	expect_contains(stack.frames[2].function, "copy_own_stack");
	cr_assert_str_eq(stack.frames[3].function, "thread_main");
}

Test(stacks, a_short_user_stack_has_its_reason)
{
	struct stack short_copy = STACK_IN(frames), no_process = STACK_IN(frames);

	copy_a_thread();
	copy.user.size = 8;
	stack_add_user_frames(&short_copy, &service, (uint32_t)getpid(), &copy.user);
	cr_assert(short_copy.count == 1 && short_copy.problem == STACK_COPY_TOO_SMALL);
	stack_add_user_frames(&no_process, &service, INT32_MAX, &copy.user);
	cr_assert(!no_process.count && no_process.problem == STACK_UNKNOWN_MAPPING);
}
#endif
