/* Looks a name up in DWARF, then in BTF, and last among the symbols, which have no types. */
#include "probesample/sites/outer_scope.h"

#include "lib/base/notes.h"
#include "probesample/code/got.h"
#include "probesample/dwarf/type_search.h"
#include "probesample/dwarf/variables.h"
#include "probesample/sites/kernel_lookup.h"
#include "probesample/sites/thread_errno.h"

static const struct site_outer_scope *whole_of(const struct outer_scope *outer)
{
	return (const struct site_outer_scope *)outer;
}

static void relocate_in_kernel(const struct outer_scope *outer, struct variable *global)
{
	const char *module = whole_of(outer)->site->module;
	struct variable per_cpu;
	uint64_t address;

	if (!global->name || (global->place.count && !global->place.pieces[0].is_address))
		return;
	if (kernel_per_cpu_variable(module, global->name, &per_cpu) &&
	    (global->is_declaration || global->is_per_cpu ||
	     (module && per_cpu.type->size == global->type->size))) {
		global->place = per_cpu.place;
	} else if (global->is_per_cpu) {
		global->place = (struct place){ 0 };
	} else if (global->is_declaration) {
		address = kernel_symbol_address(module, global->name);
		if (address && address != UINT64_MAX)
			global->place = place_in_memory(node_constant(address));
	}
}

static bool find_in_kernel(const struct outer_scope *outer, const char *name,
			   struct variable *found)
{
	const struct site *site = whole_of(outer)->site;
	struct debug_info *infos[] = { site->info, whole_of(outer)->sites->kernel_info };
	uint64_t address;

	if (kernel_per_cpu_variable(site->module, name, found) ||
	    btf_find_enumerator(kernel_btf_of(site->module) ?: kernel_btf_of(NULL), name, found))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(infos); i++) {
		if (infos[i] &&
		    variable_in_any_unit(infos[i], name, node_constant(infos[i]->bias), found)) {
			if (found->type)
				relocate_in_kernel(outer, found);
			return true;
		}
	}
	address = kernel_symbol_address(site->module, name);
	*found = address == UINT64_MAX
			 ? (struct variable){ "its address, from /proc/kallsyms" }
			 : (struct variable){ name, &type_other,
					      place_in_memory(node_constant(address)) };
	return address != 0;
}

static const struct type *find_kernel_type(const struct outer_scope *outer, const char *name)
{
	const struct site *site = whole_of(outer)->site;

	return kernel_type_named(site->module, name)
		       ?: site->info ? type_search(site->info, NULL, name)
				     : NULL;
}

static void leave_in_place(const struct outer_scope *outer, struct variable *global)
{
	(void)outer;
	(void)global;
}

/* Where a file has a symbol. Every site asks for the same names. */
struct file_symbol {
	uint64_t address, slot;
};

static const struct file_symbol *symbol_in(const struct elf_file *file, const char *name)
{
	static struct table known;
	bool is_new;
	struct file_symbol *symbol =
		table_get(&known, name, strlen(name), sizeof(*symbol), &is_new);

	if (is_new) {
		symbol->address = elf_file_find_only_symbol(file, name);
		symbol->slot = got_slot_of_variable(file->elf, name, symbol->address);
	}
	return symbol;
}

static bool find_in_program(const struct outer_scope *outer, const char *name,
			    struct variable *found)
{
	const struct site *site = whole_of(outer)->site;
	const struct node *bias = node_plus(node_leaf(OP_REGISTER, REGISTER_PC), -site->address);
	const struct file_symbol *symbol;

	if (site->info && variable_in_any_unit(site->info, name, bias, found))
		return true;
	symbol = symbol_in(whole_of(outer)->sites->files.items[0], name);
	*found = (struct variable){
		name, &type_other,
		place_in_memory(symbol->slot ? node_unary(OP_LOAD, node_plus(bias, symbol->slot), 8)
					     : node_plus(bias, symbol->address))
	};
	return symbol->slot || symbol->address;
}

static const struct type *find_program_type(const struct outer_scope *outer, const char *name)
{
	const struct site *site = whole_of(outer)->site;
	const struct type *type = site->info ? type_search(site->info, NULL, name) : NULL;

	if (type)
		return type;
	type = kernel_type_named(NULL, name);
	if (type && type != &type_ambiguous)
		note_warn(
			"kernel_type",
			"%s is taken from the kernel, since %s has no DWARF for it: check that the "
			"program lays it out alike.",
			name, basename(whole_of(outer)->sites->path));
	return type;
}

static const struct type *task_type(void)
{
	const struct type *task = kernel_type_named(NULL, "struct task_struct");

	return task && task != &type_ambiguous ? type_pointer_to(task) : NULL;
}

static const struct node *errno_address(const struct outer_scope *outer, bool *may_be_stale)
{
	*may_be_stale = thread_errno_may_be_stale(whole_of(outer)->site);
	return thread_errno_address(whole_of(outer)->sites, whole_of(outer)->site);
}

struct site_outer_scope outer_scope_of(const struct sites *sites, const struct site *site)
{
	static const struct outer_scope kernel = { find_in_kernel, relocate_in_kernel,
						   find_kernel_type, task_type };
	static const struct outer_scope program = { find_in_program, leave_in_place,
						    find_program_type, task_type, errno_address };

	return (struct site_outer_scope){ site_is_in_kernel(sites, site) ? kernel : program, sites,
					  site };
}
