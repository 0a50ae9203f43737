/* The child process that runs `-- COMMAND`. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct command {
	char **argv;
	pid_t pid;
	int release_fd;
	bool has_ended;
	/* As a shell gives it: the exit code, or 128 plus the signal. */
	int status;
};

/*
 * Forks the child early, while this process is small and has no probe descriptors to inherit. The
 * child waits for command_release() before it calls execvp().
 */
int command_prepare(struct command *command, char **argv);
void command_release(struct command *command);
bool command_has_ended(struct command *command);
/* Ends a child that was never released, or sends SIGTERM to a running one. Waits up to 2 s. */
void command_end(struct command *command);
/* Forbids outputs to overwrite COMMAND's program, arguments or stdin. `argv` may be NULL. */
void command_protect_files(char **argv);
