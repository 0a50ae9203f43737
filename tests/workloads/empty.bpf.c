// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* BPF programs that do nothing, for measuring the cost of a bare probe. */
#include "kernel.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

SEC("kprobe")
int nothing(void *ctx)
{
	return 0;
}

SEC("fentry/__x64_sys_epoll_wait")
int nothing_on_wait(void *ctx)
{
	return 0;
}
