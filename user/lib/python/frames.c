/* Follows _PyRuntime to a thread's state, that to its frames, and each frame to its code object. */
#include "lib/python/frames.h"

#include "lib/python/lines.h"

#define MAX_THREADS 4096
#define LONGEST_TEXT 1024
#define LARGEST_LINE_TABLE (1 << 20)
/* A pthread_t is the thread pointer on x86-64. On arm64 it is this much below it at most. */
#define LARGEST_PTHREAD 4096
/* From 3.12, each call of the evaluator puts a frame with an owner from this up on the C stack. */
#define OWNED_BY_EVALUATOR 3
/* From 3.14, a frame's pointer to its code has flags in its low bits. */
#define REFERENCE_TAGS UINT64_C(3)

struct walk {
	const struct python_layout *layout;
	const struct memory_reader *memory;
	bool has_failed;
};

static void read_bytes(struct walk *walk, uint64_t address, void *into, size_t size)
{
	walk->has_failed =
		walk->has_failed || !walk->memory->read(walk->memory->context, address, into, size);
}

/* 0 once a read has failed, which ends every list. */
static uint64_t read_number(struct walk *walk, uint64_t address, size_t size)
{
	uint64_t value = 0;

	read_bytes(walk, address, &value, size);
	return walk->has_failed ? 0 : value;
}

static uint64_t narrow_member(struct walk *walk, uint64_t object, enum python_member which,
			      size_t size)
{
	return read_number(walk, object + walk->layout->offsets[which], size);
}

static uint64_t member(struct walk *walk, uint64_t object, enum python_member which)
{
	return narrow_member(walk, object, which, sizeof(uint64_t));
}

static bool has_c_frames(const struct python_layout *layout)
{
	return layout->minor == 11 || layout->minor == 12;
}

/* A _PyCFrame ends with the current frame and the previous _PyCFrame. */
static uint64_t c_frame_member(struct walk *walk, uint64_t c_frame, bool is_previous)
{
	return read_number(
		walk, c_frame + (walk->layout->minor == 11 ? 8U : 0) + (is_previous ? 8U : 0), 8);
}

/* A thread has a state in each interpreter that it has run. The first with a frame is taken. */
static uint64_t find_innermost(struct walk *walk, uint64_t thread_pointer, uint64_t *c_frame)
{
	uint64_t interpreter = member(walk, walk->layout->runtime, PY_FIRST_INTERPRETER);

	for (size_t steps = 0; interpreter && steps++ < MAX_THREADS;
	     interpreter = member(walk, interpreter, PY_NEXT_INTERPRETER)) {
		for (uint64_t thread = member(walk, interpreter, PY_FIRST_THREAD);
		     thread && steps++ < MAX_THREADS;
		     thread = member(walk, thread, PY_NEXT_THREAD)) {
			uint64_t frame;

			if (thread_pointer - member(walk, thread, PY_THREAD_ID) > LARGEST_PTHREAD)
				continue;
			frame = *c_frame = member(walk, thread, PY_THREAD_FRAME);
			if (has_c_frames(walk->layout))
				frame = c_frame_member(walk, *c_frame, false);
			if (frame)
				return frame;
		}
	}
	return 0;
}

static int64_t instruction_offset(struct walk *walk, uint64_t frame, uint64_t code)
{
	const struct python_layout *layout = walk->layout;
	uint64_t start = code + layout->offsets[PY_CODE_INSTRUCTIONS];

	if (layout->minor <= 10)
		return (int32_t)narrow_member(walk, frame, PY_FRAME_INSTRUCTION, 4) *
		       (layout->minor == 10 ? 2L : 1L);
	if (layout->offsets[PY_CODE_COPIES])
		start = read_number(
			walk,
			member(walk, code, PY_CODE_COPIES) +
				8 * (1 + narrow_member(walk, frame, PY_FRAME_CODE_COPY, 4)),
			8);
	return (int64_t)(member(walk, frame, PY_FRAME_INSTRUCTION) - start);
}

/*
 * A frame that returns or yields while we walk loses its link to its caller, and so would pass for
 * the outermost. Before 3.11 its state tells, which follows its instruction, line and block count.
 */
static bool is_outermost(struct walk *walk, uint64_t frame, uint64_t c_frame, bool has_evaluator)
{
	const struct python_layout *layout = walk->layout;
	uint64_t state = layout->offsets[PY_FRAME_INSTRUCTION] + 12, caller;
	char bytes[128] = "";

	if (layout->minor >= 11)
		return has_evaluator &&
		       (layout->minor > 11 || !c_frame_member(walk, c_frame, true));
	read_bytes(walk, frame, bytes, state + 1);
	memcpy(&caller, bytes + layout->offsets[PY_FRAME_CALLER], sizeof(caller));
	/* 3.9 has f_executing there, and 3.10 an f_state that is 0 while it executes. */
	return !caller && bytes[state] == (layout->minor == 9);
}

