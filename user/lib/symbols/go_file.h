/* Finds the pclntab of a Go program or library. */
#pragma once

#include <gelf.h>

#include "lib/symbols/go_table.h"

/* NULL if it has none of a known version. The caller frees it, and `elf` must outlive it. */
struct go_table *go_file_read_table(Elf *elf, bool with_inlined_calls);
