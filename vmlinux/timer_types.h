/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The kernel's timer types that only preemptlat reads. CO-RE finds each field by its name. */
#pragma once

#include "vmlinux.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hrtimer_cpu_base {
	unsigned int clock_was_set_seq;
	bool softirq_activated;
};

struct hrtimer_clock_base___of_cpu {
	struct hrtimer_cpu_base *cpu_base;
};

struct timer_list {
	void *function;
	__u32 flags;
};

#pragma clang attribute pop
