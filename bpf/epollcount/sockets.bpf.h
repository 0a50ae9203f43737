/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads what is queued on another process's sockets. Run through BPF_PROG_TEST_RUN. */
#pragma once

#include "epollcount/task_state.bpf.h"

#define IPPROTO_TCP 6
#define TCP_ESTABLISHED 1
#define TCP_FIN_WAIT1 4
#define TCP_FIN_WAIT2 5
#define RCV_SHUTDOWN 1
#define LONGEST_WAKEUP 8
#define MAX_BUFFERS_READ 32
/*
 * The verifier follows every round of a loop, but a global function only once. So a long loop calls
 * one that makes this many rounds.
 */
#define ROUNDS_PER_CALL 16

/* The result of read_socket_queues(). */
static struct socket_queues socket_queues;
struct listener_batch listener_batch;

_Static_assert(FDS_PER_BATCH % ROUNDS_PER_CALL == 0 &&
		       2 * REGISTRATIONS_PER_BATCH % ROUNDS_PER_CALL == 0,
	       "a batch is a whole number of calls");

/* For a TCP or Unix socket: struct socket_queues's `arrivals`. */
static __always_inline __u32 arrivals_of(const struct sock *sock)
{
	const struct sock_common *common = (const void *)sock;
	const struct tcp_sock *tcp = (const void *)sock;
	__u32 count = BPF_CORE_READ(common, skc_family) != AF_UNIX &&
				      bpf_core_type_exists(struct tcp_sock)
			      ? BPF_CORE_READ(tcp, rcv_nxt)
			      : BPF_CORE_READ(sock, sk_receive_queue.qlen);

	return count << 1 | (BPF_CORE_READ_BITFIELD_PROBED(sock, sk_shutdown) & RCV_SHUTDOWN);
}

static __always_inline bool has_named_end(const struct sock *sock)
{
	const struct unix_sock *own = (const void *)sock, *peer;

	if (!bpf_core_type_exists(struct unix_sock))
		return false;
	peer = (const void *)BPF_CORE_READ(own, peer);
	return BPF_CORE_READ(own, addr) || BPF_CORE_READ(peer, addr);
}

static __always_inline void read_tcp_queues(const struct sock *sock, __u8 state)
{
	const struct tcp_sock *tcp = (const void *)sock;
	__u32 read_to = BPF_CORE_READ(tcp, copied_seq);
	__u32 unread = BPF_CORE_READ(tcp, rcv_nxt) - read_to;
	bool has_fin = state != TCP_ESTABLISHED && state != TCP_FIN_WAIT1 && state != TCP_FIN_WAIT2;

	if (state == TCP_LISTEN) {
		const struct sock_common *first =
			(const void *)BPF_CORE_READ((const struct inet_connection_sock *)sock,
						    icsk_accept_queue.rskq_accept_head);

		socket_queues.queued = BPF_CORE_READ(sock, sk_ack_backlog);
		/*
		 * A request_sock's memory is soon used again, but seldom for the same peer's port.
		 */
		socket_queues.position = (__u64)first ^ (__u64)BPF_CORE_READ(first, skc_dport)
								<< 48;
		return;
	}
	if (unread && BPF_CORE_READ(sock, sk_receive_queue.qlen))
		socket_queues.queued = unread - has_fin;
	socket_queues.position = read_to;
	socket_queues.holds_back = !BPF_CORE_READ(tcp, rcv_wnd) ||
				   (__u32)BPF_CORE_READ(sock, sk_backlog.rmem_alloc.counter) >
					   BPF_CORE_READ(sock, sk_rcvbuf) / 4U * 3;
	socket_queues.written = BPF_CORE_READ(tcp, write_seq);
	socket_queues.is_congested = socket_queues.written != BPF_CORE_READ(tcp, snd_nxt);
}

/* Adds the buffer's bytes to `socket_queues.queued`, and returns the next buffer. */
__noinline __u64 count_buffer(__u64 address)
{
	const struct sk_buff *buffer = (const void *)address;

	socket_queues.queued += BPF_CORE_READ(buffer, len);
	return (__u64)BPF_CORE_READ(buffer, next);
}

__noinline __u32 bytes_in_buffers(__u64 first, __u64 count)
{
	socket_queues.queued = 0;
	for (__u64 i = 0; i < MAX_BUFFERS_READ && i < count; i++)
		first = count_buffer(first);
	return socket_queues.queued;
}

