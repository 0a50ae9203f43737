/* Finds CPython in a process, and puts its frames in their place in a native stack. */
#pragma once

#include "lib/python/frames.h"
#include "lib/stacks/stack.h"
#include "lib/symbols/processes.h"

/* False if the process has no CPython; or, with a note, if it has one that is not known. */
bool python_find(struct python_layout *layout, const struct process *process,
		 const struct memory_reader *memory);
/*
 * Replaces each native frame of the evaluator with the Python frames that it runs, whose strings it
 * borrows. Unless `is_whole`, the thread has moved on, and the native callees are dropped.
 */
void python_merge(struct stack *stack, const struct python_stack *python, bool is_whole);
