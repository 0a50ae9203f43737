/* One row for each, with the sign by which its file is known. */
#include "probesample/attach/copiers.h"

#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/symbols/sections.h"

/* They all copy before they do any work. */
#define START_SECONDS 10
#define PF_LINUX_HUGETLB 0x100000

static bool is_node(const struct elf_file *file)
{
	return elf_find_section(file->elf, "lpstub") != NULL;
}

static bool asks_for_large_pages(const char *word)
{
	const char *option = strstr(word, "--use-largepages") ?: strstr(word, "--use_largepages");

	return option && !text_starts_with(option + strlen("--use-largepages"), "=off");
}

static bool is_clickhouse(const struct elf_file *file)
{
	return elf_find_section(file->elf, ".clickhouse.hash") ||
	       elf_file_find_symbol(file, "_ZN2DB15remapExecutableEv");
}

/* BOLT keeps its command line in this note. */
static bool is_hugified(const struct elf_file *file)
{
	return elf_section_has_text(file->elf, ".note.bolt_info", "-hugify");
}

/* Any segment that is aligned for it can be remapped, but its linker script also sets a flag. */
static bool is_for_hugetlbfs(const struct elf_file *file)
{
	vector_for_each(segment, &file->code_segments)
		if (segment->p_flags & PF_LINUX_HUGETLB)
			return true;
	return elf_section_has_text(file->elf, ".dynstr", "libhugetlbfs.so");
}

const struct copier *copier_of(const struct elf_file *file)
{
	static const struct copier copiers[] = {
		{ "under --use-largepages", "run it without that option", is_node,
		  asks_for_large_pages },
		{ "if remap_executable is set",
		  "start it first, and use -p once it has run for 10 s", is_clickhouse },
		{ "since BOLT built it with -hugify", "probe a build without that option",
		  is_hugified },
		{ "through libhugetlbfs", "probe a build that is not linked for that",
		  is_for_hugetlbfs },
	};

	for (size_t i = 0; i < ARRAY_SIZE(copiers); i++)
		if (copiers[i].recognises(file))
			return &copiers[i];
	return NULL;
}

/* The start time is the 20th field after the name, in clock ticks since boot. */
static bool is_starting(uint32_t pid)
{
	char *stat = file_read("/proc/%u/stat", pid);
	const char *field = stat ? strrchr(stat, ')') : NULL;
	long age = 0;

	for (int i = 0; field && i < 20; i++)
		field = strchr(field + 1, ' ');
	if (field)
		age = file_read_number("/proc/uptime", 0) -
		      strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK);
	free(stat);
	return age < START_SECONDS;
}

bool copier_may_copy_in(const struct copier *copier, uint32_t pid)
{
	return !copier->is_switched_on_by
		       ? is_starting(pid)
		       : file_has_word((int)pid, "cmdline", copier->is_switched_on_by) ||
				 file_has_word((int)pid, "environ", copier->is_switched_on_by);
}

static bool has_word(char *const *words, bool (*matches)(const char *word))
{
	while (*words && !matches(*words))
		words++;
	return *words != NULL;
}

bool copier_may_copy_for(const struct copier *copier, char *const *command)
{
	return !copier->is_switched_on_by || has_word(command, copier->is_switched_on_by) ||
	       has_word(environ, copier->is_switched_on_by);
}
