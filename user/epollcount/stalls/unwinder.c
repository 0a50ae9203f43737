/* Caches each process's mappings, and turns copied stacks into call paths. */
#include "epollcount/stalls/unwinder.h"

#include "epollcount.skel.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/python/interpreter.h"
#include "lib/run/maps.h"
#include "lib/symbols/demangle.h"

#define MAX_USER_FRAMES 128
#define LONGEST_NAME 1024
#define STACKS_PER_SECOND 1000
#define PROCESSES_READ_AHEAD 8
#define MAPPINGS_TTL_NS NS_PER_SECOND
/* After an address that is in no known mapping. */
#define SHORT_MAPPINGS_TTL_NS (100 * NS_PER_MS)
#define MMAP_LOCK_TRIES 3

struct scan {
	uint64_t tried_at, exec_id;
	/* Why the mappings are not known. */
	enum stack_problem problem;
	/* Since its last exec. `python.minor` is 0 if none was found. */
	bool has_sought_python;
	struct python_layout python;
};

static bool read_when_unlocked(struct inspector *inspector, uint32_t pid, struct task_state *state)
{
	for (int tries = 1; task_state_read(inspector, pid, -1, state); tries++) {
		if (!state->is_mmap_locked || tries == MMAP_LOCK_TRIES)
			return true;
		clock_sleep(NS_PER_MS);
	}
	return false;
}

/* The mappings that were read last stay in use while the lock is held, and after an exit. */
static enum stack_problem read_mappings(struct unwinder *unwinder,
					const struct row_tracker *process, uint64_t ttl_ns)
{
	uint64_t now = clock_kernel_ns();
	struct task_state state;
	bool is_new;
	struct scan *scan = table_get(&unwinder->scans, &process->serial, sizeof(process->serial),
				      sizeof(*scan), &is_new);

	if (is_new)
		scan->problem = STACK_UNKNOWN_MAPPING;
	else if (now - scan->tried_at < (scan->problem ? SHORT_MAPPINGS_TTL_NS : ttl_ns))
		return scan->problem;
	scan->tried_at = now;
	if (!read_when_unlocked(unwinder->inspector, row_pid(process), &state))
		return scan->problem;
	if (!state.is_mmap_locked) {
		scan->has_sought_python &= scan->exec_id == state.exec_id;
		scan->exec_id = state.exec_id;
		scan->problem =
			processes_scan_once(&unwinder->service.processes, row_pid(process), now)
				? STACK_COMPLETE
				: STACK_MEMORY_UNREADABLE;
	} else if (scan->problem || scan->exec_id != state.exec_id) {
		scan->problem = STACK_MMAP_LOCKED;
	}
	return scan->problem;
}

/* NULL if the kernel cannot do it. */
static char *ask_kernel_for_name(const struct unwinder *unwinder, uint64_t address)
{
	struct epollcount_bpf *skel = unwinder->inspector->skel;
	struct kernel_name *name = &skel->bss->kernel_name;
	const char *text;

	*name = (struct kernel_name){ address };
	if (program_run(bpf_program__fd(skel->progs.name_kernel_address)) <= 0)
		return NULL;
	/* Of a function's aliases, the kernel may pick the one that its early boot code uses. */
	text = name->text + (text_starts_with(name->text, "__pi_") ? strlen("__pi_") : 0);
	return strchr(text, '+') ? xstrndup(text, strcspn(text, "+")) : xstrdup(UNKNOWN_FUNCTION);
}

int unwinder_start(struct unwinder *unwinder)
{
	char *name = ask_kernel_for_name(unwinder, 0);
	/* Now, since it would otherwise take the CPU from a loop that has just stalled. */
	int err = name ? 0 : stack_service_read_kernel(&unwinder->service, NULL);

	free(name);
	return err;
}

static void free_name(void *name)
{
	free(*(char **)name);
}

static const char *kernel_name_of(struct unwinder *unwinder, uint64_t address)
{
	char **name =
		table_get(&unwinder->kernel_names, &address, sizeof(address), sizeof(*name), NULL);

	*name = *name ?: ask_kernel_for_name(unwinder, address);
	return *name ?: UNKNOWN_FUNCTION;
}

