/* Runtimes that generate code: whether that code keeps frame pointers, and how to have it named. */
#pragma once

#include "lib/symbols/frame.h"

/*
 * This far below its frame pointer, an interpreted frame has the offset of its bytecode and then
 * its BytecodeArray: see InterpreterFrameConstants in V8 9 and later.
 */
#define V8_BYTECODE_SLOTS 40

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
/* Code that the JVM generates for itself, and not for one method. */
bool jit_is_jvm_stub(const struct frame *frame);
/* For a frame that has no unwind rule. */
bool jit_keeps_frame_pointer(struct process *process, const struct frame *frame);
/* Whether it is in V8's interpreter, which is the same code for every JavaScript function. */
bool jit_is_interpreting(struct process *process, const struct frame *frame);
/* Names such a frame after that function, given the two words at V8_BYTECODE_SLOTS. */
void jit_name_interpreted(struct process *process, struct frame *frame, uint64_t offset,
			  uint64_t array);
/* V8 marks how a function is compiled, as in JS:*name, and that changes while it runs. */
char *jit_name_without_tier(const char *name, char *buffer, size_t size);
/* Adds a note on how to start the runtime, if this frame of the process shows the need. */
void jit_advise(struct process *process, const struct frame *frame);
