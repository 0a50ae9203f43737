/* Finds sites in the kernel and its modules: from DWARF if available, else from kallsyms. */
#include <errno.h>

#include "lib/base/file.h"
#include "lib/symbols/debug_file.h"
#include "lib/symbols/kallsyms.h"
#include "probesample/sites/caveats.h"
#include "probesample/sites/kernel_lookup.h"
#include "probesample/sites/query.h"

/* The kernel's KSYM_NAME_LEN. */
#define LONGEST_KERNEL_NAME 512

struct kallsyms_match {
	uint64_t address;
	const char *name, *module;
	enum name_match match;
	/* Another function at the same address, or NULL. */
	const char *shares_code_with;
};

struct kernel_search {
	struct query *query;
	uint64_t text_start;
	VECTOR(struct kallsyms_match) matches;
	/* For an address: the last symbol at or before it. Its name is NULL unless it is code. */
	struct kallsyms_match holder;
	/* From a name to how many functions have it. */
	struct table name_counts;
	/* The modules whose files have been searched; the kernel itself is "". */
	struct table searched;
	/* The line before. kallsyms lists the names of one address together. */
	uint64_t last_address;
	char last_name[LONGEST_KERNEL_NAME];
};

static void consider_symbol(struct kernel_search *search, const struct kallsyms_line *line)
{
	enum name_match match =
		line->is_code ? query_match_symbol(search->query, line->name) : NAME_DIFFERS;

	if (!line->module && !strcmp(line->name, "_stext"))
		search->text_start = line->address;
	if (line->address > search->holder.address && line->address <= search->query->address)
		search->holder = (struct kallsyms_match){ line->address,
							  line->is_code ? intern(line->name) : NULL,
							  intern(line->module) };
	if (!match || (line->module &&
		       (!strcmp(line->module, "bpf") || !strncmp(line->module, "__builtin__", 11))))
		return;
	*vector_push(&search->matches) = (struct kallsyms_match){ line->address, intern(line->name),
								  intern(line->module), match };
	++*(size_t *)table_get(&search->name_counts, line->name, strlen(line->name), sizeof(size_t),
			       NULL);
}

/* gcc folds identical static functions. A module's init_module and cleanup_module are aliases. */
static bool is_other_function(const char *name, const char *other)
{
	return !symbols_are_aliases(name, other) && strcmp(other, "init_module") != 0 &&
	       strcmp(other, "cleanup_module") != 0;
}

static bool take_line(void *context, const struct kallsyms_line *line)
{
	struct kernel_search *search = context;
	size_t before = search->matches.count;

	consider_symbol(search, line);
	for (size_t i = search->matches.count;
	     line->address && i-- && search->matches.items[i].address == line->address;) {
		struct kallsyms_match *match = &search->matches.items[i];
		const char *other = i < before ? line->name : search->last_name;

		if (search->last_address == line->address && is_other_function(match->name, other))
			match->shares_code_with = intern(other);
	}
	search->last_address = line->address;
	*stpncpy(search->last_name, line->name,
		 strnlen(line->name, sizeof(search->last_name) - 1)) = '\0';
	return true;
}

/* BTF's prototype is used only for a unique name: BTF does not say which function it describes. */
static int take_kallsyms_match(struct kernel_search *search, const struct kallsyms_match *symbol,
			       struct table *taken)
{
	struct query *query = search->query;
	const size_t *counted =
		table_find(&search->name_counts, symbol->name, strlen(symbol->name));
	/* A function that was found by its address may have namesakes. */
	size_t name_count = counted ? *counted : SIZE_MAX;
	uint64_t offset = query->address ? query->address - symbol->address : query->offset;
	struct site *site;
	bool is_new = true;

	if (!symbol->address && (name_count > 1 || offset))
		return error_host(
			"probing %s needs its address, which the kernel hides: run as root, "
			"with sysctl kernel.kptr_restrict below 2",
			query->sites->function);
	if (symbol->address)
		table_get(taken, &symbol->address, sizeof(symbol->address), 0, &is_new);
	if (!is_new)
		return 0;
	site = query_add_site(query, offset ? SITE_INSIDE : SITE_ENTRY, symbol->match, symbol->name,
			      symbol->name, symbol->address + offset);
	site->module = symbol->module;
	site->shares_code_with = symbol->shares_code_with;
	site->count_caveat = site->shares_code_with ? COUNT_IS_OF_SHARED_CODE : COUNT_IS_OF_CALLS;
	if (query->request->names_only)
		return 0;
	if (offset || name_count > 1 || symbol_is_clone(symbol->name) ||
	    !scope_from_btf(&site->scope, kernel_btf_of(symbol->module), symbol->name))
		site->scope = scope_untyped(!offset && !symbol_is_clone(symbol->name));
	site->scope.has_doubtful_result = symbol_is_clone(symbol->name);
	return 0;
}

