/*
 * Decides whether an instruction of user code may take a uprobe. Its class must be one that the
 * decoder knows to be safe, and it must be none of these:
 * - A 5-byte nop. Linux 6.18 to 7.1 rewrite such a probe into a call (see can_optimize() in x86's
 *   uprobes.c), whose return address overwrites the red zone of every process that runs the code.
 * - A call, on a host with shadow stacks. Up to Linux 6.12 at least, branch_emulate_op() and
 *   default_post_xol_op() leave that stack without the return address, so the return is fatal.
 * - Between an exclusive load and its store. A trap makes the store fail, so the loop never ends.
 * - In a restartable sequence. A step runs outside the sequence's addresses, so a preemption there
 *   would not restart it.
 * Distributions backport, so no kernel is trusted with the first two.
 */
#pragma once

#include "probesample/code/code.h"

/* Whether a process on this host can have a shadow stack: x86's CET, or arm64's GCS. */
bool host_has_shadow_stacks(void);
/* Says why no probe may go there, as a clause; or returns NULL. `function` may be undecoded. */
const char *harm_of_probe(struct code *code, const struct function *function,
			  const struct instruction *instruction);
