/* Goes by the symbols that every CPython exports, and by the addresses of frames on the stack. */
#include "lib/python/interpreter.h"

#include "lib/base/notes.h"
#include "lib/base/text.h"

/* The place of a Python frame whose call of the evaluator the native stack does not have. */
#define NOT_ON_STACK SIZE_MAX
#define FINAL_RELEASE(minor) (3U << 24 | (minor) << 16 | 0xf0)

/* The program comes first, and its copy of a library's variable is the one in use. */
static uint64_t find_symbol(const struct process *process, const char *name)
{
	vector_for_each(mapping, &process->mappings) {
		const struct elf_file *file = NULL;
		uint64_t start, address;

		if (mapping == process->mappings.items ||
		    strstr(basename(mapping->image->path), "python3"))
			file = process_file_at(process, mapping->start, &start);
		address = file ? elf_file_find_symbol(file, name) : 0;
		if (address)
			return address + (mapping->start - start);
	}
	return 0;
}

/* Py_Version came with 3.11. Before that, the newest function of the API tells the version. */
static uint32_t find_version(const struct process *process, const struct memory_reader *memory)
{
	uint64_t address = find_symbol(process, "Py_Version");
	uint32_t version = 0;

	if (address) {
		memory->read(memory->context, address, &version, sizeof(version));
		return version;
	}
	return find_symbol(process, "PyIter_Send")     ? FINAL_RELEASE(10U)
	       : find_symbol(process, "PyCMethod_New") ? FINAL_RELEASE(9U)
						       : FINAL_RELEASE(8U);
}

bool python_find(struct python_layout *layout, const struct process *process,
		 const struct memory_reader *memory)
{
	uint32_t version = find_symbol(process, "_PyEval_EvalFrameDefault")
				   ? find_version(process, memory)
				   : 0;

	if (version &&
	    !python_layout_find(layout, version, find_symbol(process, "_PyRuntime"), memory))
		return true;
	if (version)
		note_add("python_version", "The Python frames of pid %u are not shown: %s.",
			 process->pid, error_message());
	return false;
}

static bool is_evaluator(const struct frame *frame)
{
	return text_starts_with(frame->function ?: "", "_PyEval_EvalFrameDefault");
}

/*
 * Before 3.11 each Python frame has a call of the evaluator to itself. They are paired from the
 * outside, where nothing has changed between the readings; in a stack that was cut short, from the
 * inside, which is right only if nothing has changed at all.
 */
static void place_by_name(const struct stack *stack, size_t count, bool is_whole, size_t *places)
{
	size_t placed = 0;

	for (size_t i = 0; i < count; i++)
		places[i] = stack->problem ? stack->count : NOT_ON_STACK;
	for (size_t i = 0; i < stack->count && placed < count; i++) {
		size_t native = stack->problem ? i : stack->count - 1 - i;

		if (!is_evaluator(&stack->frames[native]) || (stack->problem && !is_whole))
			continue;
		places[stack->problem ? placed : count - 1 - placed] = native;
		placed++;
	}
}

/* A frame that is beyond the end of a stack that was cut short gets the index `stack->count`. */
static void place_by_address(const struct stack *stack, const struct python_stack *python,
			     size_t *places)
{
	size_t next = 0;

	for (size_t i = 0; i < python->frames.count; i++) {
		uint64_t evaluator = python->frames.items[i].evaluator ?: UINT64_MAX;

		while (next < stack->count && stack->frames[next].stack_pointer <= evaluator)
			next++;
		if (next == stack->count)
			places[i] = stack->count;
		else if (next && (!stack->frames[next - 1].function ||
				  is_evaluator(&stack->frames[next - 1])))
			places[i] = next - 1;
		else
			places[i] = NOT_ON_STACK;
	}
}

/* With its outer frames missing, a Python stack cannot be paired from the outside. */
static void place_together(const struct stack *stack, size_t count, size_t *places)
{
	size_t innermost = 0;

	while (innermost < stack->count && !is_evaluator(&stack->frames[innermost]))
		innermost++;
	for (size_t i = 0; i < count; i++)
		places[i] = innermost;
}

static void push_frame(struct stack *stack, struct frame frame)
{
	if (stack->count < stack->capacity)
		stack->frames[stack->count++] = frame;
	else
		stack_set_problem(stack, STACK_TOO_DEEP);
}

void python_merge(struct stack *stack, const struct python_stack *python, bool is_whole)
{
	size_t places[MAX_PYTHON_FRAMES], native_count = stack->count, next = 0;
	bool is_placed = true;
	struct frame *native;

	if (!python->frames.count)
		return;
	if (python->frames.items[0].evaluator)
		place_by_address(stack, python, places);
	else if (python->is_too_deep)
		place_together(stack, python->frames.count, places);
	else
		place_by_name(stack, python->frames.count, is_whole, places);
	/* Such a frame goes right inside its caller, and the native frames there are left out. */
	for (size_t i = python->frames.count, outer = native_count; i-- > 0; outer = places[i]) {
		if (places[i] == NOT_ON_STACK || !is_placed) {
			places[i] = outer;
			is_placed = false;
		}
	}
	native = xmemdup(stack->frames, (native_count ?: 1) * sizeof(*native));
	stack->count = 0;
	for (size_t i = is_whole && is_placed ? 0 : places[0]; i <= native_count; i++) {
		if (python->is_too_deep && next == python->frames.count)
			break;
		if (i < native_count && (next == python->frames.count || places[next] != i))
			push_frame(stack, native[i]);
		for (; next < python->frames.count && places[next] == i; next++)
			push_frame(stack, (struct frame){
						  .function = python->frames.items[next].function,
						  .file = python->frames.items[next].file,
						  .line = python->frames.items[next].line,
						  .kind = CODE_USER,
						  .is_virtual = true,
					  });
	}
	if (python->is_too_deep)
		stack_set_problem(stack, STACK_TOO_DEEP);
	free(native);
}
