/* Collects the addresses of a unit's volatile variables, once for each unit. */
#include "probesample/dwarf/volatiles.h"

#include "probesample/dwarf/locations.h"

/* Of typedefs and other qualifiers. */
#define LONGEST_CHAIN 8
#define DEEPEST_IMPORT 3

static bool is_volatile(Dwarf_Die die)
{
	for (int i = 0; i < LONGEST_CHAIN && die_reference(&die, DW_AT_type, &die); i++)
		if (dwarf_tag(&die) != DW_TAG_typedef && dwarf_tag(&die) != DW_TAG_const_type)
			return dwarf_tag(&die) == DW_TAG_volatile_type;
	return false;
}

/* Many units declare the same few names, and each search of the symbols is linear. */
static uint64_t address_of_symbol(const struct elf_file *file, const char *name)
{
	const uintptr_t key[] = { file->serial, (uintptr_t)intern(name) };
	static struct table known;
	bool is_new;
	uint64_t *address = table_get(&known, key, sizeof(key), sizeof(*address), &is_new);

	if (is_new && name)
		*address = elf_file_find_only_symbol(file, name);
	return *address;
}

static void collect(struct table *addresses, const struct elf_file *file, Dwarf_Die *unit,
		    int depth)
{
	const struct locator locator = { { node_unknown(), node_unknown(), node_constant(0) } };

	die_for_each_child(child, unit) {
		struct variable variable;
		const struct node *address;
		Dwarf_Die imported;

		/* dwz moves the declarations that units share into units of their own. */
		if (dwarf_tag(child) == DW_TAG_imported_unit && depth < DEEPEST_IMPORT &&
		    die_reference(child, DW_AT_import, &imported))
			collect(addresses, file, &imported, depth + 1);
		if (dwarf_tag(child) != DW_TAG_variable || !is_volatile(*child))
			continue;
		variable = locator_describe(&locator, child, false, &(bool){ false });
		address = place_address(&variable.place);
		if (dwarf_hasattr(child, DW_AT_declaration))
			address = node_constant(address_of_symbol(file, variable.name));
		if (address->op == OP_CONSTANT)
			table_get(addresses, &address->number, sizeof(address->number), 0, NULL);
	}
}

bool unit_has_volatile_at(const struct elf_file *file, Dwarf_Die unit, uint64_t address)
{
	static struct table units;
	bool is_new;
	struct table *addresses =
		table_get(&units, &unit.addr, sizeof(unit.addr), sizeof(*addresses), &is_new);

	if (is_new)
		collect(addresses, file, &unit, 0);
	return table_find(addresses, &address, sizeof(address)) != NULL;
}
