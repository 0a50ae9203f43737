/* Which instructions can be jumped to, and where an indirect jump goes. */
#pragma once

#include "probesample/code/code.h"

/*
 * Whether any instruction from `first` to `last`, both of `function`, may be reached other than
 * from the one before it. It errs towards yes.
 */
bool jumps_may_enter(struct code *code, const struct function *function,
		     const struct instruction *first, const struct instruction *last);

/* Whether this indirect jump stays in its function, as a switch's does, and is no tail call. */
bool jump_is_internal(const struct code *code, const struct function *function,
		      const struct instruction *jump);
/* Whether this indirect jump takes its target from one fixed word, as a slot of the GOT is. */
bool jump_goes_through_got(const struct instruction *jump);
