/*
 * Allocators that exit when memory runs out. That is safe: the kernel removes our probes at exit.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "lib/base/error.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define NEVER_NULL __attribute__((returns_nonnull))

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *old, size_t count, size_t size) NEVER_NULL;
void *xmemdup(const void *data, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t limit) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
char *xvasprintf(const char *format, va_list arguments) NEVER_NULL
	__attribute__((format(printf, 1, 0)));
/* Appends to `*text`, which may be NULL, with `separator` between it and the new part. */
void xappendf(char **text, const char *separator, const char *format, ...) PRINTF_LIKE(3);
