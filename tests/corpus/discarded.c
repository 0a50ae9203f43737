/* The linker drops unused(), whose inlined copies are then described at offsets from address 0. */
static volatile int sink;

static inline void step(int number)
{
	sink = number;
	sink = number ^ 5;
}

#define FOUR(n) step(n), step((n) + 1), step((n) + 2), step((n) + 3)
#define SIXTEEN(n) FOUR(n), FOUR((n) + 4), FOUR((n) + 8), FOUR((n) + 12)
#define SIXTY_FOUR(n) SIXTEEN(n), SIXTEEN((n) + 16), SIXTEEN((n) + 32), SIXTEEN((n) + 48)
#define STEPS(n) SIXTY_FOUR(n), SIXTY_FOUR((n) + 64), SIXTY_FOUR((n) + 128), SIXTY_FOUR((n) + 192)

void unused(int number);

void unused(int number)
{
	STEPS(number);
}

int main(int argc, char **argv)
{
	(void)argv;
	STEPS(argc);
	return 0;
}
