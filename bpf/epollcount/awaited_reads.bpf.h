/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Tells why a process at last reads a socket that it had left unread: by its own choice, or because
 * the peer sent more, and epoll reported that.
 *
 * User space's scans cannot tell, since the socket may be read, answered and closed between two.
 * It adds such sockets to `awaited_reads`, and attaches the program only while there are any.
 */
#pragma once

#include "epollcount/capture.bpf.h"
#include "epollcount/sockets.bpf.h"

#define MSG_PEEK 2

HASH_MAP(awaited_reads, struct fd_use_key, struct awaited_read, EPOLL_MAX_UNREAD_SOCKETS);
MAP_ACCESS(awaited_reads, struct awaited_read)

/* Whether the call takes bytes from the fd in its first argument. Native ABI only. */
static __always_inline bool takes_bytes(__u32 number, const struct syscall_arguments *arguments)
{
	if (number == RECVFROM || number == RECVMMSG)
		return !(arguments->at[3] & MSG_PEEK);
	if (number == RECVMSG)
		return !(arguments->at[2] & MSG_PEEK);
	return number == SPLICE || is_read(number, arguments);
}

SEC("raw_tp/sys_enter")
int BPF_PROG(await_read, const struct pt_regs *regs, long number)
{
	struct syscall_arguments arguments = { { [2] = 1 } };
	struct awaited_read *awaited;
	struct fd_use_key key;
	struct file *file;

	/* With made-up arguments first, so that other calls need not have theirs read. */
	if (!takes_bytes((__u32)number, &arguments))
		return 0;
	arguments = syscall_arguments(regs, false, false);
	key = (struct fd_use_key){ (__u32)(bpf_get_current_pid_tgid() >> 32),
				   (__u32)arguments.at[0] };
	awaited = bpf_map_lookup_elem(&awaited_reads, &key);
	if (!awaited || awaited->end || is_in_32bit_syscall(current_task()) ||
	    !takes_bytes((__u32)number, &arguments))
		return 0;
	file = file_of(current_task(), key.fd);
	if ((__u64)file != awaited->file)
		return 0;
	/* On the ready list, new bytes are still to be reported. */
	awaited->end = arrivals_of(sock_of(file)) == awaited->arrivals ||
				       is_on_ready_list((const struct epitem *)awaited->item)
			       ? PAUSE_ENDED_BY_PROGRAM
			       : PAUSE_ENDED_BY_PEER;
	return 0;
}
