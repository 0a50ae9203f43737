/* Recognises the direct calls and jumps of this machine's kernel in raw bytes. */
#pragma once

#include <stdint.h>
#include <string.h>

/* branch_target() gives where the call or jump in `bytes` leads; or 0 if they hold neither. */
#ifdef __x86_64__
#define BRANCH_LENGTH 5
#define BRANCH_ALIGNMENT 1

static inline uint64_t branch_target(const uint8_t *bytes, uint64_t address)
{
	int32_t distance;

	if ((bytes[0] & ~1) != 0xe8)
		return 0;
	memcpy(&distance, bytes + 1, sizeof(distance));
	return address + BRANCH_LENGTH + (uint64_t)distance;
}

/*
 * With call depth tracking (retbleed=stuff), a call leads to nine bytes of accounting that end at
 * the function's start, which is a multiple of 16. Returns that start, if `target` may be such.
 */
static inline uint64_t skip_call_accounting(uint64_t target)
{
	const uint64_t size = 9;

	return (target + size) % 16 ? target : target + size;
}
#else
#define BRANCH_LENGTH 4
#define BRANCH_ALIGNMENT 4

static inline uint64_t branch_target(const uint8_t *bytes, uint64_t address)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return (word >> 26 & 0x1f) == 5 ? address + (uint64_t)((int32_t)(word << 6) >> 4) : 0;
}

static inline uint64_t skip_call_accounting(uint64_t target)
{
	return target;
}
#endif
