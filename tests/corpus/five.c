/* One function, inlined where its argument is in a register, computed, constant or gone. */
#include <stdlib.h>

static volatile long sink;

/* It has code, yet no use for its argument, so nothing keeps the value alive. */
static inline __attribute__((always_inline)) void consume(unsigned long len)
{
	(void)len;
	sink = 1;
}

static __attribute__((noipa)) void in_register(unsigned long n)
{
	consume(n);
}

static __attribute__((noipa)) void plus_hundred(unsigned long n)
{
	consume(n + 100);
}

static __attribute__((noipa)) void shifted(unsigned long n)
{
	consume((n - 17) >> 4);
}

static __attribute__((noipa)) void constant(void)
{
	consume(42);
}

static __attribute__((noipa)) void optimised_out(void)
{
	unsigned long first = (unsigned long)rand();

	/* The first result is not kept across the second call. */
	sink = rand();
	consume(first);
}

int main(void)
{
	in_register(7);
	plus_hundred(8);
	shifted(177);
	constant();
	optimised_out();
	return 0;
}
