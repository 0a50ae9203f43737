/* Unwinds a copy of a user stack through .eh_frame: distributions build without frame pointers. */
#pragma once

#include "lib/host/registers.h"
#include "lib/perf/cursor.h"
#include "lib/stacks/stack.h"
#include "lib/symbols/processes.h"

#ifdef __x86_64__
#define UNWIND_PERF_REGISTERS UINT64_C(0xff01ff)
#else
#define UNWIND_PERF_REGISTERS UINT64_C(0x1ffffffff)
#endif

struct user_stack {
	/* The registers of UNWIND_PERF_REGISTERS, in the order of PERF_SAMPLE_REGS_USER. */
	const uint64_t *registers;
	/* The memory from the stack pointer up. */
	const char *bytes;
	size_t size;
	/* Optional: the return addresses that the kernel found by following the frame pointer. */
	const uint64_t *chain;
	size_t chain_length;
	/* How much is also there before `bytes`. OpenSSL's SHA-2 keeps its CFA in the red zone. */
	size_t red_zone_size;
	/*
	 * The innermost function's return address, if it has taken its frame down; otherwise 0. Its
	 * unwind rules may still say that the registers are saved in that frame.
	 */
	uint64_t returns_to;
};

/* Converts the words of the kernel's struct pt_regs to perf's register order. */
void user_registers_from_kernel(const uint64_t *saved, uint64_t *registers);
uint64_t user_stack_pc(const struct user_stack *user);
/* Parses a sample's REGS_USER and STACK_USER fields. False if the task has no user context. */
bool user_stack_parse(struct user_stack *stack, struct cursor *body);

/*
 * Appends the frames of `stack->process`. It never guesses: where the copy or the unwind rules run
 * out, it stops and returns why.
 */
enum stack_problem unwind_user_stack(struct stack *stack, const struct user_stack *user);
