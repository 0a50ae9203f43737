/* With -DSECOND, the offset of probed() falls inside the constant of another function. */
#include <stdio.h>

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): only gcc builds this
#define ORDERED __attribute__((noipa, no_reorder))

enum colour {
	RED,
	GREEN,
};

ORDERED long constant(void);
ORDERED int probed(enum colour colour);

ORDERED long constant(void)
{
#ifdef SECOND
	return 0x1122334455667788;
#else
	return 0;
#endif
}

ORDERED int probed(enum colour colour)
{
	return (int)colour;
}

int main(void)
{
	printf("%lx\n", constant());
	return probed(GREEN) + probed(GREEN) - 2;
}
