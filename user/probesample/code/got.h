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

/* The names of the sections that hold PLT stubs, and a NULL. */
extern const char *const plt_sections[];

/* Returns true to stop. */
typedef bool got_visitor(void *context, const struct got_entry *entry);

/* Returns whether `visit` has stopped it. */
bool got_for_each_entry(Elf *elf, got_visitor *visit, void *context);
/* Whether it is a slot of the GOT, as opposed to a variable that the program can change. */
bool got_entry_is_for_calls(const struct got_entry *entry);
/* The slot that a PLT stub jumps through, or 0. */
uint64_t got_slot_of_stub(const struct code *code, uint64_t address);
bool got_entry_at(Elf *elf, uint64_t slot, struct got_entry *entry);
/* The slot for the variable of this name, or for any that the file defines at `address`; or 0. */
uint64_t got_slot_of_variable(Elf *elf, const char *name, uint64_t address);
