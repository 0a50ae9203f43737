/* Asks the kernel for the addresses of a few symbols, which is far cheaper than listing them all.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Of symbols with the same name, this finds the first. False if one is missing, if addresses are
 * hidden from this process, or before Linux 5.16, which added the helper.
 */
bool kernel_addresses_find(const char *const *names, unsigned long *addresses, size_t count);