void unwinder_read_ahead(struct unwinder *unwinder, const struct row_table *rows)
{
	unsigned int count = 0;

	table_for_each(struct row_tracker, tracker, &rows->trackers) {
		const struct scan *scan =
			table_find(&unwinder->scans, &tracker->process->serial, sizeof(uint64_t));

		if (tracker->key.kind != ROW_LOOP || (scan && scan->problem != STACK_MMAP_LOCKED))
			continue;
		read_mappings(unwinder, tracker->process, MAPPINGS_TTL_NS);
		if (++count == PROCESSES_READ_AHEAD)
			return;
	}
}

void unwinder_trim(struct unwinder *unwinder, uint64_t now)
{
	images_trim_rules(&unwinder->service.processes.images, now);
}

bool unwinder_spend(struct unwinder *unwinder, unsigned int stacks)
{
	uint64_t second = clock_kernel_ns() / NS_PER_SECOND;

	if (second != unwinder->second) {
		unwinder->second = second;
		unwinder->spent = 0;
		table_clear(&unwinder->kernel_names, free_name);
		/* With no rings, this only lets modules and JIT maps be read again. */
		stack_service_drain(&unwinder->service, NULL, NULL);
	}
	unwinder->spent += stacks;
	return unwinder->spent <= STACKS_PER_SECOND;
}

static struct call_path path_of(const struct stack *stack)
{
	struct call_path path = { 0 };
	char readable[LONGEST_NAME];

	for (size_t i = stack->count; i-- > 0;) {
		const struct frame *frame = &stack->frames[i];
		struct call_frame borrowed = {
			(char *)demangle(frame_name(frame), readable, sizeof(readable)),
			i < stack->kernel_count,
			frame->is_virtual ||
				(frame->jit && frame->function && !jit_is_jvm_stub(frame)),
		};

		if (frame->jit && frame->function) {
			borrowed.name =
				jit_name_without_tier(frame->function, readable, sizeof(readable));
		} else if (frame->is_virtual) {
			borrowed.file = (char *)frame->file;
			borrowed.line = frame->line;
		} else if (frame_goes_by_offset(frame)) {
			borrowed.object = (char *)frame->object;
			borrowed.offset = frame_offset(frame);
		}
		call_path_push_frame(&path, &borrowed);
	}
	return path;
}

static void unwind(struct unwinder *unwinder, const struct row_tracker *process,
		   const struct user_stack *user, uint64_t ttl_ns, struct stack *stack)
{
	stack->count = 0;
	stack->problem = read_mappings(unwinder, process, ttl_ns);
	if (!stack->problem)
		stack_add_user_frames(stack, &unwinder->service, row_pid(process), user);
}

struct call_path unwinder_python_path(struct unwinder *unwinder, const struct row_tracker *process,
				      const struct user_stack *user,
				      const struct python_stack *python, bool is_whole)
{
	struct frame frames[MAX_USER_FRAMES + MAX_PYTHON_FRAMES];
	struct stack stack = { frames, .capacity = MAX_USER_FRAMES };
	struct call_path path;

	if (!unwinder_spend(unwinder, 1))
		return (struct call_path){ .problem = STACK_RATE_LIMITED };
	/* A stall is when a runtime compiles the functions that it is in. */
	jit_maps_expire();
	unwind(unwinder, process, user, MAPPINGS_TTL_NS, &stack);
	if (stack.problem == STACK_UNKNOWN_MAPPING)
		unwind(unwinder, process, user, SHORT_MAPPINGS_TTL_NS, &stack);
	stack.capacity = ARRAY_SIZE(frames);
	python_merge(&stack, python, is_whole);
	path = path_of(&stack);
	path.problem = stack.problem;
	return path;
}

struct call_path unwinder_user_path(struct unwinder *unwinder, const struct row_tracker *process,
				    const struct user_stack *user)
{
	return unwinder_python_path(unwinder, process, user, &(struct python_stack){ 0 }, true);
}

