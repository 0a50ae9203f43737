/* Sets of CPUs, in the kernel's list syntax: 0,2-5. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "target.h"

struct cpu_set {
	uint64_t bits[TARGET_MAX_CPUS / 64];
};

static inline bool cpu_set_has(const struct cpu_set *set, unsigned int cpu)
{
	return cpu < TARGET_MAX_CPUS && (set->bits[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpu_set_add(struct cpu_set *set, unsigned int cpu)
{
	set->bits[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

/* The first member from `cpu` on, or TARGET_MAX_CPUS. */
unsigned int cpu_set_next(const struct cpu_set *set, unsigned int cpu);
unsigned int cpu_set_count(const struct cpu_set *set);
/* Returns false if `text` is not a valid CPU list. An empty text is the empty set. */
bool cpu_set_parse(struct cpu_set *set, const char *text);
/* Formats the set as a CPU list. The caller frees it. */
char *cpu_set_format(const struct cpu_set *set);
/* Reads /sys/devices/system/cpu/NAME. A missing file gives false and the empty set. */
bool cpu_set_read(struct cpu_set *set, const char *name);

#define cpu_set_for_each(cpu, set)                                                                 \
	for (unsigned int(cpu) = cpu_set_next(set, 0); (cpu) < TARGET_MAX_CPUS;                    \
	     (cpu) = cpu_set_next(set, (cpu) + 1))
