/* Fuzzes the decoders, on single instructions and on whole functions. */
#include <assert.h>

#include "probesample/code/code.h"
#include "probesample/code/lift.h"
#include "probesample/code/loops.h"

#define START 0x1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint8_t *input;
static size_t input_size;

static bool read_input(const struct code *code, uint64_t address, void *into, size_t size)
{
	(void)code;
	if (address < START || address - START > input_size ||
	    size > input_size - (address - START))
		return false;
	memcpy(into, input + (address - START), size);
	return true;
}

/* An instruction's length depends on its own bytes alone. */
static void check_instruction(instruction_decoder *decode, const uint8_t *data, size_t size)
{
	struct instruction whole, cut;
	uint8_t *exact;

	if (!decode(data, size, START, &whole))
		return;
	assert(whole.length && whole.length <= size && whole.length <= LONGEST_INSTRUCTION);
	exact = xmemdup(data, whole.length);
	assert(decode(exact, whole.length, START, &cut) && cut.length == whole.length &&
	       cut.flow == whole.flow && cut.target == whole.target);
	assert(!decode(exact, whole.length - 1U, START, &cut));
	assert(lift(decode, exact, &whole).count <= MOST_OPERATIONS);
	free(exact);
}

static void check_function(instruction_decoder *decode)
{
	struct symtab symbols = { 0 };
	struct code code = { decode, &symbols, read_input };
	struct function function;
	uint64_t next = START;

	symtab_add(&symbols, START, input_size, "function", 0);
	symtab_finish(&symbols, 0);
	if (code_decode_function(&code, START, &function)) {
		vector_for_each(instruction, &function.instructions) {
			assert(instruction->address == next);
			next = instruction_end(instruction);
		}
		assert(next == function.end);
		/* An arm64 kernel's function can end before ftrace's pointer, a kernel address. */
		assert(next == START + input_size ||
		       (decode == arm64_decode && next + sizeof(next) == START + input_size &&
			input[input_size - 1] == 0xff && input[input_size - 2] == 0xff));
		loops_find_caveat(&function, START,
				  &(struct address_range){ START, START + input_size / 2 }, 1);
	}
	function_free(&function);
	symtab_free(&symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input = data;
	input_size = size;
	check_instruction(x86_decode, data, size);
	check_instruction(arm64_decode, data, size);
	check_function(x86_decode);
	check_function(arm64_decode);
	return 0;
}
