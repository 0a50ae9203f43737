/* Parts a forked process from the recorder's signals, process group and descriptors. */
#include "probesample/attach/helper_process.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/base/file.h"

/* Users stop a program by its name, and a terminal by its process group. */
void helper_process_begin(const char *name, pid_t recorder)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	prctl(PR_SET_NAME, name);
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != recorder)
		_exit(0);
}

static void note_descriptor(void *descriptors, uint32_t fd)
{
	*vector_push((id_list *)descriptors) = (int)fd;
}

void helper_process_close_others(const id_list *needed)
{
	id_list descriptors = { 0 };

	for_each_number_in("/proc/self/fd", UINT64_MAX, note_descriptor, &descriptors);
	vector_for_each(fd, &descriptors)
		if (*fd != STDERR_FILENO && !id_list_has(needed, *fd))
			close(*fd);
	vector_free(&descriptors);
}
