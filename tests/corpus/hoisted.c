/* clang starts the inlined copy of weigh() before the loop that calls it. */
long add_weights(long count, long factor);

static inline long weigh(long factor, long value)
{
	return (factor * factor + 7) * (value * value + (value >> 3));
}

__attribute__((noinline)) long add_weights(long count, long factor)
{
	long sum = 0;

	for (long i = 0; i < count; i++)
		sum += weigh(factor, i);
	return sum;
}

int main(int argc, char **argv)
{
	(void)argv;
	return add_weights(100L * argc, argc) == 1;
}
