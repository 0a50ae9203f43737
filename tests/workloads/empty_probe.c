/*
 * empty_probe ELF FUNCTION COMMAND...: runs a command under a uprobe whose program does nothing.
 * With "-" for both, under such an fentry program on epoll_wait.
 */
#include <bpf/libbpf.h>
#include <sys/wait.h>
#include <unistd.h>

#include "empty.skel.h"
#include "workload.h"

int main(int argc, char **argv)
{
	struct empty_bpf *skel = argc > 3 ? empty_bpf__open() : NULL;
	bool is_fentry = skel && !strcmp(argv[1], "-");
	LIBBPF_OPTS(bpf_uprobe_opts, options);
	int status = 1;

	require(skel != NULL, "open");
	bpf_program__set_autoload(skel->progs.nothing_on_wait, is_fentry);
	require(!empty_bpf__load(skel), "load");
	options.func_name = argv[2];
	require((is_fentry ? bpf_program__attach(skel->progs.nothing_on_wait)
			   : bpf_program__attach_uprobe_opts(skel->progs.nothing, -1, argv[1], 0,
							     &options)) != NULL,
		"attach");
	if (!fork()) {
		execvp(argv[3], argv + 3);
		_exit(127);
	}
	wait(&status);
	return status != 0;
}
