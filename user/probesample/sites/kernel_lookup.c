/* Parses modules' BTF on demand, and works out where a CPU's own variables are. */
#include "probesample/sites/kernel_lookup.h"

#include <dirent.h>
#include <unistd.h>

#include "lib/base/table.h"
#include "lib/host/btf.h"
#include "lib/symbols/kallsyms.h"
#include "probesample/expr/object.h"

/* Never freed: the sites' types point into them. */
const struct btf *kernel_btf_of(const char *module)
{
	static struct table parsed;
	const struct btf **btf;
	bool is_new;

	if (!module || !host_btf())
		return host_btf();
	btf = table_get(&parsed, module, strlen(module), sizeof(void *), &is_new);
	if (is_new) {
		char *path = xasprintf(KERNEL_BTF_DIRECTORY "/%s", module);

		*btf = access(path, R_OK) ? NULL : btf__parse_split(path, (struct btf *)host_btf());
		free(path);
	}
	return *btf;
}

static const struct type *type_in_any_module(const char *name)
{
	DIR *directory = opendir(KERNEL_BTF_DIRECTORY);
	const struct type *type = NULL;

	for (struct dirent *entry; directory && !type && (entry = readdir(directory));)
		if (*entry->d_name != '.' && strcmp(entry->d_name, "vmlinux") != 0)
			type = btf_find_type(kernel_btf_of(entry->d_name), name);
	if (directory)
		closedir(directory);
	return type;
}

const struct type *kernel_type_named(const char *module, const char *name)
{
	return (module ? btf_find_type(kernel_btf_of(module), name) : NULL)
		       ?: btf_find_type(host_btf(), name) ?: type_in_any_module(name);
}

struct named_symbol {
	const char *module;
	uint64_t address;
};

typedef VECTOR(struct named_symbol) namesakes;

static bool take_if_named(void *list, const struct kallsyms_line *line)
{
	if (!strcmp(line->name, table_key(list, NULL)))
		*vector_push((namesakes *)list) =
			(struct named_symbol){ intern(line->module), line->address };
	return true;
}

uint64_t kernel_symbol_address(const char *module, const char *name)
{
	uint64_t own = 0, other = 0;
	static struct table known;
	bool is_new;
	namesakes *all = table_get(&known, name, strlen(name), sizeof(*all), &is_new);

	if (is_new)
		kallsyms_for_each(KALLSYMS_PATH, take_if_named, all);
	vector_for_each(symbol, all) {
		uint64_t *address = symbol->module == intern(module) ? &own : &other;

		*address = *address ? UINT64_MAX : symbol->address;
	}
	return own ?: other;
}

/* Its entry in the per-CPU section. NULL if there is none, or if there are several. */
static const struct btf_var_secinfo *find_per_cpu(const struct btf *btf, const char *name)
{
	__u32 id = btf_find_own(btf, ".data..percpu", BTF_KIND_DATASEC, 0);
	const struct btf_type *section = id ? btf__type_by_id(btf, id) : NULL;
	const struct btf_var_secinfo *found = NULL;

	for (__u16 i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *entry = btf_var_secinfos(section) + i;

		if (strcmp(btf__name_by_offset(btf, btf__type_by_id(btf, entry->type)->name_off),
			   name) != 0)
			continue;
		if (found)
			return NULL;
		found = entry;
	}
	return found;
}

/* With CONFIG_FAIR_GROUP_SCHED, a task leads to its CPU's `runqueues`, which is per-CPU too. */
static const struct node *this_runqueue(void)
{
	static const char *const path[] = { "se", "cfs_rq", "rq" };
	struct object object = { kernel_type_named(NULL, "struct task_struct"),
				 place_in_memory(node_leaf(OP_TASK, 0)) };

	for (size_t i = 0; i < ARRAY_SIZE(path); i++) {
		if (!object.type ||
		    object_member(&object, path[i], &(const char *){ NULL }) != MEMBER_IS_FOUND)
			return node_unknown();
		if (object.type->kind == TYPE_POINTER)
			object = (struct object){ type_expanded(object.type)->target,
						  place_in_memory(
							  place_read(&object.place, 64, false)) };
	}
	return place_address(&object.place);
}

/* Without CONFIG_KALLSYMS_ALL, kallsyms has no variables. */
static const struct node *per_cpu_address(const char *module, const char *name, uint64_t offset)
{
	uint64_t offsets = kernel_symbol_address(NULL, "__per_cpu_offset"),
		 address = kernel_symbol_address(module, name);
	const struct btf_var_secinfo *runqueues = find_per_cpu(host_btf(), "runqueues");
	const struct node *own_offset = node_unary(
		OP_LOAD,
		node_plus(node_binary(OP_MULTIPLY, node_leaf(OP_CPU, 0), node_constant(8)),
			  offsets),
		8);

	if (offsets && address && address != UINT64_MAX)
		return node_plus(own_offset, address);
	return runqueues && !module ? node_plus(this_runqueue(), offset - runqueues->offset)
				    : node_unknown();
}

bool kernel_per_cpu_variable(const char *module, const char *name, struct variable *found)
{
	const struct btf *btf = kernel_btf_of(module);
	const struct btf_var_secinfo *entry = find_per_cpu(btf, name);

	if (!entry)
		return module && kernel_per_cpu_variable(NULL, name, found);
	*found = (struct variable){ intern(name),
				    type_from_btf(btf, btf__type_by_id(btf, entry->type)->type),
				    place_in_memory(per_cpu_address(module, name, entry->offset)) };
	return true;
}
