/* Looks at an instruction's class, at the code that follows it, and at the file's rseq table. */
#include "probesample/code/safety.h"

#include <linux/rseq.h>
#include <sys/auxv.h>

#include "lib/base/file.h"
#include "lib/symbols/sections.h"
#include "probesample/code/got.h"

#define NOP5_LENGTH 5
/* In instructions. Arm promises progress only within 128 bytes. */
#define LONGEST_EXCLUSIVE_SEQUENCE 32

bool host_has_shadow_stacks(void)
{
#ifdef __x86_64__
	/* Only a kernel with CONFIG_X86_USER_SHADOW_STACK on a CPU with CET has this flag. */
	static int known = -1;
	char *cpus;

	if (known >= 0)
		return known;
	cpus = file_read("/proc/cpuinfo");
	known = !cpus || strstr(cpus, " user_shstk");
	free(cpus);
	return known;
#else
	/* HWCAP_GCS */
	return getauxval(AT_HWCAP) >> 32 & 1;
#endif
}

/* Whether some path from `address` comes to an exclusive store before any exclusive load. */
static bool leads_to_exclusive_store(const struct code *code, const struct function *function,
				     uint64_t address)
{
	struct {
		uint64_t address;
		int distance;
	} queue[8 * LONGEST_EXCLUSIVE_SEQUENCE] = { { address } };
	size_t count = 1;

	for (size_t i = 0; i < count && queue[i].distance < LONGEST_EXCLUSIVE_SEQUENCE; i++) {
		const struct instruction *at = function_instruction_at(function, queue[i].address);
		uint64_t successors[2] = { 0 };
		struct instruction outside;

		if (!at && code_decode_at(code, queue[i].address, &outside))
			at = &outside;
		if (!at || at->is_exclusive_load)
			continue;
		if (at->is_exclusive_store)
			return true;
		if (at->flow == FLOW_NEXT || at->flow == FLOW_BRANCH)
			successors[0] = instruction_end(at);
		if (instruction_jumps_directly(at))
			successors[1] = at->target;
		for (size_t n = 0; n < ARRAY_SIZE(successors) && count < ARRAY_SIZE(queue); n++) {
			queue[count].address = successors[n];
			queue[count].distance = queue[i].distance + 1;
			count += successors[n] != 0;
		}
	}
	return false;
}

/* librseq, tcmalloc and the kernel's own tests all keep their descriptors in this section. */
static void find_restartable_sequences(struct code *code)
{
	Elf_Scn *section = elf_find_section(code->file->elf, "__rseq_cs");
	GElf_Shdr header = { 0 };
	struct rseq_cs sequence;

	code->has_sought_restartable = true;
	if (section)
		gelf_getshdr(section, &header);
	for (uint64_t at = header.sh_addr;
	     at + sizeof(sequence) <= header.sh_addr + header.sh_size &&
	     code->read(code, at, &sequence, sizeof(sequence));
	     at += sizeof(sequence)) {
		struct got_entry relocation = { .addend = sequence.start_ip };

		if (!sequence.start_ip)
			got_entry_at(code->file->elf, at + offsetof(struct rseq_cs, start_ip),
				     &relocation);
		*vector_push(&code->restartable) =
			(struct address_range){ relocation.addend,
						relocation.addend + sequence.post_commit_offset };
	}
}

/* The instruction before a sequence arms it, and a preemption after that one's step disarms it. */
static bool is_restartable(struct code *code, const struct instruction *instruction)
{
	if (code->file && !code->has_sought_restartable)
		find_restartable_sequences(code);
	vector_for_each(range, &code->restartable)
		if (instruction_end(instruction) >= range->start &&
		    instruction->address < range->end)
			return true;
	return false;
}

const char *harm_of_probe(struct code *code, const struct function *function,
			  const struct instruction *instruction)
{
	if (instruction->is_nop && instruction->length == NOP5_LENGTH)
		return "a probe on its 5-byte nop can corrupt the program";
	if (instruction->flow == FLOW_CALL && code->avoids_calls)
		return "a probe on its call can kill a program that has a shadow stack";
	if (instruction->is_system_call)
		return "a probe on its system call can hang the program or kill its children";
	if (instruction->handling == UPROBE_UNSAFE)
		return "the kernel is not known to step its instruction safely";
	if (code->decode == arm64_decode &&
	    leads_to_exclusive_store(code, function, instruction->address))
		return "a probe between an exclusive load and its store would hang the program";
	if (is_restartable(code, instruction))
		return "a probe in its restartable sequence can corrupt the program";
	return NULL;
}
