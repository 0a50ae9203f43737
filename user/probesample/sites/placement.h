/*
 * Chooses the instruction that takes a site's uprobe. Every call must pass it exactly once.
 *
 * A probe has to leave its site if it would do harm there (see code/safety.h), or if the site is in
 * a Go function's stack check, which runs again once the stack has grown.
 *
 * A probe may also move on to an instruction that the kernel emulates. Any other is single-stepped,
 * which costs a second trap, and in a virtual machine an exit to the hypervisor.
 */
#pragma once

#include "probesample/code/code.h"
#include "probesample/sites/query.h"

/*
 * Sets the site's `nearest`, `emulated` and `probe` positions, or marks it as skipped. `function`
 * holds the site, and has no instructions if it did not decode.
 */
void site_place(struct site *site, struct code *code, const struct function *function);
/* Does that for the sites from `first` on, and finds the caveats of their counts. */
void sites_place(struct query *query, const struct search_target *target, struct code *code,
		 size_t first);
