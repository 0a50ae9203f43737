/* Reads a thread's Python and native stacks together, without stopping it. */
#include "epollcount/stalls/python_sample.h"

#include <unistd.h>

#include "lib/base/file.h"
#include "lib/python/interpreter.h"
#include "lib/stacks/thread.h"

#define TRIES 3
/* A walk is cheap, and a hot generator spoils many. */
#define WALK_TRIES 8
/* A try takes about as long as this many stacks. */
#define STACKS_PER_TRY 4

struct reading {
	uint32_t tid;
	struct memory_reader memory;
	const struct python_layout *layout;
	struct task_state thread;
	struct python_stack python;
	struct thread_copy copy;
	/* The Python frames were the same before and after the copy. */
	bool is_whole;
};

static bool read_memory(void *fd, uint64_t address, void *into, size_t size)
{
	return pread(*(const int *)fd, into, size, (off_t)address) == (ssize_t)size;
}

static bool read_state(struct unwinder *unwinder, struct reading *reading)
{
	return task_state_read(unwinder->inspector, reading->tid, -1, &reading->thread) &&
	       !reading->thread.is_32bit && !reading->thread.is_mmap_locked;
}

static bool read_frames(const struct reading *reading, struct python_stack *python)
{
	for (int tries = 0; tries < WALK_TRIES; tries++)
		if (python_stack_read(python, reading->layout, &reading->memory,
				      reading->thread.thread_pointer))
			return true;
	return false;
}

static bool read_stacks(struct unwinder *unwinder, struct reading *reading)
{
	const struct task_state *thread = &reading->thread;
	struct python_stack earlier = { 0 };
	bool is_read;

	if (!read_state(unwinder, reading) || !unwinder_spend(unwinder, STACKS_PER_TRY))
		return false;
	is_read = read_frames(reading, &earlier) &&
		  !(thread->is_on_cpu ? thread_copy_on_cpu(&reading->copy, reading->tid)
				      : thread_copy_off_cpu(&reading->copy, reading->tid,
							    (const uint64_t *)thread->registers)) &&
		  read_frames(reading, &reading->python) &&
		  (thread->is_on_cpu || task_state_has_stayed_off_cpu(unwinder->inspector, thread));
	reading->is_whole = is_read && python_stack_keep_common(&reading->python, &earlier);
	python_stack_free(&earlier);
	return is_read && reading->python.frames.count &&
	       python_stack_describe(&reading->python, reading->layout, &reading->memory);
}

static bool read_until_whole(struct unwinder *unwinder, struct reading *reading)
{
	for (int tries = 1; tries < TRIES; tries++)
		if (read_stacks(unwinder, reading) && reading->is_whole)
			return true;
	return read_stacks(unwinder, reading);
}

bool python_reading_take(struct python_reading *result, struct unwinder *unwinder,
			 const struct row_tracker *process, uint32_t tid)
{
	struct reading *reading;
	bool is_read;
	int fd;

	if (!unwinder_may_have_python(unwinder, process))
		return false;
	fd = file_open_memory(tid);
	if (fd < 0)
		return false;
	reading = xcalloc(1, sizeof(*reading));
	reading->tid = tid;
	reading->memory = (struct memory_reader){ read_memory, &fd };
	if (read_state(unwinder, reading))
		reading->layout = unwinder_find_python(unwinder, process, &reading->memory);
	is_read = reading->layout && read_until_whole(unwinder, reading);
	if (is_read)
		*result = (struct python_reading){
			unwinder_python_path(unwinder, process, &reading->copy.user,
					     &reading->python, reading->is_whole),
			user_stack_pc(&reading->copy.user), !reading->thread.is_runnable
		};
	python_stack_free(&reading->python);
	free(reading);
	close(fd);
	return is_read;
}

void python_reading_share(const struct python_reading *reading, sample_list *samples)
{
	vector_for_each(sample, samples) {
		bool is_asleep = sample->weights[PART_SLEEPING] || sample->weights[PART_STOPPED];
		bool is_there = sample->user_ip == reading->user_ip;

		if (sample->has_python || is_asleep != reading->is_asleep ||
		    (is_asleep && !is_there))
			continue;
		/* The kernel's frames belong to the system call that the sample itself was in. */
		if (!is_there)
			sample->kernel.count = 0;
		sample_replace_user(sample, &reading->path);
	}
}

bool samples_lack_python(const sample_list *samples, const struct sample *another)
{
	vector_for_each(sample, samples)
		if (!sample->has_python)
			return true;
	return another && !another->has_python;
}
