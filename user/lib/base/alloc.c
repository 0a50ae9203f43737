/* Wraps libc's allocating functions with a check for out of memory. */
#include "lib/base/alloc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
	if (!memory) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		exit(STATUS_FAILED);
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size));
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = checked(malloc(size ? size : 1));

	return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t limit)
{
	return checked(strndup(text, limit));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	return text;
}

void xappendf(char **text, const char *separator, const char *format, ...)
{
	char *old = *text, *part;
	va_list arguments;

	va_start(arguments, format);
	part = xvasprintf(format, arguments);
	va_end(arguments);
	*text = old ? xasprintf("%s%s%s", old, separator, part) : xstrdup(part);
	free(old);
	free(part);
}
