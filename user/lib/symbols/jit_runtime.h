/* Runtimes that generate code: whether that code keeps frame pointers, and how to have it named. */
#pragma once

#include "lib/symbols/frame.h"

enum jit_runtime {
	JIT_UNCHECKED,
	JIT_OTHER,
	JIT_V8,
	JIT_JVM,
	/* Its compiled methods use the frame pointer's register for anything. */
	JIT_JVM_WITHOUT_FRAME_POINTERS,
};

struct process;

enum jit_runtime jit_runtime_of(struct process *process);
/* For a frame that has no unwind rule. */
bool jit_keeps_frame_pointer(struct process *process, const struct frame *frame);
/* Adds a note on how to start the runtime, if this frame of the process shows the need. */
void jit_advise(struct process *process, const struct frame *frame);
