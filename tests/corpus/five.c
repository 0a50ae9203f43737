/* One function, inlined where its argument is in a register, computed, constant or gone. */
#include <stdlib.h>

#include "../workloads/workload.h"

static volatile long sink;

/* It has code, yet no use for its argument, so nothing keeps the value alive. */
static inline __attribute__((always_inline)) void consume(unsigned long len)
{
	(void)len;
	sink = 1;
}

static OWN_FRAME void in_register(unsigned long n)
{
	consume(n);
}

static OWN_FRAME void plus_hundred(unsigned long n)
{
	consume(n + 100);
}

static OWN_FRAME void shifted(unsigned long n)
{
	consume((n - 17) >> 4);
}

static OWN_FRAME void constant(void)
{
	consume(42);
}

static OWN_FRAME void optimised_out(void)
{
	unsigned long first = (unsigned long)random();

	/* The first result is not kept across the second call. */
	sink = random();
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
