/* Knows the client's cache directories, and runs the client with a deadline. */
#include "lib/symbols/debuginfod.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/notes.h"

#define DEFAULT_SECONDS 120

bool debuginfod_is_enabled;

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* getpwnam() would load NSS modules, which a static program cannot. */
static char *home_of(const char *user)
{
	FILE *users = user ? fopen("/etc/passwd", "re") : NULL;
	const struct passwd *entry;
	char *home = NULL;

	while (users && !home && (entry = fgetpwent(users)))
		if (!strcmp(entry->pw_name, user))
			home = xstrdup(entry->pw_dir);
	if (users)
		fclose(users);
	return home;
}

/* As debuginfod_query_server() chooses it. `cache_home` may be NULL. */
static char *cache_in(const char *home, const char *cache_home)
{
	char *old = xasprintf("%s/.debuginfod_client_cache", home);

	if (!access(old, F_OK))
		return old;
	free(old);
	return cache_home ? xasprintf("%s/debuginfod_client", cache_home)
			  : xasprintf("%s/.cache/debuginfod_client", home);
}

char *debuginfod_cache_path(const struct build_id *id, bool for_sudo_user)
{
	char *home = for_sudo_user ? home_of(variable("SUDO_USER")) : NULL, *path;

	if (for_sudo_user)
		path = home ? cache_in(home, NULL) : NULL;
	else if (variable("DEBUGINFOD_CACHE_PATH"))
		path = xstrdup(variable("DEBUGINFOD_CACHE_PATH"));
	else
		path = cache_in(variable("HOME") ?: "/", variable("XDG_CACHE_HOME"));
	if (path)
		xappendf(&path, "/", "%s/debuginfo", build_id_text(id));
	free(home);
	return path;
}

/* Returns an errno. The client's stdout and stderr both go to `out`. */
static int spawn_client(const struct build_id *id, int out, pid_t *pid)
{
	char *argv[] = { "debuginfod-find", "debuginfo", (char *)build_id_text(id), NULL };
	posix_spawn_file_actions_t actions;
	int errnum;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out, STDERR_FILENO);
	errnum = posix_spawnp(pid, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return errnum;
}

/* Keeps the last line, which is the path or the error. False if time runs out first. */
static bool read_last_line(int fd, uint64_t seconds, char line[PATH_MAX])
{
	uint64_t deadline = clock_now_ns() + seconds * NS_PER_SECOND;
	size_t length = 0;
	char byte;

	while (clock_now_ns() < deadline) {
		if (poll(&(struct pollfd){ fd, POLLIN }, 1, 100) <= 0)
			continue;
		if (read(fd, &byte, 1) <= 0)
			return true;
		if (byte == '\n' || length == PATH_MAX - 1) {
			length = 0;
		} else {
			line[length++] = byte;
			line[length] = '\0';
		}
	}
	return false;
}

static int run_client(const struct build_id *id, char line[PATH_MAX])
{
	int seconds = (int)strtol(variable("DEBUGINFOD_MAXTIME") ?: "", NULL, 10);
	int ends[2], errnum, status = -1;
	bool is_in_time = false;
	pid_t pid;

	seconds = seconds > 0 ? seconds : DEFAULT_SECONDS;
	if (pipe2(ends, O_CLOEXEC))
		return error_system(errno, "cannot make a pipe");
	errnum = spawn_client(id, ends[1], &pid);
	close(ends[1]);
	if (!errnum) {
		is_in_time = read_last_line(ends[0], (uint64_t)seconds, line);
		if (!is_in_time)
			kill(pid, SIGKILL);
		waitpid(pid, &status, 0);
	}
	close(ends[0]);
	if (errnum)
		return error_system(errnum, "cannot run debuginfod-find (Debian: debuginfod)");
	if (!is_in_time)
		return error_failed("debuginfod-find was stopped after %d s: DEBUGINFOD_MAXTIME "
				    "can give it longer",
				    seconds);
	if (status && !variable("DEBUGINFOD_URLS"))
		return error_failed("DEBUGINFOD_URLS is not set (sudo drops it)");
	return status ? error_failed("debuginfod-find says: %s", line) : 0;
}

char *debuginfod_fetch(const struct build_id *id, const char *name)
{
	char line[PATH_MAX] = "";

	if (!debuginfod_is_enabled || !id->size || id->is_go)
		return NULL;
	log_note("asking debuginfod for the debug information of %s", name);
	if (!run_client(id, line))
		return xstrdup(line);
	note_warn("debuginfod", "No debug information was fetched for %s: %s.", name,
		  error_message());
	return NULL;
}
