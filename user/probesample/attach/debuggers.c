/* Searches a program's string tables and constants, and remembers the answer for each file. */
#include "probesample/attach/debuggers.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/symbols/sections.h"

#define MOST_REMEMBERED 4096

static bool has_any(Elf *elf, const char *section, const char *const *texts)
{
	while (*texts && !elf_section_has_text(elf, section, *texts))
		texts++;
	return *texts != NULL;
}

static enum tracer_conflict conflict_in(Elf *elf)
{
	static const char *const leak_checks[] = { "__asan_init", "__hwasan_init", "__lsan_init",
						   "liblsan.so", NULL };
	static const char *const go_calls[] = { "/unix.ptrace", "syscall.ptrace", NULL };
	const char *names = elf_find_section(elf, ".interp") ? ".dynstr" : ".strtab";

	if (has_any(elf, names, leak_checks))
		return CONFLICT_MINDS_TRACER;
	/* sudo traces only if sudoers has it intercept commands, and is common in front of one. */
	if (elf_find_section(elf, ".gopclntab")
		    ? has_any(elf, ".gopclntab", go_calls)
		    : elf_section_has_name(elf, names, "ptrace") &&
			      !elf_section_has_text(elf, names, "libsudo_util"))
		return CONFLICT_TRACES_OTHERS;
	return elf_section_has_text(elf, ".rodata", "TracerPid") ? CONFLICT_MINDS_TRACER
								 : CONFLICT_NONE;
}

static bool preloads_sanitizer(const char *variable)
{
	return text_starts_with(variable, "LD_PRELOAD=") && strstr(variable, "san");
}

bool is_being_debugged(uint32_t tid)
{
	static const char *const debuggers[] = { "*gdb*", "lldb*", "dlv*", NULL };
	long tracer = file_read_status((int)tid, "TracerPid");
	char *name = tracer > 0 ? file_read("/proc/%ld/comm", tracer) : NULL;
	bool is_debugger = name && text_matches_any(name, debuggers);

	free(name);
	return is_debugger;
}

enum tracer_conflict tracer_conflict_of(pid_t pid)
{
	static struct table known;
	enum tracer_conflict *conflict;
	struct stat status = { 0 };
	char path[32];
	bool is_new;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return CONFLICT_NONE;
	fstat(fd, &status);
	if (table_count(&known) == MOST_REMEMBERED)
		table_clear(&known, NULL);
	conflict = table_get(
		&known, (uint64_t[]){ status.st_dev, status.st_ino, clock_ns_of(status.st_ctim) },
		3 * sizeof(uint64_t), sizeof(*conflict), &is_new);
	if (is_new) {
		Elf *elf = elf_begin_reading(fd);

		*conflict = elf ? conflict_in(elf) : CONFLICT_NONE;
		elf_end(elf);
	}
	close(fd);
	if (!*conflict && file_has_word(pid, "environ", preloads_sanitizer))
		return CONFLICT_MINDS_TRACER;
	return *conflict;
}
