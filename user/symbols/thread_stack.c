#include "symbols/thread_stack.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "expr/registers.h"
#include "perf/rings.h"
#include "symbols/demangle.h"
#include "symbols/unwind.h"

#define COPY_SIZE (60 * 1024)
#define RING_SIZE ((size_t)128 * 1024)
#define SAMPLE_PATIENCE_MS 20
#define MAX_FRAMES 128
#define LONGEST_NAME 1024

struct stack_copy {
	uint64_t registers[REGISTER_COUNT];
	size_t size;
	char bytes[COPY_SIZE];
};

struct stack_copy *stack_copy_of_sleeper(uint32_t tid, const uint64_t *saved_registers)
{
	struct stack_copy *copy = xcalloc(1, sizeof(*copy));

	copy->size = file_read_memory(tid, saved_registers[register_slot(REGISTER_SP)], copy->bytes,
				      sizeof(copy->bytes));
	if (!copy->size) {
		free(copy);
		return NULL;
	}
	user_registers_from_kernel(saved_registers, copy->registers);
	return copy;
}

static struct stack_copy *copy_first_sample(const struct perf_event_mmap_page *control)
{
	const struct perf_event_header *record =
		(const void *)((const char *)control + control->data_offset);
	struct user_stack stack = { 0 };
	struct stack_copy *copy;
	struct cursor body;

	if (!__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) ||
	    record->type != PERF_RECORD_SAMPLE)
		return NULL;
	body = cursor_over(record + 1, record->size - sizeof(*record));
	if (!user_stack_parse(&stack, &body) || !stack.registers)
		return NULL;
	copy = xcalloc(1, sizeof(*copy));
	copy->size = stack.size < sizeof(copy->bytes) ? stack.size : sizeof(copy->bytes);
	memcpy(copy->registers, stack.registers, sizeof(copy->registers));
	memcpy(copy->bytes, stack.bytes, copy->size);
	return copy;
}

struct stack_copy *stack_copy_of_runner(uint32_t tid)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = 200 * NS_PER_US,
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = UNWIND_PERF_REGISTERS,
		.sample_stack_user = COPY_SIZE,
		.disabled = true,
		.wakeup_events = 1,
	};
	size_t size = (size_t)sysconf(_SC_PAGESIZE) + RING_SIZE;
	int fd = perf_open(&attr, (int)tid, -1);
	void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct stack_copy *copy = NULL;

	if (fd >= 0 && ring != MAP_FAILED) {
		ioctl(fd, PERF_EVENT_IOC_REFRESH, 1);
		poll(&(struct pollfd){ fd, POLLIN }, 1, SAMPLE_PATIENCE_MS);
		copy = copy_first_sample(ring);
		munmap(ring, size);
	}
	if (fd >= 0)
		close(fd);
	return copy;
}

struct thread_stack thread_stack_from(struct stack_copy *copy, uint32_t pid)
{
	/* Kept, so that the next stall need not read the same files again. */
	static struct processes processes;
	struct thread_stack stack = { 0 };
	struct frame frames[MAX_FRAMES];
	struct process *process;
	bool is_whole = false;
	size_t count = 0;

	if (!copy)
		return stack;
	processes_sweep(&processes, clock_kernel_ns());
	processes_scan(&processes, pid);
	process = processes_find(&processes, pid);
	if (process) {
		/* No record will tell of its exit, so each sweep is to ask. */
		process->exit_seen_at = 1;
		count = unwind_user_stack(
			process, &(struct user_stack){ copy->registers, copy->bytes, copy->size },
			frames, MAX_FRAMES, &is_whole);
	}
	for (size_t i = 0; i < count; i++) {
		char readable[LONGEST_NAME];

		*vector_push(&stack.names) =
			xstrdup(demangle(frame_name(&frames[i]), readable, sizeof(readable)));
	}
	stack.is_cut_short = !is_whole;
	free(copy);
	return stack;
}

void thread_stack_free(struct thread_stack *stack)
{
	vector_for_each(name, &stack->names)
		free(*name);
	vector_free(&stack->names);
}
