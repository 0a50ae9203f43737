/* Takes samples from BPF's snapshots, and from /proc or perf where there is none. */
#include "epollcount/stalls/sample.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/stacks/thread.h"

/* A perf sample takes up to 20 ms, as long as this many stacks may take. */
#define STACKS_PER_PERF_SAMPLE 50

struct sample sample_of_snapshot(const struct snapshot *snapshot)
{
	struct sample sample = {
		.since_ns = snapshot->since_ns,
		.kernel = snapshot->kernel,
		.waker = snapshot->waker,
		.waker_chain = snapshot->waker_chain,
		.waits_for_io = snapshot->waits_for_io,
		.waits_for_mmap_lock = snapshot->waits_for_mmap_lock,
	};

	memcpy(sample.weights, snapshot->weights, sizeof(sample.weights));
	if (snapshot->user.end)
		sample.user_ip = snapshot->user.registers[register_slot(REGISTER_PC)];
	if (!snapshot->user.end)
		sample.user.problem = STACK_NOT_SAMPLED;
	else if (snapshot->is_32bit)
		sample.user.problem = STACK_32BIT_TASK;
	else
		sample.copy = xmemdup(&snapshot->user,
				      offsetof(struct user_stack_copy, bytes) + snapshot->user.end);
	return sample;
}

void sample_unwind(struct sample *sample, struct unwinder *unwinder,
		   const struct row_tracker *process)
{
	uint64_t registers[REGISTER_COUNT];
	struct user_stack user;

	if (!sample->copy)
		return;
	user = user_stack_of_copy(sample->copy, registers);
	sample->user = unwinder_user_path(unwinder, process, &user);
	free(sample->copy);
	sample->copy = NULL;
}

void sample_replace_user(struct sample *sample, const struct call_path *path)
{
	free(sample->copy);
	sample->copy = NULL;
	call_path_free(&sample->user);
	call_path_append(&sample->user, path);
	sample->has_python = true;
}

bool is_interrupt_frame(const struct call_frame *frame)
{
	return frame_is_interrupt_entry(&(struct frame){ .function = frame->name });
}

static bool is_scheduler_frame(const struct call_frame *frame)
{
	return !strcmp(frame->name, "__schedule");
}

/* Removes the innermost frame that matches, and its callees. False if none does. */
static bool cut_at(struct call_path *path, bool (*matches)(const struct call_frame *frame))
{
	for (size_t i = path->frames.count; i-- > 0;) {
		if (!matches(&path->frames.items[i]))
			continue;
		while (path->frames.count > i)
			call_frame_free(&path->frames.items[--path->frames.count]);
		return true;
	}
	return false;
}

struct call_path sample_kernel_path(const struct sample *sample, struct unwinder *unwinder,
				    bool is_asleep)
{
	struct call_path path = unwinder_kernel_path(unwinder, &sample->kernel);

	if (!path.frames.count)
		call_path_append(&path, &sample->listed_kernel);
	cut_at(&path, is_scheduler_frame);
	/* A sample on CPU that does not reach the interrupted code shows only the timer. */
	if (!is_asleep && !cut_at(&path, is_interrupt_frame) && !sample->since_ns)
		call_path_free(&path);
	return path;
}

void sample_free(struct sample *sample)
{
	free(sample->copy);
	call_path_free(&sample->user);
	call_path_free(&sample->listed_kernel);
	*sample = (struct sample){ 0 };
}

/* Each line is "[<0>] function+offset/size", and the innermost comes first. */
static void list_kernel_stack(struct call_path *path, uint32_t tid)
{
	char *text = file_read("/proc/%u/stack", tid), *name;

	while (text && (name = strrchr(text, '>'))) {
		*name = '\0';
		name += strspn(name + 1, "] ") + 1;
		name[strcspn(name, "+\n")] = '\0';
		call_path_push(path, name, true);
	}
	free(text);
}

/* /proc/TID/stack leaves out the lock's own functions, so its innermost frame is their caller. */
static bool ends_in_mmap_lock(const struct call_path *path)
{
	static const char *const callers[] = {
		"vm_mmap_pgoff",
		"__vm_munmap",
		"do_mprotect_pkey",
		"*_sys_brk",
		"*_sys_mremap",
		"*madvise*",
		"dup_mm*",
		"lock_mm_and_find_vma",
		"do_page_fault",
		"do_user_addr_fault",
		NULL,
	};

	return path->frames.count &&
	       text_matches_any(path->frames.items[path->frames.count - 1].name, callers);
}

void sample_complete(struct sample *sample, struct unwinder *unwinder,
		     const struct row_tracker *process, uint32_t tid)
{
	struct task_state thread;
	struct thread_copy copy;

	if (!sample->kernel.count)
		list_kernel_stack(&sample->listed_kernel, tid);
	if (sample->user.problem != STACK_NOT_SAMPLED ||
	    !task_state_read(unwinder->inspector, tid, -1, &thread))
		return;
	sample->waits_for_mmap_lock =
		thread.is_mmap_locked && ends_in_mmap_lock(&sample->listed_kernel);
	sample->user.problem =
		thread.is_32bit ? STACK_32BIT_TASK
		: thread.is_mmap_locked
			? STACK_MMAP_LOCKED
			: thread_copy_off_cpu(&copy, tid, (const uint64_t *)thread.registers);
	if (!sample->user.problem)
		sample->user = unwinder_user_path(unwinder, process, &copy.user);
}

struct sample sample_running_thread(struct unwinder *unwinder, const struct row_tracker *process,
				    uint32_t tid)
{
	struct sample sample = { .weights[PART_ON_CPU] = 1 };
	struct thread_copy copy;

	sample.user.problem = unwinder_spend(unwinder, STACKS_PER_PERF_SAMPLE)
				      ? thread_copy_on_cpu(&copy, tid)
				      : STACK_RATE_LIMITED;
	if (!sample.user.problem)
		sample.user = unwinder_user_path(unwinder, process, &copy.user);
	return sample;
}
