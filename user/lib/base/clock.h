/* Time in nanoseconds: unit constants, the monotonic clock and conversions. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t clock_ns_of(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return clock_ns_of(now);
}

static inline struct timespec clock_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND) };
}

static inline void clock_sleep(uint64_t ns)
{
	struct timespec span = clock_timespec(ns);

	nanosleep(&span, NULL);
}

/* Converts a clock_kernel_ns() time to CLOCK_REALTIME, the clock of file timestamps. */
uint64_t clock_realtime_of(uint64_t kernel_ns);
/* CLOCK_MONOTONIC as BPF and perf events see it: without our time namespace's offset. */
uint64_t clock_kernel_ns(void);
