/* on_terminal COMMAND...: runs it on a terminal of its own, and prints what that shows. */
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char **argv)
{
	int terminal, status = 1;
	pid_t child = argc > 1 ? forkpty(&terminal, NULL, NULL, NULL) : -1;
	char text[4096];
	ssize_t size;

	if (child < 0)
		err(1, "forkpty");
	if (!child) {
		execvp(argv[1], argv + 1);
		_exit(127);
	}
	while ((size = read(terminal, text, sizeof(text))) > 0)
		require(write(STDOUT_FILENO, text, (size_t)size) == size, "write");
	wait(&status);
	return status != 0;
}