bool python_stack_read(struct python_stack *stack, const struct python_layout *layout,
		       const struct memory_reader *memory, uint64_t thread_pointer)
{
	struct walk walk = { layout, memory };
	uint64_t c_frame = 0, frame = find_innermost(&walk, thread_pointer, &c_frame);
	uint64_t last = 0;
	size_t placed = 0;

	python_stack_free(stack);
	for (size_t steps = 0; frame && steps < MAX_PYTHON_FRAMES;
	     steps++, frame = member(&walk, frame, PY_FRAME_CALLER)) {
		uint64_t owner =
			layout->minor >= 11 ? narrow_member(&walk, frame, PY_FRAME_OWNER, 1) : 0;
		uint64_t evaluator = owner >= OWNED_BY_EVALUATOR ? frame : 0, code;

		last = frame;
		if (!evaluator) {
			code = member(&walk, frame, PY_FRAME_CODE) & ~REFERENCE_TAGS;
			*vector_push(&stack->frames) =
				(struct python_frame){ code,
						       instruction_offset(&walk, frame, code) };
		}
		if (layout->minor == 11 && owner) {
			evaluator = c_frame;
			c_frame = c_frame_member(&walk, c_frame, true);
		}
		while (evaluator && placed < stack->frames.count)
			stack->frames.items[placed++].evaluator = evaluator;
	}
	stack->is_too_deep = frame != 0;
	if (stack->is_too_deep && placed)
		stack->frames.count = placed;
	if (last && !frame && !is_outermost(&walk, last, c_frame, placed == stack->frames.count))
		return false;
	return !walk.has_failed;
}

bool python_stack_keep_common(struct python_stack *stack, const struct python_stack *other)
{
	struct python_frame *frames = stack->frames.items;
	size_t inner = stack->frames.count, other_inner = other->frames.count;

	while (inner && other_inner &&
	       frames[inner - 1].code == other->frames.items[other_inner - 1].code &&
	       frames[inner - 1].evaluator == other->frames.items[other_inner - 1].evaluator) {
		inner--;
		other_inner--;
	}
	stack->frames.count -= inner;
	if (inner)
		memmove(frames, frames + inner, stack->frames.count * sizeof(*frames));
	return !inner && !other_inner &&
	       (!stack->frames.count || frames->instruction == other->frames.items->instruction);
}

/* Python keeps an undecodable byte of a file's name as a surrogate, which is that byte again. */
static char *put_utf8(char *out, uint32_t point)
{
	unsigned int more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;

	if (point < 0x80 || point >> 7 == 0xdc80 >> 7) {
		*out++ = (char)point;
		return out;
	}
	*out++ = (char)(0xff80U >> more | point >> 6 * more);
	while (more--)
		*out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return out;
}

/* The state's bits say: how it is interned, bytes per character, is compact, is ASCII. */
static char *read_string(struct walk *walk, uint64_t string)
{
	const struct python_layout *layout = walk->layout;
	uint64_t state = narrow_member(walk, string, PY_STRING_STATE, 2) >>
			 (layout->is_free_threaded && layout->minor >= 14 ? 8 : 2);
	uint64_t length = member(walk, string, PY_STRING_LENGTH), width = state & 7;
	uint64_t data = string + layout->offsets[PY_STRING_ASCII_DATA];
	char characters[4 * LONGEST_TEXT], text[4 * LONGEST_TEXT + 1], *end = text;

	walk->has_failed |=
		(width != 1 && width != 2 && width != 4) || !(state & 8) || length > LONGEST_TEXT;
	if (!(state & 16))
		data += layout->minor >= 12 ? 16 : 24;
	read_bytes(walk, data, characters, length * width);
	for (size_t i = 0; !walk->has_failed && i < length; i++) {
		uint32_t point = 0;

		memcpy(&point, characters + i * width, width);
		end = put_utf8(end, point);
	}
	*end = '\0';
	return xstrdup(text);
}

static uint32_t read_line(struct walk *walk, const struct python_frame *frame)
{
	uint64_t table = member(walk, frame->code, PY_CODE_LINES);
	uint64_t size = member(walk, table, PY_BYTES_SIZE);
	int32_t first = (int32_t)narrow_member(walk, frame->code, PY_CODE_FIRST_LINE, 4);
	uint8_t *bytes;
	uint32_t line;

	if (size > LARGEST_LINE_TABLE)
		return 0;
	bytes = xcalloc(size + 1, 1);
	read_bytes(walk, table + walk->layout->offsets[PY_BYTES_DATA], bytes, size);
	line = python_line_at(walk->layout->minor, bytes, size, first, frame->instruction);
	free(bytes);
	return line;
}

static void free_frame(struct python_frame *frame)
{
	free(frame->function);
	free(frame->file);
}

bool python_stack_describe(struct python_stack *stack, const struct python_layout *layout,
			   const struct memory_reader *memory)
{
	struct walk walk = { layout, memory };
	size_t kept = 0;

	vector_for_each(frame, &stack->frames) {
		frame->function = read_string(&walk, member(&walk, frame->code, PY_CODE_NAME));
		frame->file = read_string(&walk, member(&walk, frame->code, PY_CODE_FILE));
		frame->line = read_line(&walk, frame);
		/* From 3.13, _Py_InitCleanup's frame stands between a constructor and its caller.
		 */
		if (!strcmp(frame->file, "__init__"))
			free_frame(frame);
		else
			stack->frames.items[kept++] = *frame;
	}
	stack->frames.count = kept;
	return !walk.has_failed;
}

void python_stack_free(struct python_stack *stack)
{
	vector_for_each(frame, &stack->frames)
		free_frame(frame);
	vector_free(&stack->frames);
	stack->is_too_deep = false;
}
