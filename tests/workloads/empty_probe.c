/*
 * empty_probe ELF FUNCTION COMMAND...: runs a command under a uprobe whose program does nothing.
 * With "-" for ELF, FUNCTION lists the hooks of empty.bpf.c instead, as in "entry,exit".
 */
#include <bpf/libbpf.h>
#include <sys/wait.h>
#include <unistd.h>

#include "empty.skel.h"
#include "workload.h"

int main(int argc, char **argv)
{
	struct empty_bpf *skel = argc > 3 ? empty_bpf__open() : NULL;
	bool is_uprobe = skel && strcmp(argv[1], "-") != 0;
	LIBBPF_OPTS(bpf_uprobe_opts, options);
	struct bpf_program *program;
	int status = 1;

	require(skel != NULL, "open");
	bpf_object__for_each_program(program, skel->obj) {
		const char *hook = strrchr(bpf_program__name(program), '_');

		bpf_program__set_autoload(program, hook ? !is_uprobe && strstr(argv[2], hook + 1)
							: is_uprobe);
	}
	require(!empty_bpf__load(skel) && !empty_bpf__attach(skel), "load");
	options.func_name = argv[2];
	require(!is_uprobe || bpf_program__attach_uprobe_opts(skel->progs.nothing, -1, argv[1], 0,
							      &options),
		"attach");
	if (!fork()) {
		execvp(argv[3], argv + 3);
		_exit(127);
	}
	wait(&status);
	return status != 0;
}
