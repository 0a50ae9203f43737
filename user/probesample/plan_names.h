/* Gives a name such as `pid` one meaning at all of a plan's sites. */
#pragma once

#include "probesample/plan.h"

/* Where only some sites have a variable that hides a built-in, makes the name mean the built-in. */
void plan_unify_names(const struct plan *plan, struct syntax *term);
