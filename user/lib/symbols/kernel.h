/* Names kernel addresses as they were at a given time: modules and BPF programs come and go. */
#pragma once

#include "lib/perf/records.h"
#include "lib/symbols/frame.h"
#include "lib/symbols/kernel_identity.h"

struct kernel_symbols;

/* A variable of the kernel's. Its address stays 0 if the kernel lists only functions. */
struct kernel_variable {
	const char *name;
	uint64_t address;
};

/*
 * Reads the lists, as /proc has them. To miss nothing, listen for KSYMBOL records first.
 * What cannot be read only leaves frames unknown. `variables`, if given, ends with no name.
 */
struct kernel_symbols *kernel_symbols_new(const char *kallsyms_path, const char *modules_path,
					  struct kernel_variable *variables);
struct kernel_symbols *kernel_symbols_of_host(struct kernel_variable *variables);
void kernel_symbols_free(struct kernel_symbols *symbols);

void kernel_symbols_apply(struct kernel_symbols *symbols, const struct perf_ksymbol *record,
			  uint64_t time);
/* Modules announce nothing, so call this before each batch of stacks. */
void kernel_symbols_refresh(struct kernel_symbols *symbols, uint64_t now);

/* `address` is that of an instruction, not one that a call returns to. */
struct frame kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address, uint64_t time);
void kernel_symbols_name_stack(struct kernel_symbols *symbols, const uint64_t *addresses,
			       size_t count, uint64_t time, struct frame *frames);
/* Whether this is where an interrupt or exception enters: the next frame is what it stopped. */
bool frame_is_interrupt_entry(const struct frame *frame);

struct kernel_identity kernel_symbols_identity(const struct kernel_symbols *symbols);
