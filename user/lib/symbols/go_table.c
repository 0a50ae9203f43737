/* Decodes the records of a pclntab, checking each offset against its part of the table. */
#include "lib/symbols/go_table.h"

#include <string.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define NONE UINT32_MAX

/* The 64-bit words of runtime.pcHeader. The first has the magic number and two sizes. */
enum header_word {
	HEADER_FUNCTION_COUNT = 1,
	HEADER_TEXT_START = 3,
	HEADER_FIRST_OFFSET = 4,
	HEADER_WORDS = 9,
};

/* The 32-bit words of runtime._func. Four bytes follow, and then the pcdata and the funcdata. */
enum record_word {
	RECORD_NAME = 1,
	RECORD_ARGUMENTS_SIZE = 2,
	RECORD_FRAME_SIZES = 4,
	RECORD_PCDATA_COUNT = 7,
	RECORD_UNIT = 8,
	RECORD_WORDS = 9,
};

#define PCDATA_INLINED_CALL 2
#define FUNCDATA_INLINE_TREE 3
/* How many inline trees must make sense. */
#define TREES_CHECKED 50

static struct go_bytes from(struct go_bytes bytes, uint64_t offset)
{
	return offset < bytes.size ? (struct go_bytes){ bytes.start + offset, bytes.size - offset }
				   : (struct go_bytes){ 0 };
}

static uint32_t word_at(struct go_bytes bytes, uint64_t index)
{
	uint32_t word = NONE;

	if (index < bytes.size / sizeof(word))
		memcpy(&word, bytes.start + index * sizeof(word), sizeof(word));
	return word;
}

/* NULL unless a string starts there. */
static const char *text_at(struct go_bytes bytes, uint32_t offset)
{
	return offset < bytes.size && (!offset || !bytes.start[offset - 1])
		       ? (const char *)bytes.start + offset
		       : NULL;
}

static void end_at_nul(struct go_bytes *texts)
{
	while (texts->size && texts->start[texts->size - 1])
		texts->size--;
}

