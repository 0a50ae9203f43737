/* The machine's integer registers, by their DWARF numbers. */
#pragma once

#ifdef __x86_64__
#define REGISTER_COUNT 17
#define REGISTER_FP 6
#define REGISTER_SP 7
#define REGISTER_PC 16
#define REGISTER_RESULT 0
#define ARGUMENT_REGISTERS 5, 4, 1, 2, 8, 9
#define GO_ARGUMENT_REGISTERS 0, 3, 2, 5, 4, 8, 9, 10, 11
#define GO_FLOAT_REGISTERS 15
/* At a function's entry, from the stack pointer to the first argument on the stack. */
#define ENTRY_CFA_OFFSET 8

/* Maps a DWARF register number to its word index in the kernel's struct pt_regs. */
static inline unsigned int register_slot(unsigned int number)
{
	static const unsigned char slots[REGISTER_COUNT] = {
		10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16,
	};

	return slots[number % REGISTER_COUNT];
}
#else
#define REGISTER_COUNT 33
#define REGISTER_FP 29
#define REGISTER_LINK 30
#define REGISTER_SP 31
#define REGISTER_PC 32
#define REGISTER_RESULT 0
#define ARGUMENT_REGISTERS 0, 1, 2, 3, 4, 5, 6, 7
#define GO_ARGUMENT_REGISTERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define GO_FLOAT_REGISTERS 16
#define ENTRY_CFA_OFFSET 0

static inline unsigned int register_slot(unsigned int number)
{
	return number;
}
#endif
