/* Reads the running kernel's code through BPF, and falls back on kretprobes. */
#include "probesample/returns/kernel_returns.h"

#include "lib/base/notes.h"
#include "lib/symbols/kallsyms.h"
#include "probesample/code/kernel_memory.h"
#include "probesample/returns/callers.h"
#include "probesample/returns/exits.h"

/* Each kprobe takes some 40 ms to detach. */
#define MOST_EXITS 128
#define MOST_EXITS_IN_ALL 1024

static bool read_kernel(const struct code *code, uint64_t address, void *into, size_t size)
{
	(void)code;
	return kernel_memory_read(address, into, size);
}

static bool add_symbol(void *symbols, const struct kallsyms_line *line)
{
	kallsyms_add_to(symbols, line);
	return true;
}

void kernel_returns_fall_back(struct site *site, const char *reason)
{
	if (site->returns.replaces_address)
		return;
	site->returns.replaces_address = true;
	site->returns.unfollowed = reason;
	note_add("kretprobe",
		 "%s also has a kretprobe, since %s. That has about ten slots for all tasks "
		 "together, and a return that no other probe sees either counts in `lost`.",
		 site->function, reason);
}

int kernel_returns_find(struct sites *sites)
{
	struct symtab symbols = { 0 };
	struct code_unit kernel = { { native_decode, &symbols, read_kernel } };
	struct exit_finder finder = { sites, MOST_EXITS };
	int err = kallsyms_for_each(KALLSYMS_PATH, add_symbol, &symbols);
	size_t exits = 0;

	symtab_finish(&symbols, UINT64_MAX);
	vector_for_each(site, &sites->all) {
		/* An earlier way of counting may have been tried. */
		vector_free(&site->returns.exits);
		site->returns = (struct site_returns){ 0 };
		if (err || site->skipped)
			continue;
		if (!site->address)
			site->returns.unfollowed = "the kernel hides its address";
		else if (exits >= MOST_EXITS_IN_ALL)
			site->returns.unfollowed = "the sites have too many exits in all";
		else
			exits_find(&finder, &kernel, site);
		exits += site->returns.exits.count;
		if (site->returns.unfollowed)
			kernel_returns_fall_back(site, site->returns.unfollowed);
	}
	callers_find(&kernel.code, sites, MOST_EXITS, MOST_EXITS_IN_ALL);
	code_unit_close(&kernel);
	symtab_free(&symbols);
	return err;
}
