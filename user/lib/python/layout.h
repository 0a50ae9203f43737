/* Where the members of CPython's structures are, which changes with each minor version. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OLDEST_PYTHON 9
#define NEWEST_PYTHON 15

/* Reads the process's memory. False unless every byte was read. */
struct memory_reader {
	bool (*read)(void *context, uint64_t address, void *into, size_t size);
	void *context;
};

enum python_member {
	PY_FIRST_INTERPRETER,
	PY_NEXT_INTERPRETER,
	PY_FIRST_THREAD,
	PY_NEXT_THREAD,
	PY_THREAD_ID,
	/* In 3.11 and 3.12 it leads to a _PyCFrame, which has the frame. */
	PY_THREAD_FRAME,
	PY_FRAME_CALLER,
	PY_FRAME_CODE,
	/* Before 3.11 an index, and since then a pointer. */
	PY_FRAME_INSTRUCTION,
	/* In 3.11, is_entry. */
	PY_FRAME_OWNER,
	PY_CODE_FILE,
	PY_CODE_NAME,
	PY_CODE_LINES,
	PY_CODE_FIRST_LINE,
	PY_CODE_INSTRUCTIONS,
	PY_BYTES_SIZE,
	PY_BYTES_DATA,
	PY_STRING_LENGTH,
	PY_STRING_STATE,
	PY_STRING_ASCII_DATA,
	/* A free-threaded build has a copy of the bytecode for each thread, from 3.14. */
	PY_FRAME_CODE_COPY,
	PY_CODE_COPIES,
	PY_MEMBERS,
};

struct python_layout {
	unsigned int minor;
	bool is_free_threaded;
	/* The address of _PyRuntime. */
	uint64_t runtime;
	uint64_t offsets[PY_MEMBERS];
};

/* `version` is as PY_VERSION_HEX. Fails, naming the version, if its layout is not known. */
int python_layout_find(struct python_layout *layout, uint32_t version, uint64_t runtime,
		       const struct memory_reader *memory);
