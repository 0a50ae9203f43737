/*
 * Some programs replace their code by a copy in anonymous memory, to get huge pages. No uprobe
 * fires in the copy, and a breakpoint that was copied along kills the program with SIGTRAP.
 */
#pragma once

#include "probesample/attach/holder.h"

/*
 * Adds a note if a process runs a copy of probed code, and takes our breakpoints out of that copy.
 * `id` is the process or one of its threads, or 0 for all.
 */
void copied_code_check(const struct probes *probes, const struct holder *holder, uint32_t id);
/*
 * For the tracer of a thread that has stopped with SIGTRAP. If that came from a copied breakpoint,
 * restores the instruction, sets the thread to run it, and returns true.
 */
bool copied_code_undo_trap(const struct sites *sites, pid_t tid);
