/* Whether the result of a call is used. */
#pragma once

#include "probesample/code/code.h"

/* True only if it is plainly overwritten before anything can read it. Always false on arm64. */
bool call_discards_result(const struct code *code, const struct function *function,
			  const struct instruction *call);