/* A listener's queue has a buffer for each connection. Bytes past MAX_BUFFERS_READ are left out. */
static __always_inline void read_unix_queues(const struct sock *sock, __u8 state)
{
	const unsigned long no_space = 1 << 2; /* SOCK_NOSPACE */
	const struct sk_buff *buffer = BPF_CORE_READ(sock, sk_receive_queue.next);
	__u32 count = BPF_CORE_READ(sock, sk_receive_queue.qlen), consumed = 0, bytes;
	const struct sock *peer;

	socket_queues.position = (__u64)buffer;
	if (state == TCP_LISTEN && count && bpf_core_type_exists(struct unix_sock)) {
		const struct unix_sock *unaccepted = (const void *)BPF_CORE_READ(buffer, sk);

		/* A buffer's memory is soon used again, but the client's inode number is not. */
		socket_queues.position ^=
			BPF_CORE_READ(unaccepted, peer, sk_socket, file, f_inode, i_ino);
	}
	if (state == TCP_LISTEN || !bpf_core_type_exists(struct unix_sock)) {
		socket_queues.queued = state == TCP_LISTEN ? count : 0;
		return;
	}
	if (count) {
		const struct unix_skb_parms *parameters = (const void *)&buffer->cb;

		consumed = BPF_CORE_READ(parameters, consumed);
	}
	bytes = bytes_in_buffers((__u64)buffer, count);
	socket_queues.position += consumed;
	socket_queues.queued = bytes > consumed ? bytes - consumed : 0;
	/* The sender's buffer limits the queue. */
	peer = BPF_CORE_READ((const struct unix_sock *)sock, peer);
	socket_queues.holds_back = count > MAX_BUFFERS_READ ||
				   bytes > BPF_CORE_READ(peer, sk_sndbuf) / 2U ||
				   (BPF_CORE_READ(peer, sk_socket, flags) & no_space);
	socket_queues.has_only_wakeups = !consumed && bytes <= count * LONGEST_WAKEUP;
	socket_queues.is_congested = BPF_CORE_READ(peer, sk_receive_queue.qlen) != 0;
	if (has_named_end(sock))
		return;
	/* Both ends of a pair may be in one loop, where unread bytes must not excuse themselves. */
	socket_queues.kind = SOCKET_PAIR;
	socket_queues.is_congested &= (BPF_CORE_READ(sock, sk_socket, flags) & no_space) != 0;
}

static __always_inline __u64 pipe_position(struct file *file)
{
	const struct pipe_inode_info *pipe = BPF_CORE_READ(file, private_data);
	__u64 tail = BPF_CORE_READ(pipe, tail);
	const struct pipe_buffer *buffer = (const void *)BPF_CORE_READ(pipe, bufs) +
					   (tail & (BPF_CORE_READ(pipe, ring_size) - 1)) *
						   bpf_core_type_size(struct pipe_buffer);

	return tail << 32 | BPF_CORE_READ(buffer, offset);
}

__noinline int read_socket_queues(__u64 file)
{
	const struct sock *sock = sock_of((struct file *)file);
	const struct sock_common *common = (const void *)sock;
	__u16 family;
	__u8 state;

	socket_queues = (struct socket_queues){ 0 };
	if (!sock) {
		if (is_pipe((struct file *)file))
			socket_queues.position = pipe_position((struct file *)file);
		return 0;
	}
	family = BPF_CORE_READ(common, skc_family);
	state = BPF_CORE_READ(common, skc_state);
	if (family == AF_UNIX)
		read_unix_queues(sock, state);
	else if ((family == AF_INET || family == AF_INET6) &&
		 BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP &&
		 bpf_core_type_exists(struct tcp_sock))
		read_tcp_queues(sock, state);
	else
		return 0;
	if (state == TCP_LISTEN)
		socket_queues.kind = SOCKET_LISTENER;
	else if (!socket_queues.kind)
		socket_queues.kind = SOCKET_CONNECTION;
	socket_queues.arrivals = arrivals_of(sock);
	socket_queues.holds_back |= socket_queues.queued < (__u32)BPF_CORE_READ(sock, sk_rcvlowat);
	return 0;
}

__noinline int list_if_queued(__u64 task, __s32 fd)
{
	struct file *file = file_of((struct task_struct *)task, fd);
	const struct sock_common *common = file ? (const void *)sock_of(file) : NULL;
	__u64 index = listener_batch.count;

	if (!common || BPF_CORE_READ(common, skc_state) != TCP_LISTEN)
		return 0;
	read_socket_queues((__u64)file);
	OPAQUE(index);
	if (index < LISTENERS_PER_BATCH && socket_queues.queued) {
		listener_batch.items[index].file = (__u64)file;
		listener_batch.items[index].fd = fd;
		listener_batch.items[index].queues = socket_queues;
		listener_batch.count++;
	}
	return 0;
}

__noinline int list_some_listeners(__u64 task, __u64 first_fd)
{
	for (__u64 i = 0; i < ROUNDS_PER_CALL && first_fd + i < listener_batch.table_size; i++)
		list_if_queued(task, (__s32)(first_fd + i));
	return 0;
}

/* Reads the fd table, since a listener that is no longer served may be in no epoll instance. */
static __always_inline int list_listeners(struct task_struct *task)
{
	listener_batch.count = 0;
	listener_batch.table_size = BPF_CORE_READ(task, files, fdt, max_fds);
	for (__u64 i = 0; i < FDS_PER_BATCH; i += ROUNDS_PER_CALL)
		list_some_listeners((__u64)task, (__u32)listener_batch.first_fd + i);
	return 0;
}
