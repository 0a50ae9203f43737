/* Names that stand for another variable than the first one of that name. */
int read_setting(void);

#ifdef LIBRARY
/* The program gets a copy of the first, and this one stays as it is. */
int setting = 1, own_setting = 4;

int read_setting(void)
{
	own_setting += setting;
	return setting;
}

static __attribute__((constructor)) void start(void)
{
	own_setting++;
}
#else
extern int setting;
static volatile int sink;

static void shadow(int number, register int kept)
{
	sink = number + kept;
	{
		// NOLINTNEXTLINE(clang-diagnostic-shadow): that is the point
		int number = 77;

		sink = number;
	}
}

int main(void)
{
	setting = 42;
	shadow(1, 2);
	return read_setting() != 42;
}
#endif