/* The kernel names the byte before the address that it is given. */
static const char *kernel_function_at(void *unwinder, uint64_t address)
{
	const char *name = kernel_name_of(unwinder, address + 1);

	return strcmp(name, UNKNOWN_FUNCTION) != 0 ? name : NULL;
}

static struct call_path path_named_by_kernel(struct unwinder *unwinder,
					     const struct address_chain *chain)
{
	const char *names[MAX_KERNEL_FRAMES + CHAIN_ROOM];
	struct call_path path = { 0 };

	for (size_t i = 0; i < chain->count; i++) {
		/* An interrupted instruction is no return address: it can be a function's first. */
		bool is_interrupted = i && function_is_exception_entry(names[i - 1]);

		names[i] = kernel_name_of(unwinder, chain->addresses[i] + is_interrupted);
	}
	for (size_t i = chain->count; i-- > 0;)
		call_path_push(&path, names[i], true);
	return path;
}

struct call_path unwinder_kernel_path(struct unwinder *unwinder, const struct kernel_chain *raw)
{
	uint64_t addresses[MAX_KERNEL_FRAMES + CHAIN_ROOM], now = clock_kernel_ns();
	struct address_chain chain = { addresses, raw->count };
	struct frame frames[MAX_KERNEL_FRAMES + CHAIN_ROOM];
	struct stack stack = STACK_IN(frames);
	struct call_path path = { 0 };

	if (!raw->count)
		return path;
	memcpy(addresses, raw->frames, raw->count * sizeof(*addresses));
	if (!unwinder->service.kernel) {
		if (kernel_walks_frame_pointers())
			chain_restore_callers(&chain, &raw->hints, kernel_function_at, unwinder);
		return path_named_by_kernel(unwinder, &chain);
	}
	stack_service_restore_callers(&unwinder->service, &chain, &raw->hints, now);
	stack_add_kernel_frames(&stack, &unwinder->service, addresses, chain.count, now);
	for (size_t i = 0; i < stack.count; i++)
		if (frames[i].function)
			return path_of(&stack);
	return path;
}

static struct scan *scan_of(const struct unwinder *unwinder, const struct row_tracker *process)
{
	return table_find(&unwinder->scans, &process->serial, sizeof(process->serial));
}

static const struct process *mappings_of(struct unwinder *unwinder,
					 const struct row_tracker *process)
{
	return read_mappings(unwinder, process, MAPPINGS_TTL_NS)
		       ? NULL
		       : processes_find(&unwinder->service.processes, row_pid(process));
}

bool unwinder_may_have_python(struct unwinder *unwinder, const struct row_tracker *process)
{
	const struct scan *scan = scan_of(unwinder, process);

	return !scan || !scan->has_sought_python || scan->python.minor;
}

const struct python_layout *unwinder_find_python(struct unwinder *unwinder,
						 const struct row_tracker *process,
						 const struct memory_reader *memory)
{
	const struct process *mapped = mappings_of(unwinder, process);
	struct scan *scan = scan_of(unwinder, process);

	if (!mapped)
		return NULL;
	if (!scan->has_sought_python && !python_find(&scan->python, mapped, memory))
		scan->python.minor = 0;
	scan->has_sought_python = true;
	return scan->python.minor ? &scan->python : NULL;
}

/* The program's own code is the lowest executable mapping. */
bool unwinder_is_go(struct unwinder *unwinder, const struct row_tracker *process)
{
	const struct process *mapped = mappings_of(unwinder, process);
	const struct elf_file *file;
	uint64_t address;

	if (!mapped || !mapped->mappings.count)
		return false;
	file = process_file_at(mapped, mapped->mappings.items[0].start, &address);
	return file && elf_file_is_go(file);
}

void unwinder_forget(struct unwinder *unwinder, const struct row_tracker *process)
{
	struct scan *scan = scan_of(unwinder, process);

	if (scan)
		table_remove(&unwinder->scans, scan);
}

void unwinder_free(struct unwinder *unwinder)
{
	table_clear(&unwinder->scans, NULL);
	table_clear(&unwinder->kernel_names, free_name);
	stack_service_close(&unwinder->service);
}
