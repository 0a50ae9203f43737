/* Reads a thread's stack from /proc/PID/mem if it is off CPU, or else by a perf sample. */
#include "lib/stacks/thread.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/host/btf.h"
#include "lib/perf/events.h"

#define RING_SIZE ((size_t)128 * 1024)
#define SAMPLE_TIMEOUT_MS 20

enum stack_problem thread_copy_off_cpu(struct thread_copy *copy, uint32_t tid,
				       const uint64_t *saved_registers)
{
	size_t size = file_read_memory(tid, saved_registers[register_slot(REGISTER_SP)],
				       copy->bytes, sizeof(copy->bytes));

	user_registers_from_kernel(saved_registers, copy->registers);
	copy->user = (struct user_stack){ copy->registers, copy->bytes, size };
	return size ? STACK_COMPLETE : STACK_MEMORY_UNREADABLE;
}

struct user_stack user_stack_of_copy(const struct user_stack_copy *copy, uint64_t *registers)
{
	user_registers_from_kernel((const uint64_t *)copy->registers, registers);
	return (struct user_stack){ registers, (const char *)copy->bytes + copy->start,
				    copy->end - copy->start,
				    .red_zone_size = copy->start < RED_ZONE_SIZE ? copy->start
										 : RED_ZONE_SIZE };
}

/*
 * A deadlock cannot be tried out, and neither its cause nor its fix changed a type. So copies are
 * in chunks unless the types show that mm is from before the cause (struct page lost its slab
 * members in 5.17), or BPF, through whose tree the fix came, from after it. Unlike the release,
 * this holds for kernels that backport whole subsystems, as RHEL 9 does.
 */
bool user_stack_needs_chunks(void)
{
	return !host_has_enumerator("BPF_TRACE_UPROBE_MULTI") &&
	       !host_has_member("page", "slab_cache");
}

static enum stack_problem copy_first_sample(struct thread_copy *copy,
					    const struct perf_event_mmap_page *control)
{
	const struct perf_event_header *record =
		(const void *)((const char *)control + control->data_offset);
	struct user_stack sampled = { 0 };
	struct cursor body;

	if (!__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) ||
	    record->type != PERF_RECORD_SAMPLE)
		return STACK_NOT_SAMPLED;
	body = cursor_over(record + 1, record->size - sizeof(*record));
	if (!user_stack_parse(&sampled, &body))
		return STACK_NOT_SAMPLED;
	if (!sampled.registers)
		return STACK_32BIT_TASK;
	copy->user =
		(struct user_stack){ copy->registers, copy->bytes,
				     sampled.size < sizeof(copy->bytes) ? sampled.size
									: sizeof(copy->bytes) };
	memcpy(copy->registers, sampled.registers, sizeof(copy->registers));
	memcpy(copy->bytes, sampled.bytes, copy->user.size);
	return STACK_COMPLETE;
}

enum stack_problem thread_copy_on_cpu(struct thread_copy *copy, uint32_t tid)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = 200 * NS_PER_US,
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = UNWIND_PERF_REGISTERS,
		.sample_stack_user = THREAD_COPY_SIZE,
		.disabled = true,
		.wakeup_events = 1,
	};
	size_t size = (size_t)sysconf(_SC_PAGESIZE) + RING_SIZE;
	int fd = perf_open(&attr, (int)tid, -1);
	void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	enum stack_problem problem = STACK_NO_PERF_EVENT;

	if (fd >= 0 && ring != MAP_FAILED) {
		ioctl(fd, PERF_EVENT_IOC_REFRESH, 1);
		poll(&(struct pollfd){ fd, POLLIN }, 1, SAMPLE_TIMEOUT_MS);
		problem = copy_first_sample(copy, ring);
		munmap(ring, size);
	}
	if (fd >= 0)
		close(fd);
	return problem;
}
