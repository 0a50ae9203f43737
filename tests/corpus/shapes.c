/* Functions of many shapes, for each compiler and level of optimisation. gdb is the oracle. */
#include "shapes.h"

volatile long sink;
static volatile int seed = 3;
static int calls_made;

static struct item last = { .name = "last one", .colour = BLUE, .level = -7, .label = "tag" };
static struct item first = { &last,
			     "/etc/first.conf",
			     GREEN,
			     1,
			     9,
			     0xabcdef0123,
			     { .grid = { { 1, 2, 3 }, { 4, -5, 6 } } } };

APART void t_float_first(double ratio, int amount, float scale, long large);
APART void t_by_value(struct pair pair, struct mixed mixed, int amount);
APART struct large t_in_memory(struct large block, int amount);
APART void t_eight(long a, int b, short c, signed char d, unsigned long e, unsigned f, int g,
		   long h);
APART void t_item(const struct item *item, enum colour colour);
APART long t_recursive(int amount);

void t_float_first(double ratio, int amount, float scale, long large)
{
	sink = (long)(ratio * scale) + amount + large;
}

void t_by_value(struct pair pair, struct mixed mixed, int amount)
{
	sink = pair.low + pair.high + mixed.count + (long)mixed.weight + amount;
}

struct large t_in_memory(struct large block, int amount)
{
	block.words[0] += amount;
	return block;
}

void t_eight(long a, int b, short c, signed char d, unsigned long e, unsigned f, int g, long h)
{
	sink = a + b + c + d + (long)e + f + g + h;
}

void t_item(const struct item *item, enum colour colour)
{
	int doubled = item->level * 2;

	sink = doubled;
	sink = doubled + colour; /* the line that a test probes */
	calls_made++;
}

long t_recursive(int amount)
{
	sink = amount;
	sink = amount ? t_recursive(amount - 1) : 0;
	return -amount;
}

/* Clones: one argument is constant, one unused, and of a third only a member is read. */
static APART void t_cloned(int unused, const struct item *item, int fixed, long large)
{
	(void)unused;
	sink = (long)item->level * fixed + large;
}

static APART void t_twin(int amount)
{
	sink = amount + 1;
}

static inline void t_small(int amount, long large)
{
	sink = amount;
	sink = large;
}

int main(void)
{
	for (int round = 0; round < seed; round++) {
		int n = seed * (round - 1);

		t_float_first(n * 0.5, n, (float)seed, -5000000000L * n);
		t_by_value((struct pair){ n, 77L * n }, (struct mixed){ n, (short)-n }, n + 1);
		sink = t_in_memory((struct large){ { n, 2, 3, n + 4 } }, n - 1).words[0];
		t_eight(n, n + 1, (short)(n + 2), (signed char)-n, (unsigned long)seed << 40,
			(unsigned)n, n - 6, n - 7);
		t_item(round ? &last : &first, round ? (enum colour)(seed - 5) : GREEN);
		t_cloned(n, round ? &last : &first, 12, n);
		t_twin(n);
		t_small(n > 0 ? n : -n, n * 9L);
		t_small(n % 2, 4);
		t_shared(n + 100, &first);
		sink = t_across(n, (unsigned char)(n + 200));
		from_other_file(n, &last);
	}
	return t_recursive(seed) != -3 || calls_made != 3;
}
