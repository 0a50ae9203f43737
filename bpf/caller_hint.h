/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What it takes to restore the one caller that a walk of the kernel's frame pointers skips.
 *
 * Until a function has built its frame, the frame pointer is still its caller's, so the walk goes
 * from the function straight to the caller's caller. Some functions, such as memset, never build
 * one. The skipped return address is then on top of the stack, or in arm64's link register. In a
 * function that does have a frame, that place holds anything at all, so lib/stacks/kernel_chain.c
 * checks the call instructions before it believes the hint.
 */
#pragma once

#include "shared.h"

struct return_place {
	__u64 address;
	/* The code that ends at `address`. */
	__u8 preceding_code[8];
};

struct caller_hint {
	/* The instruction that was probed or interrupted; 0 if there is no hint. */
	__u64 instruction;
	/* Where the function returns to if it has no frame, and where the innermost frame does. */
	struct return_place frameless, framed;
};

/* Enough for a probe in an interrupt that came during a page fault. */
#define CALLER_HINTS 3

/* For the innermost code, and then for what each fault or interrupt among its callers stopped. */
struct caller_hints {
	struct caller_hint all[CALLER_HINTS];
};
