/* The stacks of all stalls, for --format folded and the flame graph of --html. */
#pragma once

#include "epollcount/stalls/stall.h"

/* Adds the stall's new time, under its process's name and the part of the time. */
void flame_add(struct call_tree *flame, const struct stall *stall);
/* Adds `stacks`, each with `stack` and a `weight` in nanoseconds. */
void flame_report(const struct call_tree *flame, struct report *report);
