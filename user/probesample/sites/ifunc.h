#pragma once

#include "lib/symbols/elf_file.h"

typedef void implementation_visitor(void *context, uint64_t address);

/* The functions whose addresses an IFUNC's resolver takes. The resolver is read, never run. */
void ifunc_for_each_implementation(struct elf_file *file, const GElf_Sym *resolver,
				   implementation_visitor *visit, void *context);
