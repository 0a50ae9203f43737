/*
 * One C++ function can have several entries, of which one calls the next: a thunk, a deleting
 * destructor (D0), the destructor of a complete object (D1), and that of a base (D2). Constructors
 * are alike. A call must count once, at only one of these.
 */
#pragma once

#include "probesample/code/code.h"
#include "probesample/sites/sites.h"

/* Removes, from `first` on, each site whose calls another site also counts. */
void variants_drop_repeats(struct sites *sites, size_t first, struct code *code, uint64_t bias);
/* gcc can inline a function into its thunk, and then describes none of that code. */
void variants_note_unseen_copies(const struct sites *sites, size_t first, struct code *code,
				 uint64_t bias);
