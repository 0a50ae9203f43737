/* The thunks with which x86's mitigations replace returns, and indirect calls and jumps. */
#pragma once

#include "probesample/code/code.h"

struct thunk {
	enum {
		THUNK_NONE,
		THUNK_RETURN,
		THUNK_INDIRECT
	} kind;
	/* Where an indirect one takes its target from; NO_REGISTER if that is not known. */
	int8_t target_register;
};

/* What a direct call or jump to `address` stands for. */
struct thunk thunk_at(struct code *code, uint64_t address);
