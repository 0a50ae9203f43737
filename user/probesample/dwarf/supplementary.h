/* DWARF 5's supplementary files, which `dwz --dwarf-5` makes. */
#pragma once

#include <elfutils/libdw.h>

/*
 * dwarf_formref_die() in elfutils 0.188 looks for the target of DW_FORM_ref_sup4 in the referring
 * file. This replaces that form with DW_FORM_GNU_ref_alt, which means the same. Call it before any
 * unit is read. The ELF file must be mapped privately.
 */
void supplementary_convert_references(Dwarf *dwarf);
