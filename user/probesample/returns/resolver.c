/* Looks a slot's symbol up in each library, and reads the resolvers of IFUNCs. */
#include "probesample/returns/resolver.h"

#include "probesample/code/got.h"
#include "probesample/returns/parts.h"
#include "probesample/sites/ifunc.h"

struct code_unit *resolver_unit(struct resolver *resolver, struct elf_file *file)
{
	bool is_new;
	struct code_unit *unit =
		table_get(&resolver->units, &file, sizeof(void *), sizeof(*unit), &is_new);

	/* If it cannot be read, none of its functions decodes. */
	if (is_new)
		code_open(&unit->code, file);
	return unit;
}

/* A file that the sites already have is shared, so that it has one index among them. */
struct libraries *resolver_libraries(struct resolver *resolver)
{
	const struct sites *sites = resolver->sites;

	if (!resolver->libraries.all.count) {
		vector_for_each(file, &sites->files)
			libraries_add(&resolver->libraries, *file);
		libraries_find(&resolver->libraries, sites->files.items[0], resolver->target,
			       resolver->command);
	}
	return &resolver->libraries;
}

struct addition {
	destination_list *destinations;
	struct destination destination;
};

static void add_destination(void *context, uint64_t address)
{
	struct addition *addition = context;

	addition->destination.address = address;
	*vector_push(addition->destinations) = addition->destination;
}

static const char *add_implementations(struct addition *addition, uint64_t resolver)
{
	struct code *code = &addition->destination.unit->code;
	size_t before = addition->destinations->count;
	struct function function;

	if (code_find_function(code, resolver, &function))
		ifunc_for_each_implementation(
			code->file,
			&(GElf_Sym){ .st_value = resolver, .st_size = function.end - resolver },
			add_destination, addition);
	return addition->destinations->count > before
		       ? NULL
		       : "tail-calls an IFUNC whose implementations cannot be found";
}

/* Takes every definition, since which one wins depends on the order in which they were loaded. */
static const char *add_definitions(struct resolver *resolver, const char *name,
				   destination_list *destinations)
{
	const char *problem = NULL;

	if (ifunc_leads_to_vdso(name))
		return "tail-calls a function of the vDSO";
	vector_for_each(library, &resolver_libraries(resolver)->all) {
		const symbol_list *symbols = library_find_exports(library, name);

		for (size_t i = 0; symbols && i < symbols->count; i++) {
			struct addition addition = {
				destinations, { resolver_unit(resolver, library->file), 0, true }
			};

			if (GELF_ST_TYPE(symbols->items[i].st_info) == STT_GNU_IFUNC)
				problem = add_implementations(&addition, symbols->items[i].st_value)
						  ?: problem;
			else
				add_destination(&addition, symbols->items[i].st_value);
		}
	}
	return destinations->count ? problem : "tail-calls a function whose library was not found";
}

const char *resolver_follow_slot(void *context, struct code_unit *unit, uint64_t slot,
				 destination_list *destinations)
{
	static const char *const got[] = { ".got", ".got.plt", NULL };
	struct addition addition = { destinations, { unit } };
	struct got_entry entry = { 0 };

	/* Any other slot is a variable, which the program can change. */
	if (!is_in_section(&unit->code, slot, got))
		return "makes an indirect tail call";
	if (!got_entry_at(unit->code.file->elf, slot, &entry))
		unit->code.read(&unit->code, slot, &entry.addend, sizeof(entry.addend));
	if (entry.name)
		return add_definitions(context, entry.name, destinations);
	if (entry.type == R_X86_64_IRELATIVE || entry.type == R_AARCH64_IRELATIVE)
		return add_implementations(&addition, entry.addend);
	add_destination(&addition, entry.addend);
	return NULL;
}

static void close_unit(void *unit)
{
	code_unit_close(unit);
}

void resolver_close(struct resolver *resolver)
{
	table_clear(&resolver->units, close_unit);
	libraries_free(&resolver->libraries);
}
