/* Runs the read_task_state and list_descriptors BPF programs, and decodes saved registers. */
#include "epollcount/inspect/task_state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "epollcount.skel.h"
#include "lib/base/notes.h"
#include "lib/run/maps.h"

static int open_proc_dir(uint32_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u", tid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool run_query(struct epollcount_bpf *skel, struct task_state request,
		      struct task_state *found)
{
	skel->bss->task_query = request;
	if (program_run(bpf_program__fd(skel->progs.read_task_state)) ||
	    !skel->bss->registers_offset)
		note_warn(
			"threads_unreadable",
			"cannot read other threads' state on this kernel: waits that began before "
			"the run, and the stacks of stalls, will be missing");
	*found = skel->bss->task_query;
	return found->is_found;
}

bool task_state_read(struct inspector *inspector, uint32_t tid, int fd, struct task_state *found)
{
	int proc_dir = open_proc_dir(tid);

	*found = (struct task_state){ 0 };
	if (proc_dir < 0)
		return false;
	run_query(inspector->skel, (struct task_state){ proc_dir, fd }, found);
	close(proc_dir);
	return found->is_found;
}

bool task_state_reread(struct inspector *inspector, struct thread_identity identity,
		       struct task_state *found)
{
	return run_query(inspector->skel, (struct task_state){ -1, -1, identity }, found);
}

bool task_state_has_stayed_off_cpu(struct inspector *inspector, const struct task_state *before)
{
	struct task_state now;

	return task_state_reread(inspector, before->identity, &now) && !now.is_on_cpu &&
	       now.sleeps == before->sleeps && now.preemptions == before->preemptions;
}

static int list_batch(struct epollcount_bpf *skel, bool of_listeners)
{
	skel->bss->lists_listeners = of_listeners;
	return program_run(bpf_program__fd(skel->progs.list_descriptors));
}

bool registrations_read_some(struct inspector *inspector, uint32_t pid, int epfd,
			     struct registration_cursor *cursor, registration_visitor *visit,
			     void *context)
{
	struct epollcount_bpf *skel = inspector->skel;
	struct registration_batch *batch = &skel->bss->registration_batch;
	int proc_dir = open_proc_dir(pid), err = 0;
	bool goes_on = true;

	cursor->is_at_end = proc_dir < 0;
	if (proc_dir < 0)
		return errno == ENOENT;
	*batch = (struct registration_batch){ proc_dir, epfd, cursor->file, cursor->fd,
					      .reads_queues = cursor->reads_queues };
	while (goes_on && !cursor->is_at_end && !(err = list_batch(skel, false))) {
		cursor->is_at_end = batch->is_last || !batch->count;
		for (size_t i = 0; goes_on && i < batch->count; i++) {
			cursor->file = batch->items[i].file;
			cursor->fd = batch->items[i].fd;
			goes_on = visit(context, &batch->items[i]);
			cursor->is_at_end &= goes_on || i + 1 == batch->count;
		}
	}
	close(proc_dir);
	return !err;
}

bool registrations_read(struct inspector *inspector, uint32_t pid, int epfd,
			registration_visitor *visit, void *context)
{
	return registrations_read_some(inspector, pid, epfd, &(struct registration_cursor){ 0 },
				       visit, context);
}

size_t listeners_read(struct inspector *inspector, uint32_t pid, listener_visitor *visit,
		      void *context)
{
	struct listener_batch *batch = &inspector->skel->bss->listener_batch;
	int proc_dir = open_proc_dir(pid);

	if (proc_dir < 0)
		return 0;
	batch->proc_dir = proc_dir;
	batch->first_fd = 0;
	do {
		if (list_batch(inspector->skel, true))
			break;
		for (size_t i = 0; i < batch->count; i++)
			visit(context, &batch->items[i]);
		batch->first_fd += FDS_PER_BATCH;
	} while (batch->first_fd < MAX_LISTENER_FD && (__u32)batch->first_fd < batch->table_size);
	close(proc_dir);
	return batch->table_size < MAX_LISTENER_FD ? batch->table_size : MAX_LISTENER_FD;
}

/* The indexes below are word offsets into the architecture's struct pt_regs. */
#ifdef __x86_64__
#define LAST_SYSCALL_WORD(is_32bit) 15

long task_state_syscall(const struct task_state *thread)
{
	/* The entry code sets ax to -ENOSYS until the call returns; orig_ax holds its number. */
	return (long)thread->registers[10] == -ENOSYS ? (long)thread->registers[15] : -1;
}

uint64_t task_state_argument(const struct task_state *thread, unsigned int index)
{
	static const uint8_t words[2][4] = { { 14, 13, 12, 7 }, { 5, 11, 12, 13 } };

	return thread->registers[words[thread->is_32bit != 0][index % 4]];
}
#else
/* do_signal() clears syscallno, but the register that had the number is intact. */
#define LAST_SYSCALL_WORD(is_32bit) ((is_32bit) ? 7 : 8)

long task_state_syscall(const struct task_state *thread)
{
	return (int32_t)thread->registers[35];
}

uint64_t task_state_argument(const struct task_state *thread, unsigned int index)
{
	return thread->registers[index ? index % 4 : 34];
}
#endif

int task_state_epfd(const struct task_state *thread)
{
	if (epoll_call_of((__u32)task_state_syscall(thread), thread->is_32bit) == CALL_KINDS)
		return -1;
	return (int)task_state_argument(thread, 0);
}

int task_state_last_epfd(const struct task_state *thread)
{
	__u32 number = (__u32)thread->registers[LAST_SYSCALL_WORD(thread->is_32bit)];

	if (thread->is_runnable || epoll_call_of(number, thread->is_32bit) == CALL_KINDS)
		return -1;
	return (int)task_state_argument(thread, 0);
}
