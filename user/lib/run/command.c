/* Forks COMMAND, holds it on a pipe until tracing starts, and reaps it. */
#include "lib/run/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/paths.h"

#define EXIT_TIMEOUT_NS (2 * NS_PER_SECOND)

static _Noreturn void run_child(char **argv, int release_fd)
{
	char go;
	int errnum;

	if (read(release_fd, &go, 1) != 1)
		_exit(0);
	execvp(argv[0], argv);
	errnum = errno;
	log_note("cannot run %s: %s", argv[0], strerror(errnum));
	_exit(errnum == ENOENT ? 127 : 126);
}

int command_prepare(struct command *command, char **argv)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return error_system(errno, "cannot start %s", argv[0]);
	*command = (struct command){ .argv = argv, .pid = fork(), .release_fd = ends[1] };
	if (!command->pid) {
		close(ends[1]);
		run_child(argv, ends[0]);
	}
	close(ends[0]);
	return command->pid < 0 ? error_system(errno, "cannot start %s", argv[0]) : 0;
}

static void close_release(struct command *command)
{
	close(command->release_fd);
	command->release_fd = -1;
}

void command_release(struct command *command)
{
	if (write(command->release_fd, "", 1) != 1)
		log_verbose("%s ended before it was started", command->argv[0]);
	close_release(command);
}

bool command_has_ended(struct command *command)
{
	int status;

	if (command->pid > 0 && !command->has_ended &&
	    waitpid(command->pid, &status, WNOHANG) == command->pid) {
		command->has_ended = true;
		command->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
	return command->has_ended;
}

void command_end(struct command *command)
{
	uint64_t deadline = clock_now_ns() + EXIT_TIMEOUT_NS;

	if (command->pid <= 0 || command_has_ended(command))
		return;
	if (command->release_fd >= 0)
		close_release(command);
	else
		kill(command->pid, SIGTERM);
	while (!command_has_ended(command) && clock_now_ns() < deadline)
		clock_sleep(5 * NS_PER_MS);
	/* The command may be saving its data, so leave SIGKILL to the user. */
	if (!command->has_ended) {
		log_note("%s (pid %d) is still running after SIGTERM", command->argv[0],
			 command->pid);
		command->pid = 0;
	}
}

void command_protect_files(char **argv)
{
	const char *role = "one of the command's files";
	char *directories, *rest, *directory;

	if (!argv || !argv[0])
		return;
	path_protect_fd(STDIN_FILENO, role);
	for (char **word = argv; *word; word++) {
		path_protect(*word, role);
		if (strchr(*word, '='))
			path_protect(strchr(*word, '=') + 1, role);
	}
	rest = directories = xstrdup(getenv("PATH") ?: "");
	while (!strchr(argv[0], '/') && (directory = strsep(&rest, ":"))) {
		char *path = xasprintf("%s/%s", directory, argv[0]);

		path_protect(path, role);
		free(path);
	}
	free(directories);
}
