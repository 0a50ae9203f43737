/* What the workloads share. Each is a program whose behaviour is known exactly. */
#pragma once

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"

/* A function that keeps its name and its frame. */
#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noipa))
#endif
/* After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

struct mode {
	const char *name;
	void (*run)(long first, long second);
};

static inline void require(int holds, const char *what)
{
	if (!holds)
		err(1, "%s", what);
}

/* PROGRAM MODE [NUMBER [NUMBER]] */
static inline int run_mode(const struct mode *modes, int argc, char **argv)
{
	for (const struct mode *mode = modes; argc > 1 && mode->name; mode++) {
		if (!strcmp(mode->name, argv[1])) {
			mode->run(argc > 2 ? strtol(argv[2], NULL, 0) : 0,
				  argc > 3 ? strtol(argv[3], NULL, 0) : 0);
			return 0;
		}
	}
	for (; modes->name; modes++)
		warnx("mode: %s", modes->name);
	return 2;
}
