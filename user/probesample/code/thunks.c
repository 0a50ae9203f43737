/* Knows a thunk by its name or, if the kernel has made it at boot, by its one instruction. */
#include "probesample/code/thunks.h"

#include "lib/base/text.h"

/* As in __x86_indirect_thunk_rax. */
static int8_t register_in_name(const char *name)
{
	static const char *const names[] = {
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
		"r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(strrchr(name, '_') + 1, names[i]))
			return (int8_t)i;
	return NO_REGISTER;
}

struct thunk thunk_at(struct code *code, uint64_t address)
{
	struct function holder;
	const char *name = code_find_function(code, address, &holder) ? holder.name ?: "" : "";
	struct instruction first;

	if (strstr(name, "_return_thunk"))
		return (struct thunk){ THUNK_RETURN, NO_REGISTER };
	if (text_starts_with(name, "__x86_indirect_") ||
	    text_starts_with(name, "__llvm_retpoline_"))
		return (struct thunk){ THUNK_INDIRECT, register_in_name(name) };
	/*
	 * The thunks against Indirect Target Selection have no symbol. kallsyms has no sizes, so
	 * they can seem to be the end of a module's last function.
	 */
	if (!code->file && holder.start != address && code_decode_at(code, address, &first) &&
	    first.flow == FLOW_JUMP && first.is_indirect)
		return (struct thunk){ THUNK_INDIRECT, first.target_register };
	return (struct thunk){ THUNK_NONE, NO_REGISTER };
}
