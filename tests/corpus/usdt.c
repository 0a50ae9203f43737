/*
 * USDT probes as <sys/sdt.h> makes them, with arguments that compilers put in all kinds of places.
 */
#include <sys/sdt.h>

struct order {
	char state;
	short items;
	int price;
	long id;
};

long total = 1234567890123;
static int prices[4] = { 5, -6, 7, -8 };
static struct order last = { 'n', -3, 250, 99 };

static inline __attribute__((always_inline)) void audit(int code, unsigned char level)
{
	DTRACE_PROBE2(shop, audit, code, level);
}

void sell(struct order *order, const int *list, long index);
void ship(long a, int b, short c, signed char d, unsigned e, long f, long g);

__attribute__((noinline)) void sell(struct order *order, const int *list, long index)
{
	volatile int on_stack = order->price * 2;

	DTRACE_PROBE4(shop, sell, order->state, order->items, order->price, order->id);
	DTRACE_PROBE4(shop, indexed, list[index], prices[index], list[index + 1], on_stack);
	DTRACE_PROBE4(shop, globals, total, prices[1], last.items, last.id);
	DTRACE_PROBE4(shop, constants, -1, 4000000000U, -5000000000L, 'x');
	audit((int)-index, 200);
	total += on_stack;
	prices[index]++;
	last = *order;
}

__attribute__((noinline)) void ship(long a, int b, short c, signed char d, unsigned e, long f,
				    long g)
{
	DTRACE_PROBE12(shop, ship, a, b, c, d, e, f, g, a + b, c * d, (unsigned short)c, !a, ~g);
	audit(b, (unsigned char)d);
}

int main(int argc, char **argv)
{
	struct order order = { 'p', -2, 40, -77 };

	for (long i = 0; i < 3; i++) {
		order.price += argc;
		sell(&order, prices, i);
		ship(i - 1, -argc, (short)(-300 * i), (signed char)(100 * i), -1U, 1L << 40, -i);
	}
	DTRACE_PROBE1(shop, close__down, argv[0]);
	return 0;
}
