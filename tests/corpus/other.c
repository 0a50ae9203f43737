/* A second unit: another static t_twin, more inlined copies, and a function for LTO to inline. */
#include "shapes.h"

static APART void t_twin(long large)
{
	sink = large * 2;
}

long t_across(long amount, unsigned char tiny)
{
	sink = amount;
	return amount + tiny;
}

void from_other_file(int seed, const struct item *item)
{
	t_twin(seed * 1000L);
	t_shared((seed - 17) >> 1, item);
}
