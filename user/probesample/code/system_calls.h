/* Knows the system calls that are as sure to come back as an ordinary instruction is. */
#pragma once

#include "probesample/code/code.h"

/* Whether `instruction`, which is one of the function's, makes such a call. x86-64 only. */
bool is_prompt_system_call(const struct code *code, const struct function *function,
			   const struct instruction *instruction);
