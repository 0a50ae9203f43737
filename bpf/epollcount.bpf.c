// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Counts each epoll wait as it is entered, and measures it as it returns. */
#include "epollcount/fentry.bpf.h"
#include "epollcount/fprobe.bpf.h"
#include "epollcount/registrations.bpf.h"
#include "epollcount/row_requests.bpf.h"
#include "epollcount/tracepoint.bpf.h"

SEC("raw_tp/task_rename")
int BPF_PROG(follow_rename, struct task_struct *task, const char *comm)
{
	return on_rename(task, comm);
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(forget_thread, struct task_struct *task)
{
	return on_task_exit(task);
}

/*
 * From Linux 7.2 the kernel can skip forget_thread(), but never this, which runs with interrupts
 * off. So a new task inherits nothing from the last one with its address or its id.
 */
SEC("raw_tp/sched_wakeup_new")
int BPF_PROG(clear_reused_task, struct task_struct *task)
{
	struct thread *thread = find_thread((__u64)task);

	if (thread)
		remove_thread(thread);
	if (BPF_CORE_READ(task, pid) == BPF_CORE_READ(task, tgid))
		end_row(find_row(process_detail(task), ROW_PROCESS, 0));
	return 0;
}
