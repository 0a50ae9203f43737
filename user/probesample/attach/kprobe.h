/* Kprobes, on the functions of the kernel and its modules. */
#pragma once

#include "probesample/attach/probes.h"

/* Attaches a loaded program through a perf event: see probes_add(). */
int kprobe_attach_hook(struct probes *probes, const struct program *program,
		       const struct hook *hook);
