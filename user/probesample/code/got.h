/* The global offset table, through which code reaches what another file may define. */
#pragma once

#include "probesample/code/code.h"

/* A dynamic relocation. */
struct got_entry {
	uint64_t slot, type, addend;
	/* NULL if it has no symbol. */
	const char *name;
	GElf_Sym symbol;
};

/* The slot that a PLT stub jumps through, or 0. */
uint64_t got_slot_of_stub(const struct code *code, uint64_t address);
bool got_entry_at(Elf *elf, uint64_t slot, struct got_entry *entry);
/* The slot for the variable of this name, or for any that the file defines at `address`; or 0. */
uint64_t got_slot_of_variable(Elf *elf, const char *name, uint64_t address);
