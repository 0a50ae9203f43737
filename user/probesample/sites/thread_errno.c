/* Does what __errno_location() does: adds a word of the library's GOT to the thread pointer. */
#include "probesample/sites/thread_errno.h"

#include "lib/base/text.h"
#include "probesample/code/lift.h"
#include "probesample/expr/object.h"
#include "probesample/sites/kernel_lookup.h"

#ifdef __x86_64__
static const char *const thread_pointer_path[] = { "thread", "fsbase" };
#else
static const char *const thread_pointer_path[] = { "thread", "uw", "tp_value" };
#endif

static const struct node *thread_pointer(void)
{
	struct object object = { kernel_type_named(NULL, "struct task_struct"),
				 place_in_memory(node_leaf(OP_TASK, 0)) };

	for (size_t i = 0; i < ARRAY_SIZE(thread_pointer_path); i++)
		if (!object.type || object_member(&object, thread_pointer_path[i],
						  &(const char *){ NULL }) != MEMBER_IS_FOUND)
			return node_unknown();
	return place_read(&object.place, 64, false);
}

/* x86 names the word in one instruction. arm64 names its page, and then loads from that. */
static uint64_t slot_read_by(const struct code *code, const struct function *function)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	uint64_t named = 0;

	vector_for_each(instruction, &function->instructions) {
		struct lifted lifted;

		if (instruction->flow == FLOW_CALL ||
		    !code->read(code, instruction->address, bytes, instruction->length))
			return 0;
		named = named ?: instruction->operand_address;
		lifted = lift(code->decode, bytes, instruction);
		if (named && lifted.count && lifted.operations[0].a.kind == LOCATION_MEMORY)
			return instruction->operand_address
				       ?: named + (uint64_t)lifted.operations[0].a.number;
	}
	return 0;
}

static uint64_t find_slot(struct elf_file *file)
{
	uint64_t address = elf_file_find_symbol(file, "__errno_location"), slot = 0;
	struct function function = { 0 };
	struct code code;

	if (!address || code_open(&code, file))
		return 0;
	if (code_decode_function(&code, address, &function))
		slot = slot_read_by(&code, &function);
	function_free(&function);
	code_close(&code);
	return slot;
}

const struct node *thread_errno_address(const struct sites *sites, const struct site *site)
{
	static uint64_t slot = UINT64_MAX;
	const struct node *offset;

	slot = slot == UINT64_MAX ? find_slot(sites->files.items[0]) : slot;
	if (!slot)
		return NULL;
	offset = node_unary(
		OP_LOAD, node_plus(node_leaf(OP_REGISTER, REGISTER_PC), slot - site->address), 8);
	return node_binary(OP_ADD, thread_pointer(), offset);
}

/* The patterns also take glibc's internal names, such as _IO_getc and __isoc99_sscanf. */
bool thread_errno_may_be_stale(const struct site *site)
{
	static const char *const names[] = {
		/* EOF */
		"*getc", "*getc_unlocked", "*getchar*", "*getw", "*getwc*", "*getline*",
		"*getdelim", "*scanf*", "*uflow", "*underflow*", "*getopt*", "getsubopt", "*btowc",
		"*wctob",
		/* Any number */
		"*ato[il]", "*atoll", "*strto*", "*wcsto[iluq]*", "*cmp*", "*coll*", "*mktime*",
		"*timegm*", "*timelocal", "*to[lu][op][wp]er*", "*hton?", "*ntoh?", "*inet_addr",
		"*inet_network", "*wcwidth", "*wcswidth", "*getpriority", "nice", "ptrace",
		/* No limit */
		"*sysconf", "*pathconf",
		/* Codes of their own */
		"*getaddrinfo*", "*getnameinfo", "*re_search*", "*re_match*", "*rpmatch", NULL
	};

	return text_matches_any(site->name, names);
}
