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

SEC("raw_tp/sys_enter")
int nothing_on_entry(void *ctx)
{
	return 0;
}

SEC("raw_tp/sys_exit")
int nothing_on_exit(void *ctx)
{
	return 0;
}

SEC("tp_btf/sched_switch")
int nothing_on_switch(void *ctx)
{
	return 0;
}

SEC("raw_tp/sched_waking")
int nothing_on_wakeup(void *ctx)
{
	return 0;
}