/* A module's debug file has no .modinfo, so the build id is what tells which module it is. */
static const char *loaded_module_with(const struct build_id *id)
{
	char *list = file_read("/proc/modules"), *rest = list, *line;
	const char *found = NULL;

	while (!found && (line = strsep(&rest, "\n"))) {
		const char *name = strsep(&line, " ");
		struct build_id loaded = build_id_of_kernel(name);

		if (*name && build_id_equals(id, &loaded))
			found = intern(name);
	}
	free(list);
	return found;
}

/* Each operand searches the same files. */
static struct elf_file *open_once(const char *path, const char *module)
{
	const char *key[] = { intern(path), module };
	static struct table opened;
	struct elf_file **file = table_get(&opened, key, sizeof(key), sizeof(void *), NULL);

	*file = *file ?: elf_file_open(&(struct elf_source){ path, .loaded_module = module });
	return *file;
}

static int search_live_file(struct kernel_search *search, const char *path)
{
	struct search_target target = { open_once(path, NULL), true };
	struct build_id running = build_id_of_kernel(NULL);
	const char *module = NULL;

	if (!target.file)
		return -EINVAL;
	if (target.file->is_module)
		module = loaded_module_with(&target.file->build_id);
	if (target.file->is_module && !module)
		return error_usage("no loaded module has the build id of %s", path);
	if (!module && !build_id_equals(&running, &target.file->build_id))
		return error_usage("%s has the build id %s, and the running kernel has %s", path,
				   build_id_text(&target.file->build_id), build_id_text(&running));
	if (!search->text_start)
		return kallsyms_require_addresses() ?: error_host("kallsyms lacks _stext");
	if (module) {
		target.file = open_once(path, module);
	} else if (target.file->text_start) {
		target.bias = search->text_start - target.file->text_start;
	} else {
		return error_usage("%s has no symbols: use the vmlinux with debug information",
				   path);
	}
	table_intern(&search->searched, module ?: "");
	target.btf = kernel_btf_of(module);
	return target.file ? search_file(search->query, &target) : -EINVAL;
}

static bool was_searched(const struct kernel_search *search, const char *module)
{
	return table_find(&search->searched, module ?: "", module ? strlen(module) : 0) != NULL;
}

static int search_installed_file(struct kernel_search *search, const char *module)
{
	char *path = was_searched(search, module) || !search->text_start
			     ? NULL
			     : debug_file_find_for_kernel(module);
	int err = path ? search_live_file(search, path) : 0;

	free(path);
	return err;
}

static int search_running_kernel(struct kernel_search *search, const char *kernel_file)
{
	struct table taken = { 0 };
	int err = kallsyms_for_each(KALLSYMS_PATH, take_line, search);

	if (!err && search->query->address)
		err = kallsyms_require_addresses();
	if (search->holder.name)
		*vector_push(&search->matches) = search->holder;
	if (!err && kernel_file)
		err = search_live_file(search, kernel_file);
	if (!err)
		err = search_installed_file(search, NULL);
	vector_for_each(symbol, &search->matches) {
		if (!err && symbol->module)
			err = search_installed_file(search, symbol->module);
		if (err || search->query->file || was_searched(search, symbol->module))
			continue;
		err = take_kallsyms_match(search, symbol, &taken);
		search->query->has_plain_symbols = true;
	}
	table_clear(&taken, NULL);
	return err;
}

static int search_kernel(struct query *query)
{
	const char *kernel_file = query->request->kernel_file;
	struct search_target offline = { .is_kernel = true };
	struct kernel_search search = { query };
	int err;

	if (kernel_file && !query->request->to_probe) {
		offline.file = open_once(kernel_file, NULL);
		return offline.file ? search_file(query, &offline) : -EINVAL;
	}
	err = search_running_kernel(&search, kernel_file);
	vector_free(&search.matches);
	table_clear(&search.name_counts, NULL);
	table_clear(&search.searched, NULL);
	return err;
}

static char *dwarf_remedy(const struct sites *sites)
{
	(void)sites;
	return xstrdup("install the kernel's debug package (Debian: linux-image-VERSION-dbg), or "
		       "give -k VMLINUX");
}

const struct site_source kernel_sites = { search_kernel, dwarf_remedy };
