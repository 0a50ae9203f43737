/* Finds the implementations that an IFUNC's resolver chooses among. */
#pragma once

#include "lib/symbols/elf_file.h"

typedef void implementation_visitor(void *context, uint64_t address);

/* Visits each function whose address the resolver takes. The resolver is read, never run. */
void ifunc_for_each_implementation(struct elf_file *file, const GElf_Sym *resolver,
				   implementation_visitor *visit, void *context);
/* Whether glibc's IFUNC of this name chooses a function of the vDSO, which is not a file. */
bool ifunc_leads_to_vdso(const char *name);
