/* `spin` and `stale_fd`: descriptors that keep coming back, with nothing done about them. */
#pragma once

#include "epollcount/look.h"

/* The finding, or NULL if the loop is only busy. */
struct report *spin_judge(const struct look *look, const struct looked_at *one);
