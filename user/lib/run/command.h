/* The child that `-- COMMAND` names. */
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

/* Forks the child early, while the process is small and has no probes to hand down. It waits. */
int command_prepare(struct command *command, char **argv);
void command_release(struct command *command);
bool command_has_ended(struct command *command);
/* Ends a child that was never released; asks a running one to end, and waits a little for it. */
void command_end(struct command *command);
/* Keeps the run's outputs off the files that COMMAND names or reads. `argv` may be NULL. */
void command_protect_files(char **argv);
