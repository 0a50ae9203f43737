/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Types and macros that let one header compile for BPF, user space and the unit tests. */
#pragma once

#ifdef __bpf__
#include "vmlinux.h"
/* Hides a value from the optimiser, which would otherwise drop a check that the verifier needs. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))
#else
#include <linux/types.h>
#include <stdbool.h>
#define OPAQUE(value) (void)(value)
#endif

/* The kernel's MAX_RT_PRIO: a task with a lower `prio` is a real-time one. */
#define FIRST_FAIR_PRIORITY 100

#define SHARED_INLINE static inline __attribute__((always_inline, unused))
#define ASSERT_SIZE(type, size) _Static_assert(sizeof(type) == (size), #type " changed its size")
