/*
 * Asks the program's own dynamic linker, with --list, which runs none of the program's code. Only
 * that knows all of RPATH, ld.so.cache and the directories for the CPU's features.
 */
#include "probesample/sites/loader.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/symbols/sections.h"
#include "probesample/sites/locate.h"

/* BINPRM_BUF_SIZE */
#define SCRIPT_LINE_SIZE 256

/* The program that a "#!" line names, also through env; or else `path` itself. */
static const char *interpreter_of(const char *path)
{
	char line[SCRIPT_LINE_SIZE] = "", first[SCRIPT_LINE_SIZE], second[SCRIPT_LINE_SIZE];
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), words = 0;

	if (read(fd, line, sizeof(line) - 1) > 0) {
		line[strcspn(line, "\n")] = '\0';
		words = sscanf(line, "#! %255s %255s", first, second);
	}
	close(fd);
	if (words < 1)
		return path;
	return locate_program(words == 2 && !strcmp(basename(first), "env") ? second : first);
}

/* Interned, or NULL. */
static const char *dynamic_linker_of(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	Elf *elf = fd < 0 ? NULL : elf_begin_reading(fd);
	struct cursor name = elf ? elf_section_cursor(elf, ".interp") : (struct cursor){ 0 };
	const char *linker = name.next ? intern_and_free(xstrndup((const char *)name.next,
								  (size_t)(name.end - name.next)))
				       : NULL;

	elf_end(elf);
	close(fd);
	return linker && text_starts_with(basename(linker), "ld-") ? linker : NULL;
}

/* The caller frees it. */
static char *run_linker(const char *linker, char *program)
{
	char *argv[] = { (char *)linker, "--list", program, NULL }, *text;
	int out = memfd_create("libraries", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out, STDERR_FILENO);
	if (!posix_spawn(&pid, linker, &actions, NULL, argv, environ))
		waitpid(pid, NULL, 0);
	posix_spawn_file_actions_destroy(&actions);
	text = file_read("/proc/self/fd/%d", out);
	close(out);
	return text;
}

/* A line is "\tname => path (address)", or "\tpath (address)". */
static void add_line(needed_list *libraries, char *line)
{
	char *arrow = strstr(line, " => "), *end = strrchr(line, '(');
	const char *path = arrow ? arrow + strlen(" => ") : line + 1;

	if (*line != '\t' || !end || end <= path || !strchr(path, '/'))
		return;
	end[-1] = '\0';
	if (arrow)
		*arrow = '\0';
	*vector_push(libraries) =
		(struct needed_library){ intern(basename(line + 1)), intern(path) };
}

const needed_list *loader_list_libraries(const char *program)
{
	static struct table known;
	bool is_new;
	needed_list *libraries =
		table_get(&known, program, strlen(program), sizeof(*libraries), &is_new);
	const char *found = is_new ? locate_program(program) : NULL, *linker;
	/* $ORIGIN is the directory of the file itself, and not of a link to it. */
	char *path = found ? realpath(interpreter_of(found) ?: "", NULL) : NULL, *text, *rest,
	     *line;

	linker = path ? dynamic_linker_of(path) : NULL;
	rest = text = linker ? run_linker(linker, path) : NULL;
	while ((line = strsep(&rest, "\n")))
		add_line(libraries, line);
	free(text);
	free(path);
	return libraries;
}
