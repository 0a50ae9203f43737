/* Opens user-supplied paths safely: no input may hang a run, and no output may destroy an input. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ANY_SIZE UINT64_MAX

/*
 * Opens an input file of at most `limit` bytes, and protects it as path_protect() does. With
 * `takes_pipe`, an anonymous pipe such as the shell's <(...) is accepted; a named FIFO never is,
 * since it may have no writer. Returns the descriptor, or a negative errno with a usage error set.
 */
int path_open_input(const char *path, uint64_t limit, bool takes_pipe);
/* The checks of path_open_input(), for a path that a library will open by itself. */
int path_check_input(const char *path, uint64_t limit);
bool path_is_elf(const char *path);
/*
 * Forbids using this file as an output, if it is a regular file. `role` completes the error "cannot
 * write X: it is ...", for example "the recording itself".
 */
void path_protect(const char *path, const char *role);
void path_protect_fd(int fd, const char *role);

/* Fails if the output is a protected file or any ELF file. */
int path_check_output(const char *path);
int path_check_output_fd(int fd, const char *name);
/*
 * Opens without truncating, and refuses another user's link. Returns the descriptor. A new file is
 * for its owner alone, since reports hold addresses, stacks and values.
 */
int path_open_output(const char *path);
/* For a file that this run has just created. */
void path_give_to_sudo_caller(int fd);
