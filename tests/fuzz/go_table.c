/* Fuzzes the reader of Go's pclntab. The first bytes of the input choose the table's header. */
#include "lib/symbols/go_table.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"

#define CHOICES 6
#define TEXT_START 0x1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void walk_function(const struct go_function *function)
{
	struct inline_frame frames[MAX_INLINE_FRAMES];
	struct go_run run = go_column_begin(function, GO_INLINED_CALL);
	struct go_function again;

	assert(go_function_code_end(function) <= function->end);
	go_function_is_wrapper(function);
	go_function_at(function->table, function->start, &again);
	do {
		size_t count = go_inline_frames(function, run.start, frames);

		assert(count >= 1 && count <= MAX_INLINE_FRAMES);
		for (size_t i = 0; i < count; i++)
			assert(strlen(frames[i].function ?: "") + strlen(frames[i].file ?: "") <
			       1 << 20);
	} while (go_column_next(&run));
}

static void walk(struct go_bytes bytes)
{
	struct go_function function;
	struct go_table table;

	if (!go_table_parse(&table, bytes))
		return;
	go_table_try_funcdata(&table, table.pc_values);
	table.funcdata = table.pc_values;
	for (uint32_t i = 0; i < table.function_count; i++)
		if (go_function_by_index(&table, i, &function))
			walk_function(&function);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t header[9] = { UINT64_C(0x08010000fffffff0), [3] = TEXT_START, sizeof(header) };
	uint8_t *table;

	walk((struct go_bytes){ data, size });
	if (size < CHOICES)
		return 0;
	header[0] += data[0] & 1;
	header[1] = data[1] % 4;
	for (size_t i = 5; i < ARRAY_SIZE(header); i++)
		header[i] = header[i - 1] + data[i - 3] % 64;
	table = xcalloc(sizeof(header) + size - CHOICES, 1);
	memcpy(mempcpy(table, header, sizeof(header)), data + CHOICES, size - CHOICES);
	walk((struct go_bytes){ table, sizeof(header) + size - CHOICES });
	free(table);
	return 0;
}
