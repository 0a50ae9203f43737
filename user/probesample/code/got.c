/* Decodes PLT stubs, and searches the dynamic relocations. */
#include "probesample/code/got.h"

/* In instructions. */
#define LONGEST_PLT_STUB 6

const char *const plt_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt", NULL };

/* arm64's stub has adrp, and then ldr with an offset. */
uint64_t got_slot_of_stub(const struct code *code, uint64_t address)
{
	struct instruction instruction;
	uint64_t page = 0;
	uint32_t word;

	for (int i = 0; i < LONGEST_PLT_STUB && code_decode_at(code, address, &instruction); i++) {
		if (instruction.flow != FLOW_NEXT)
			return instruction.is_indirect ? instruction.operand_address : 0;
		if (page && code->decode == arm64_decode &&
		    code->read(code, address, &word, sizeof(word)) && word >> 22 == 0x3e5)
			return page + (uint64_t)(word >> 10 & 0xfff) * 8;
		page = instruction.operand_address;
		address += instruction.length;
	}
	return 0;
}

bool got_for_each_entry(Elf *elf, got_visitor *visit, void *context)
{
	GElf_Shdr header, symbols = { 0 };
	GElf_Rela relocation;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		Elf_Data *data, *table;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    !(header.sh_flags & SHF_ALLOC))
			continue;
		data = elf_getdata(section, NULL);
		table = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
		gelf_getshdr(elf_getscn(elf, header.sh_link), &symbols);
		for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
			struct got_entry entry = { relocation.r_offset,
						   GELF_R_TYPE(relocation.r_info),
						   (uint64_t)relocation.r_addend };
			int index = (int)GELF_R_SYM(relocation.r_info);

			if (index && gelf_getsym(table, index, &entry.symbol))
				entry.name = elf_strptr(elf, symbols.sh_link, entry.symbol.st_name);
			if (visit(context, &entry))
				return true;
		}
	}
	return false;
}

bool got_entry_is_for_calls(const struct got_entry *entry)
{
	return entry->type == R_X86_64_JUMP_SLOT || entry->type == R_X86_64_GLOB_DAT ||
	       entry->type == R_AARCH64_JUMP_SLOT || entry->type == R_AARCH64_GLOB_DAT;
}

static bool take_if_same_slot(void *context, const struct got_entry *entry)
{
	struct got_entry *wanted = context;

	if (entry->slot == wanted->slot)
		*wanted = *entry;
	return entry->slot == wanted->slot;
}

bool got_entry_at(Elf *elf, uint64_t slot, struct got_entry *entry)
{
	struct got_entry found = { slot };

	if (!got_for_each_entry(elf, take_if_same_slot, &found))
		return false;
	*entry = found;
	return true;
}

static bool take_if_same_variable(void *context, const struct got_entry *entry)
{
	struct got_entry *wanted = context;

	if ((entry->type == R_X86_64_GLOB_DAT || entry->type == R_AARCH64_GLOB_DAT) &&
	    entry->name &&
	    (wanted->symbol.st_value ? entry->symbol.st_value == wanted->symbol.st_value
				     : !strcmp(entry->name, wanted->name)))
		wanted->slot = entry->slot;
	return wanted->slot != 0;
}

uint64_t got_slot_of_variable(Elf *elf, const char *name, uint64_t address)
{
	struct got_entry wanted = { .name = name, .symbol.st_value = address };

	got_for_each_entry(elf, take_if_same_variable, &wanted);
	return wanted.slot;
}
