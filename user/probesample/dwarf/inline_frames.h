/* The inline frames and source lines at an address. Their strings must not be freed. */
#pragma once

#include "lib/symbols/frame.h"
#include "probesample/dwarf/info.h"

/*
 * Both fill in up to MAX_INLINE_FRAMES frames, innermost first, and return the count. The last
 * frame is the out-of-line function; its name is left NULL, for the symbol table to supply.
 */
size_t inline_frames_at_point(const struct code_point *point, struct inline_frame *inline_frames);
/* Returns 0 if the DWARF does not describe the address. Names the last frame if no symbol does. */
size_t inline_frames_at_address(struct debug_info *info, uint64_t address,
				struct inline_frame *inline_frames);
