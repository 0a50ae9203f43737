/* USDT probes whose operands are written out, so that each form occurs whatever the compiler. */
#include <stdio.h>

#include "workload.h"

long table[4] = { 100, 101, -102, 103 };
volatile unsigned short guarded_semaphore __attribute__((section(".probes")));

#define NOTE(name, semaphore, operands)                                                            \
	"8: nop\n.pushsection .note.stapsdt, \"\", @note\n.balign 4\n"                             \
	".4byte 8, 7f - 6f, 3\n.asciz \"stapsdt\"\n6: .8byte 8b, 0, " semaphore "\n"               \
	".asciz \"forms\"\n.asciz \"" name "\"\n.asciz \"" operands                                \
	"\"\n7: .balign 4\n.popsection\n"

#ifdef __x86_64__
static OWN_FRAME void fire(void)
{
	__asm__ volatile(
		"lea table(%%rip), %%rax; mov $2, %%r10d; mov $0x1234fffe, %%ecx\n" NOTE(
			"registers", "0",
			"-4@%%ecx -2@%%cx 2@%%cx -1@%%cl 1@%%ch 8@%%r10 -4@%%r10d -4@$-7 8@$0x10")
			NOTE("memory", "0",
			     "-8@(%%rax) -8@8(%%rax) -8@(%%rax,%%r10,8) -8@-8(%%rax,%%r10,8) "
			     "-8@table(%%rip) -8@table+24(%%rip) -8@16+table(%%rip) "
			     "-8@table(,%%r10,8)")
				NOTE("unreadable", "0",
				     "8@%%xmm0 8@%%fs:8 8@absent(%%rip) -8@(%%rax)")::
					: "rax", "rcx", "r10", "memory");
}
#else
static OWN_FRAME void fire(void)
{
	__asm__ volatile(
		"adrp x3, table; add x0, x3, :lo12:table; mov x10, 2; add x4, x0, 24; mov w5, -2\n"
		"mov w1, 0xfffe; movk w1, 0x1234, lsl 16; mov x2, 255; mov x6, 24\n" NOTE(
			"registers", "0", "-4@x1 -2@x1 2@w1 -1@x1 1@x2 8@x10 -4@w10 -4@-7 8@#16")
			NOTE("memory", "0",
			     "-8@[x0] -8@[x0, 8] -8@[x0, x10, lsl 3] -8@[x4, w5, sxtw 3] "
			     "-8@[x3, #:lo12:table] -8@[x0, x6] -8@[x4, -8] -8@[x3, "
			     "#:lo12:table+16]")
				NOTE("unreadable", "0",
				     "8@v0 8@[x99] 8@[x3, #:lo12:absent] -8@[x0]")::
					: "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x10",
					  "memory");
}
#endif

/* Prints the semaphore, as a program sees it. */
int main(void)
{
	fire();
	if (guarded_semaphore)
		__asm__ volatile(NOTE("guarded", "guarded_semaphore", ""));
	fprintf(stderr, "semaphore %d\n", guarded_semaphore);
	return 0;
}
