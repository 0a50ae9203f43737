/* CPython's tables from bytecode to source lines. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The line of the instruction `offset` bytes into a code object of 3.`minor`; 0 if it has none. */
uint32_t python_line_at(unsigned int minor, const uint8_t *table, size_t size, int32_t first_line,
			int64_t offset);
