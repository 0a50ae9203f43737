/* The names of error numbers, the kernel's internal ones included. */
#pragma once

#include <stdint.h>

/* The kernel's MAX_ERRNO: results from -4095 to -1 are errors. */
#define LARGEST_ERRNO 4095

/* NULL if the number has no name. */
const char *errno_name(uint64_t number);
/* 0 if there is no such name. */
unsigned int errno_named(const char *name);
