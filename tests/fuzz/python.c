/* Fuzzes the reader of CPython's frames. The input is the process's memory, over and over. */
#include <assert.h>

#include "lib/python/frames.h"
#include "lib/python/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	const uint8_t *bytes;
	size_t size;
};

static bool read_input(void *context, uint64_t address, void *into, size_t size)
{
	const struct input *input = context;

	for (size_t i = 0; i < size && size <= input->size; i++)
		((uint8_t *)into)[i] = input->bytes[(address + i) % input->size];
	return size <= input->size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_reader memory = { read_input, &(struct input){ data, size } };
	unsigned int minor = OLDEST_PYTHON + size % (NEWEST_PYTHON - OLDEST_PYTHON + 1);
	struct python_stack stack = { 0 }, again = { 0 };
	struct python_layout layout;

	python_line_at(minor, data, size, 1, (int64_t)size);
	if (!size || python_layout_find(&layout, 3U << 24 | minor << 16 | 0xf0, 0, &memory))
		return 0;
	if (python_stack_read(&stack, &layout, &memory, 4096)) {
		assert(stack.frames.count <= MAX_PYTHON_FRAMES);
		python_stack_read(&again, &layout, &memory, 4096);
		assert(python_stack_keep_common(&stack, &again));
		python_stack_describe(&stack, &layout, &memory);
	}
	python_stack_free(&stack);
	python_stack_free(&again);
	return 0;
}
