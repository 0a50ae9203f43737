/* Names kernel addresses as they were at a given time: modules and BPF programs come and go. */
#pragma once

#include "lib/perf/records.h"
#include "lib/symbols/frame.h"
#include "lib/symbols/kernel_identity.h"

struct kernel_symbols;

/* A variable or function to look up. A variable's address stays 0 without CONFIG_KALLSYMS_ALL. */
struct kernel_variable {
	const char *name;
	uint64_t address;
};

/*
 * Reads files in the formats of /proc/kallsyms and /proc/modules. To miss no symbol, start
 * listening for KSYMBOL records first. An unreadable file is no error: frames just stay unnamed.
 * `variables` is NULL, or an array that ends with a NULL name.
 */
struct kernel_symbols *kernel_symbols_new(const char *kallsyms_path, const char *modules_path,
					  struct kernel_variable *variables);
struct kernel_symbols *kernel_symbols_of_host(struct kernel_variable *variables);
void kernel_symbols_free(struct kernel_symbols *symbols);
/* Fails if interrupts enter by names that frame_is_interrupt_entry() lacks, as on RHEL 8. */
int kernel_symbols_require_entries(const struct kernel_symbols *symbols);
/* The same for --check, which has read no symbols. */
int kernel_require_entries(void);

void kernel_symbols_apply(struct kernel_symbols *symbols, const struct perf_ksymbol *record,
			  uint64_t time);
/* Loading a module sends no sideband record, so call this before each batch of stacks. */
void kernel_symbols_refresh(struct kernel_symbols *symbols, uint64_t now);

/* `address` must lie within the instruction: subtract 1 from a return address. */
struct frame kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address, uint64_t time);
void kernel_symbols_name_stack(struct kernel_symbols *symbols, const uint64_t *addresses,
			       size_t count, uint64_t time, struct frame *frames);
bool frame_is_interrupt_entry(const struct frame *frame);
/* An interrupt's entry or a fault's: the next frame is an interrupted instruction. Takes NULL. */
bool function_is_exception_entry(const char *function);

struct kernel_identity kernel_symbols_identity(const struct kernel_symbols *symbols);
