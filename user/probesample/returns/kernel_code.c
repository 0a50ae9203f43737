/* Reads kallsyms once, and the code through BPF: the kernel has patched it since it was built. */
#include "probesample/returns/kernel_code.h"

#include "lib/symbols/kallsyms.h"
#include "probesample/code/kernel_memory.h"

static struct symtab symbols;
/* From a function's address to its module's name. */
static struct table modules;

static bool read_kernel(const struct code *code, uint64_t address, void *into, size_t size)
{
	(void)code;
	return kernel_memory_read(address, into, size);
}

static bool add_symbol(void *context, const struct kallsyms_line *line)
{
	(void)context;
	kallsyms_add_to(&symbols, line);
	if (line->module && line->is_code)
		*(const char **)table_get(&modules, &line->address, sizeof(line->address),
					  sizeof(char *), NULL) = intern(line->module);
	return true;
}

struct code_unit *kernel_code(void)
{
	static struct code_unit unit;

	if (!unit.code.read) {
		kallsyms_for_each(KALLSYMS_PATH, add_symbol, NULL);
		symtab_finish(&symbols, UINT64_MAX);
		unit.code = (struct code){ native_decode, &symbols, read_kernel };
	}
	return &unit;
}

enum trampoline_kind kernel_trampoline_kind(const char *function)
{
	if (!strcmp(function, "return_to_handler"))
		return TRAMPOLINE_OF_GRAPH_TRACER;
	return !strcmp(function, "arch_rethook_trampoline") ||
			       !strcmp(function, "__kretprobe_trampoline") ||
			       !strcmp(function, "kretprobe_trampoline")
		       ? TRAMPOLINE_OF_KRETPROBE
		       : TRAMPOLINE_NONE;
}

const char *kernel_module_at(uint64_t address)
{
	const char **module = table_find(&modules, &address, sizeof(address));

	return module ? *module : NULL;
}

bool kernel_name_is_unique(const char *name)
{
	size_t count = 0;

	kernel_code();
	vector_for_each(symbol, &symbols.symbols)
		count += *symtab_name(&symbols, symbol) == *name &&
			 !strcmp(symtab_name(&symbols, symbol), name);
	return count == 1;
}

#ifdef __x86_64__
/* A 5-byte nop, or with a tracer on it a call or jump. Before that may come endbr64, or its nop. */
bool kernel_function_has_fentry(uint64_t address)
{
	struct code *code = &kernel_code()->code;
	struct instruction first;
	struct function target;

	if (code_decode_at(code, address, &first) && first.length == 4 && first.flow == FLOW_NEXT)
		address += first.length;
	if (!code_decode_at(code, address, &first) || first.length != 5)
		return false;
	return first.is_nop ||
	       (first.flow != FLOW_NEXT && !first.is_indirect &&
		(!code_find_function(code, first.target, &target) ||
		 strstr(target.name ?: "", "ftrace_") || strstr(target.name ?: "", "bpf_tramp")));
}
#else
/* "mov x9, x30", perhaps after a bti. */
bool kernel_function_has_fentry(uint64_t address)
{
	const uint32_t saves_link = 0xaa1e03e9, adds_zero = 0x910003c9;
	uint32_t words[2];

	return kernel_memory_read(address, words, sizeof(words)) &&
	       (words[0] == saves_link || words[1] == saves_link || words[0] == adds_zero ||
		words[1] == adds_zero);
}
#endif
