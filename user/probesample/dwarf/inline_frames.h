/* The inlined functions and source lines at an address. The texts belong to the DWARF. */
#pragma once

#include "lib/symbols/frame.h"
#include "probesample/dwarf/info.h"

/* Each fills in up to MAX_INLINE_FRAMES. The last has no name: that is its symbol's. */
size_t inline_frames_at_point(const struct code_point *point, struct inline_frame *inline_frames);
/* 0 if the DWARF does not describe the address. */
size_t inline_frames_at_address(struct debug_info *info, uint64_t address,
				struct inline_frame *inline_frames);
