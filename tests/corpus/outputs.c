/* Functions with out-parameters; and inlined ones whose starts do not run once for each call. */
#include <stdio.h>

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): only gcc builds this
#define OWN_FRAME __attribute__((noipa))

struct result {
	int length;
	char *next;
};

long lookups;
static volatile long sink;

/* It reuses its parameters' registers, and at -O0 their stack slots. */
static OWN_FRAME int describe(int number, char *text, struct result *result)
{
	lookups++;
	result->length = snprintf(text, 16, "number %d", number);
	text += sizeof("number");
	result->next = text;
	return number % 2 ? -1 : 0;
}

static inline __attribute__((always_inline)) void drain(volatile long *left)
{
	while (--*left > 0)
		continue;
}

static OWN_FRAME void call_drain(volatile long *left)
{
	sink = 1;
	drain(left);
}

int main(void)
{
	for (int i = 0; i < 4; i++) {
		struct result result = { -1, NULL };
		char text[16] = "nothing";

		describe(5 * i, text, &result);
		call_drain(&(volatile long){ 10 });
	}
	return 0;
}
