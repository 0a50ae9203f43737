// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* epollcount's BPF object: includes the backends, and follows task renames, exits and forks. */
#include "epollcount/awaited_reads.bpf.h"
#include "epollcount/fentry.bpf.h"
#include "epollcount/fprobe.bpf.h"
#include "epollcount/kernel_names.bpf.h"
#include "epollcount/registrations.bpf.h"
#include "epollcount/row_requests.bpf.h"
#include "epollcount/scheduler.bpf.h"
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
 * From Linux 7.2, tracepoint programs are preemptible, so __bpf_trace_run() can skip
 * forget_thread(). It never skips this program, because wake_up_new_task() fires the tracepoint
 * with interrupts off. Cleaning up here keeps a new task from inheriting the thread slot or process
 * row of a dead task that had the same address or pid.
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
