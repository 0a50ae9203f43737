/* Joins events with the stack copies that BPF has sent, unwinds those, and finds cgroups by id. */
#include "preemptlat/user_code.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/host/cgroup.h"
#include "lib/stacks/thread.h"
#include "lib/symbols/demangle.h"
#include "preemptlat/names.h"

#define LONGEST_NAME 1024
#define MAX_CGROUPS 4096
#define CGROUP_WALK_PERIOD_NS (100 * NS_PER_MS)

struct kept_copy {
	uint64_t drain;
	struct user_stack_record record;
};

void user_code_keep_copy(struct user_code *code, const struct user_stack_record *record,
			 size_t size)
{
	const uint64_t key[] = { record->cpu, record->number };
	bool is_new;
	struct kept_copy *kept = table_get(&code->copies, key, sizeof(key),
					   offsetof(struct kept_copy, record) + size, &is_new);

	if (is_new) {
		kept->drain = code->drains;
		memcpy(&kept->record, record, size);
	}
}

void user_code_expire(struct user_code *code)
{
	table_for_each(struct kept_copy, kept, &code->copies)
		if (kept->drain != code->drains)
			table_remove(&code->copies, kept);
	code->drains++;
}

/* Without sideband records, the mappings may have changed at any time. */
static enum stack_problem find_mappings(struct stack_service *stacks,
					const struct latency_record *record)
{
	const struct process *process;
	uint32_t pid = record->task.pid;

	if (!pid)
		return STACK_UNKNOWN_MAPPING;
	if (stacks->sideband & SIDEBAND_PROCESSES)
		processes_complete(&stacks->processes, pid);
	else
		processes_scan_once(&stacks->processes, pid, clock_kernel_ns());
	process = processes_find(&stacks->processes, pid);
	if (process && process->is_complete)
		return process->started_at <= record->end_ns ? STACK_COMPLETE : STACK_MEMORY_GONE;
	return file_read_status((int)pid, "VmSize") < 0 ? STACK_MEMORY_GONE
							: STACK_MEMORY_UNREADABLE;
}

/* The innermost frame of a system call is its wrapper, also in a static program. */
static const char *find_caller(const struct stack *stack, const struct frame_names *names,
			       bool is_in_syscall)
{
	static const char *const libc[] = { "*/libc.so*", "*/libc-*.so", "*/libpthread*",
					    "*/ld-*",	  "\\[vdso]",	 NULL };

	for (size_t i = is_in_syscall; i < stack->count; i++)
		if (!text_matches_any(stack->frames[i].object ?: "", libc))
			return stack->frames[i].function ? names->names[i] : NULL;
	return NULL;
}

static enum stack_problem unwind_copy(struct stack_service *stacks, struct latency_event *event,
				      const struct latency_record *record,
				      const struct user_stack_copy *copy)
{
	struct frame frames[LATENCY_MAX_FRAMES];
	struct stack stack = STACK_IN(frames);
	uint64_t registers[REGISTER_COUNT];
	struct user_stack user = user_stack_of_copy(copy, registers);
	char readable[LONGEST_NAME];

	stack.problem = find_mappings(stacks, record);
	if (stack.problem)
		return stack.problem;
	stack_add_user_frames(&stack, stacks, record->task.pid, &user);
	for (size_t i = 0; i < stack.count; i++)
		event->user_stack.names[event->user_stack.count++] =
			frame_goes_by_offset(&frames[i])
				? keep_name_and_free(unknown_function_label(
					  frames[i].object, frame_offset(&frames[i])))
				: keep_name(demangle(frame_name(&frames[i]), readable,
						     sizeof(readable)));
	event->caller = find_caller(&stack, &event->user_stack, record->task.syscall >= 0);
	return stack.problem;
}

void user_code_describe(struct user_code *code, struct stack_service *stacks,
			struct latency_event *event, const struct latency_record *record)
{
	static const enum stack_problem problems[] = {
		[USER_STACK_NONE] = STACK_NOT_SAMPLED,
		[USER_STACK_REQUESTED] = STACK_NOT_SAMPLED,
		[USER_STACK_OVER_BUDGET] = STACK_RATE_LIMITED,
		[USER_STACK_32BIT] = STACK_32BIT_TASK,
		[USER_STACK_MEMORY_GONE] = STACK_MEMORY_GONE,
	};
	const struct task_info *task = &record->task;
	const uint64_t key[] = { record->cpu, task->user_stack_number };
	const struct kept_copy *kept = task->user_stack_status == USER_STACK_REQUESTED
					       ? table_find(&code->copies, key, sizeof(key))
					       : NULL;

	event->cgroup = task->is_idle ? NULL : user_code_cgroup(code, task->cgroup_id, task->tid);
	if (kept)
		event->user_stack_problem = unwind_copy(stacks, event, record, &kept->record.copy);
	else if (!task->is_kernel_thread && !preemptlat_options->omits_user_stacks)
		event->user_stack_problem = problems[task->user_stack_status];
}

/* /proc is quick, but the thread may have moved or exited. Walking the tree can be slow. */
const char *user_code_cgroup(struct user_code *code, uint64_t id, uint32_t tid)
{
	const char **known = table_find(&code->cgroups, &id, sizeof(id)), *path;
	uint64_t now = clock_now_ns();

	if (code->has_v1_cpu_controller)
		return keep_name_and_free(cgroup_path_for_cpu(tid));
	if (known)
		return *known;
	path = keep_name_and_free(cgroup_path_for_cpu(tid));
	if (!cgroup_path_has_id(path, id)) {
		if (now < code->cgroups_walked_at + CGROUP_WALK_PERIOD_NS)
			return NULL;
		path = keep_name_and_free(cgroup_path_of_id(id));
		code->cgroups_walked_at = clock_now_ns() - now < NS_PER_MS ? 0 : now;
	}
	if (table_count(&code->cgroups) >= MAX_CGROUPS)
		table_clear(&code->cgroups, NULL);
	*(const char **)table_get(&code->cgroups, &id, sizeof(id), sizeof(path), NULL) = path;
	return path;
}

void user_code_free(struct user_code *code)
{
	table_clear(&code->copies, NULL);
	table_clear(&code->cgroups, NULL);
}
