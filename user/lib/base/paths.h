/* The files that the user names. No input may hang a run, and no output may destroy an input. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ANY_SIZE UINT64_MAX

/*
 * Opens a regular file of at most `limit` bytes, and protects it. With `takes_pipe`, the shell's
 * <(...) will do too; a named FIFO never does, since it may have no writer.
 * Returns the descriptor, or a negative errno with a usage error set.
 */
int path_open_input(const char *path, uint64_t limit, bool takes_pipe);
/* The same checks, for a library that opens the path by itself. */
int path_check_input(const char *path, uint64_t limit);
bool path_is_elf(const char *path);
/* Each keeps outputs off that file, if it is a regular one. `role` is as "the recording itself". */
void path_protect(const char *path, const char *role);
void path_protect_fd(int fd, const char *role);

/* Fails if writing or replacing the file would destroy a protected one, or a program. */
int path_check_output(const char *path);
int path_check_output_fd(int fd, const char *name);
/* Opens without truncating, and never through another user's link. Returns the descriptor. */
int path_open_output(const char *path);
