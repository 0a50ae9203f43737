// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Programs that call a helper which can be probed. The tests know their lines. */
#include "kernel.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

static __noinline int subprogram(struct __sk_buff *packet)
{
	return bpf_get_socket_uid(packet) == 1;
}

SEC("socket")
int even(struct __sk_buff *packet)
{
	return bpf_get_socket_uid(packet) == 2;
}

SEC("socket")
int odd(struct __sk_buff *packet)
{
	return subprogram(packet) + 3;
}

SEC("fexit/__x64_sys_epoll_wait")
int around_wait(void *context)
{
	return 0;
}