bool go_table_parse(struct go_table *table, struct go_bytes bytes)
{
	struct go_bytes *parts[] = { &table->names, &table->unit_files, &table->files,
				     &table->pc_values, &table->functions };
	uint32_t magic = word_at(bytes, 0);
	uint64_t header[HEADER_WORDS + 1];

	if (bytes.size < sizeof(header) || (magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
	    (bytes.start[6] != 1 && bytes.start[6] != 4) || bytes.start[7] != sizeof(uint64_t))
		return false;
	memcpy(header, bytes.start, sizeof(header));
	header[HEADER_WORDS] = bytes.size;
	*table = (struct go_table){ .text_start = header[HEADER_TEXT_START],
				    .function_count = (uint32_t)header[HEADER_FUNCTION_COUNT],
				    .instruction_size = bytes.start[6],
				    .has_start_lines = magic == MAGIC_1_20 };
	for (size_t i = HEADER_FIRST_OFFSET; i < HEADER_WORDS; i++) {
		if (header[i] > header[i + 1] || header[i + 1] > bytes.size)
			return false;
		*parts[i - HEADER_FIRST_OFFSET] =
			(struct go_bytes){ bytes.start + header[i], header[i + 1] - header[i] };
	}
	end_at_nul(&table->names);
	end_at_nul(&table->files);
	return header[HEADER_FUNCTION_COUNT] < table->functions.size / 8;
}

/* The list has a start and a record's offset for each function, and then the last one's end. */
static uint64_t start_of(const struct go_table *table, uint64_t index)
{
	return table->text_start + word_at(table->functions, 2 * index);
}

static uint64_t flags_word(const struct go_table *table)
{
	return RECORD_WORDS + table->has_start_lines;
}

bool go_function_by_index(const struct go_table *table, uint32_t index,
			  struct go_function *function)
{
	struct go_bytes record = from(table->functions, word_at(table->functions, 2UL * index + 1));

	*function = (struct go_function){ table,
					  text_at(table->names, word_at(record, RECORD_NAME)),
					  start_of(table, index),
					  start_of(table, index + 1UL),
					  word_at(record, flags_word(table)) >> 8 & 0xff,
					  word_at(record, RECORD_ARGUMENTS_SIZE),
					  record };
	return index < table->function_count && function->name && function->start < function->end;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function)
{
	uint32_t low = 0, high = table ? table->function_count : 0;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (start_of(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	/* An external linker leaves the C code between Go's in an entry that has no columns. */
	return low && go_function_by_index(table, low - 1, function) &&
	       go_value_at(function, GO_FRAME_SIZE, address) >= 0;
}

struct go_run go_column_begin(const struct go_function *function, enum go_column column)
{
	const struct go_table *table = function->table;
	uint32_t offset = 0;

	if (column != GO_INLINED_CALL)
		offset = word_at(function->record, RECORD_FRAME_SIZES + (uint64_t)column);
	else if (word_at(function->record, RECORD_PCDATA_COUNT) > PCDATA_INLINED_CALL)
		offset = word_at(function->record, flags_word(table) + 1 + PCDATA_INLINED_CALL);
	return (struct go_run){ function->start, function->start, -1,
				from(table->pc_values, offset ?: NONE), table->instruction_size };
}

/* 0 at the end of the bytes. */
static uint32_t take_varint(struct go_bytes *bytes)
{
	uint32_t value = 0;

	for (unsigned int shift = 0; bytes->size && shift < 32; shift += 7) {
		uint8_t byte = *bytes->start;

		*bytes = from(*bytes, 1);
		value |= (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return 0;
}

/* A run is a zigzag change of the value, and a length. No change ends it, except in the first. */
bool go_column_next(struct go_run *run)
{
	uint32_t change = take_varint(&run->rest), length;

	if (!change && run->start != run->end)
		return false;
	length = take_varint(&run->rest);
	run->value = (int32_t)((uint32_t)run->value + (-(change & 1) ^ change >> 1));
	run->start = run->end;
	run->end += (uint64_t)length * run->instruction_size;
	return length > 0;
}

int32_t go_value_at(const struct go_function *function, enum go_column column, uint64_t address)
{
	struct go_run run = go_column_begin(function, column);

	while (address < function->end && go_column_next(&run))
		if (address >= run.start && address < run.end)
			return run.value;
	return -1;
}

uint64_t go_function_code_end(const struct go_function *function)
{
	struct go_run run = go_column_begin(function, GO_FRAME_SIZE);

	while (run.end < function->end && go_column_next(&run))
		;
	return run.end < function->end ? run.end : function->end;
}

const char *go_file_name(const struct go_function *function, int32_t file)
{
	uint64_t index = (uint64_t)word_at(function->record, RECORD_UNIT) + (uint32_t)file;

	return file < 0 ? NULL
			: text_at(function->table->files,
				  word_at(function->table->unit_files, index));
}

bool go_function_is_wrapper(const struct go_function *function)
{
	const char *file = go_file_name(function, go_value_at(function, GO_FILE, function->start));

	return file && !strcmp(file, "<autogenerated>");
}

static uint32_t inline_tree_offset(const struct go_function *function)
{
	uint64_t flags = flags_word(function->table);

	if (word_at(function->record, flags) >> 24 <= FUNCDATA_INLINE_TREE)
		return NONE;
	return word_at(function->record, flags + 1 +
						 word_at(function->record, RECORD_PCDATA_COUNT) +
						 FUNCDATA_INLINE_TREE);
}

/* runtime.inlinedCall has five words, the name's offset fourth; from Go 1.20 four, and second. */
static uint32_t inlined_word(const struct go_function *function, int32_t index, uint64_t after_name)
{
	const struct go_table *table = function->table;
	uint64_t name =
		table->has_start_lines ? 4UL * (uint32_t)index + 1 : 5UL * (uint32_t)index + 3;

	return word_at(from(table->funcdata, inline_tree_offset(function)), name + after_name);
}

const char *go_inlined_name(const struct go_function *function, int32_t index)
{
	return index < 0 ? NULL : text_at(function->table->names, inlined_word(function, index, 0));
}

bool go_inlined_call(const struct go_function *function, int32_t index,
		     struct go_inlined_call *call)
{
	*call = (struct go_inlined_call){ go_inlined_name(function, index),
					  function->start + inlined_word(function, index, 1) };
	/* A caller's index is lower than its callee's, so following them always ends. */
	return call->name && call->caller_address < function->end &&
	       go_value_at(function, GO_INLINED_CALL, call->caller_address) < index;
}

bool go_table_try_funcdata(struct go_table *table, struct go_bytes funcdata)
{
	struct go_inlined_call call;
	struct go_function function;
	unsigned int checked = 0;

	table->funcdata = funcdata;
	for (uint32_t i = 0; i < table->function_count && checked < TREES_CHECKED; i++) {
		if (!go_function_by_index(table, i, &function) ||
		    inline_tree_offset(&function) == NONE)
			continue;
		/* A stretch of zeroes would give the table's first name. */
		if (!go_inlined_call(&function, 0, &call) ||
		    (call.name == (const char *)table->names.start &&
		     call.caller_address == function.start)) {
			table->funcdata = (struct go_bytes){ 0 };
			return false;
		}
		checked++;
	}
	return true;
}

size_t go_inline_frames(const struct go_function *function, uint64_t address,
			struct inline_frame *inline_frames)
{
	for (size_t count = 1;; count++) {
		int32_t line = go_value_at(function, GO_LINE, address);
		int32_t index = go_value_at(function, GO_INLINED_CALL, address);
		struct inline_frame *frame = &inline_frames[count - 1];
		struct go_inlined_call call;

		*frame = (struct inline_frame){
			NULL, go_file_name(function, go_value_at(function, GO_FILE, address)),
			line > 0 ? (uint32_t)line : 0
		};
		if (index < 0)
			return count;
		/* The line is an inlined function's, and must not pass for this one's. */
		if (count == MAX_INLINE_FRAMES || !go_inlined_call(function, index, &call)) {
			*frame = (struct inline_frame){ 0 };
			return count;
		}
		frame->function = call.name;
		address = call.caller_address;
	}
}
