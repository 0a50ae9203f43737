/*
 * Keeps uprobes off 5-byte nops. Linux 6.18 to 7.1 rewrite such a probe into a call (see
 * can_optimize() in arch/x86/kernel/uprobes.c), whose return address overwrites the red zone of
 * every process that runs the code. Distributions backport, so no kernel is trusted with one.
 */
#pragma once

#include "probesample/dwarf/info.h"
#include "probesample/sites/sites.h"

/*
 * Moves each such site's probe to a neighbouring instruction that runs exactly as often, or else
 * marks the site as skipped. `info` may be NULL.
 */
int sites_avoid_nops(struct sites *sites, struct elf_file *file, struct debug_info *info);
