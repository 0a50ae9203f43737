/*
 * Chooses the instruction that takes a site's uprobe. Every call must pass it exactly once.
 *
 * A probe has to leave its site in these cases:
 * - A 5-byte nop. Linux 6.18 to 7.1 rewrite such a probe into a call (see can_optimize() in x86's
 *   uprobes.c), whose return address overwrites the red zone of every process that runs the code.
 * - A call, in a process with a shadow stack. Up to Linux 6.12 at least, branch_emulate_op() and
 *   default_post_xol_op() leave the shadow stack without the return address, so the return kills
 * it.
 * - An instruction that the kernel refuses, such as a nop with a segment prefix.
 * - A Go function's stack check, which runs again once the stack has grown.
 * Distributions backport, so no kernel is trusted with the first two.
 *
 * A probe may also move on to an instruction that the kernel emulates. Any other is single-stepped,
 * which costs a second trap, and in a virtual machine an exit to the hypervisor.
 */
#pragma once

#include "probesample/code/code.h"
#include "probesample/sites/query.h"

/* Whether a process on this host can have a shadow stack: x86's CET, or arm64's GCS. */
bool host_has_shadow_stacks(void);

/*
 * Sets the site's `nearest`, `emulated` and `probe` positions, or marks it as skipped. `function`
 * holds the site, and has no instructions if it did not decode.
 */
void site_place(struct site *site, struct code *code, const struct function *function,
		bool avoids_calls);
/* Does that for the sites from `first` on, and finds the caveats of their counts. */
void sites_place(struct query *query, const struct search_target *target, struct code *code,
		 size_t first);
