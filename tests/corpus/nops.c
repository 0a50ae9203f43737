/*
 * Inlined functions that start with a 5-byte nop, in callers that keep values in the red zone.
 * Each runs 100 times. The exit status is the number of wrong results. x86-64 only.
 */
#define NOP5 ".byte 0x0f, 0x1f, 0x44, 0, 0\n"
#define INLINED static inline __attribute__((always_inline))
// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): only gcc builds this
#define OWN_FRAME __attribute__((noipa))
#define COUNT_DOWN "1: dec %0; jnz 1b"

long limit = 77;

INLINED void straight(long value)
{
	__asm__ volatile(NOP5 "test %0, %0" : : "r"(value));
}

INLINED void after_store(long rounds)
{
	__asm__ volatile(NOP5 COUNT_DOWN : "+r"(rounds));
}

INLINED void after_write(long rounds, long other)
{
	__asm__ volatile(NOP5 COUNT_DOWN : "+r"(rounds) : "r"(other));
}

INLINED void after_branch(long rounds)
{
	__asm__ volatile(NOP5 COUNT_DOWN : "+r"(rounds));
}

static OWN_FRAME long call_straight(long number)
{
	volatile long kept[4] = { number, number, number, number };

	straight(number);
	return kept[0] + kept[1] + kept[2] + kept[3];
}

static OWN_FRAME long call_after_store(long number)
{
	volatile long kept[4] = { number, number, number, number };

	after_store(number);
	return kept[0] + kept[1] + kept[2] + kept[3];
}

static OWN_FRAME long call_after_write(long number)
{
	volatile long kept[4] = { number, number, number, number };
	long rounds;

	__asm__ volatile("lea 3(%1), %0" : "=&r"(rounds) : "r"(number));
	after_write(rounds, number);
	return kept[0] + kept[1] + kept[2] + kept[3];
}

static OWN_FRAME long call_after_branch(long number)
{
	volatile long kept[4] = { number, number, number, number };

	__asm__ volatile goto("test $1, %0; jnz %l1" : : "r"(number) : : done);
	after_branch(number);
done:
	return kept[0] + kept[1] + kept[2] + kept[3];
}

/* As -mnop-mcount and -fpatchable-function-entry leave them, in each encoding that the kernel takes
 * for a nop. */
#define ENTRY(name, bytes)                                                                         \
	long name(long number);                                                                    \
	__asm__(".text; .globl " #name "; .type " #name ", @function; " #name ": .byte " bytes     \
		"; lea (,%rdi,4), %rax; ret; .size " #name ", . - " #name);

ENTRY(entry_nopl, "0x0f, 0x1f, 0x44, 0, 8")
ENTRY(entry_prefixed, "0x66, 0x66, 0x66, 0x66, 0x90")
ENTRY(entry_lea, "0x48, 0x8d, 0x74, 0x26, 0")
ENTRY(entry_twice, "0x0f, 0x1f, 0x44, 0, 0, 0x0f, 0x1f, 0x44, 0, 0")

int main(void)
{
	long (*const callers[])(long) = {
		call_straight, call_after_store, call_after_write, call_after_branch,
		entry_nopl,    entry_prefixed,	 entry_lea,	   entry_twice,
	};
	int wrong = 0;

	for (unsigned long i = 0; i < sizeof(callers) / sizeof(callers[0]); i++)
		for (long number = 1; number <= 100; number++)
			wrong += callers[i](number) != 4 * number;
	return wrong < 255 ? wrong : 255;
}
