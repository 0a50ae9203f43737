/* What the unit tests share. */
#pragma once

#include <criterion/criterion.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/output/output.h"

#define expect_contains(text, part)                                                                \
	cr_assert(strstr(text, part) != NULL, "'%s' is not in '%s'", part, text)

/* A fixed seed, so that a failure can be reproduced. */
static inline uint64_t random_bits(void)
{
	static uint64_t state = 0x70726f62656b6974;

	state ^= state << 13;
	state ^= state >> 7;
	state ^= state << 17;
	return state;
}

static inline uint64_t random_below(uint64_t limit)
{
	return random_bits() % limit;
}

/* A random value with a random number of bits, so that small values are as likely as large. */
static inline uint64_t random_magnitude(unsigned int bits)
{
	return random_bits() >> (64 - bits + random_below(bits));
}

/* Frees the report. The text lasts until the next call. */
static inline const char *rendered(struct report *report, renderer *render)
{
	static char *text;
	size_t size;
	FILE *out;

	free(text);
	out = open_memstream(&text, &size);
	render(report, out);
	fclose(out);
	report_free(report);
	return text;
}

static inline void write_file(const char *path, const void *data, size_t size)
{
	FILE *file = fopen(path, "w");

	cr_assert(file && fwrite(data, 1, size, file) == size && !fclose(file));
}

/* The path of a file that ends with the test. */
static inline char *file_holding(const char *text)
{
	char *path = xasprintf("/proc/self/fd/%d", fileno(tmpfile()));

	write_file(path, text, strlen(text));
	return path;
}
