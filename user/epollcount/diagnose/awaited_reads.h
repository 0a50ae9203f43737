/* Has BPF wait for a process's next read of a socket: see bpf/epollcount/awaited_reads.bpf.h. */
#pragma once

#include "epollcount/inspect/task_state.h"

/* A zeroed one, with its `skel` set, is ready. */
struct awaited_reads {
	struct epollcount_bpf *skel;
	struct bpf_link *link;
	size_t count;
};

/* False if there is no room, or if the program cannot be attached. */
bool awaited_reads_add(struct awaited_reads *reads, struct fd_use_key key,
		       const struct registration *socket);
enum pause_end awaited_reads_end(const struct awaited_reads *reads, struct fd_use_key key);
void awaited_reads_remove(struct awaited_reads *reads, struct fd_use_key key);
/* Detaches the program, which costs every system call on the host, if no read is awaited. */
void awaited_reads_trim(struct awaited_reads *reads);
