/* kprobe.multi links and kprobe sessions, which attach to many kernel functions at once. */
#pragma once

#include "probesample/attach/probes.h"

/* They need CONFIG_FPROBE, and Linux 5.18 or 6.10. `--attach` can rule each out. */
bool host_has_kprobe_links(void);
bool host_has_kprobe_sessions(void);
/*
 * Whether a link's entry or return has the registers that perf needs to take stacks. This tries it
 * on the kernel's `function`, which `trigger` must cause to run.
 */
bool kprobe_link_can_unwind(const char *function, void (*trigger)(void), bool at_return);
/* Each hook must be at the entry of a function. */
int kprobes_link(struct probes *probes, struct program *program);
/* 0 for a descriptor of any other kind, and before Linux 6.7. */
uint64_t kprobe_link_misses(int fd);
