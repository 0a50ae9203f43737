/* For LD_PRELOAD: takes the place of libc's strtol, for decimal and unsigned numbers. */
long strtol(const char *text, char **end, int base);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
long strtol(const char *text, char **end, int base)
{
	long number = 0;

	(void)end, (void)base;
	while (*text)
		number = 10 * number + (*text++ - '0');
	return number;
}
