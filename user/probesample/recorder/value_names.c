/* Looks an address up among the kernel's symbols or the process's, and a cgroup in its tree. */
#include "probesample/recorder/value_names.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/host/cgroup.h"
#include "lib/symbols/demangle.h"
#include "lib/symbols/kallsyms.h"

#define MOST_CGROUPS_KEPT 4096

static bool add_variable(void *variables, const struct kallsyms_line *line)
{
	if (!line->is_code && line->address)
		symtab_add(variables, line->address, 1, line->name,
			   line->type != toupper(line->type));
	return true;
}

/* kallsyms has no sizes, so only a variable's own address has its name. */
static const char *kernel_variable_at(uint64_t address)
{
	static struct symtab variables;
	static bool has_read;
	const struct symbol *symbol;

	if (!has_read) {
		kallsyms_for_each(KALLSYMS_PATH, add_variable, &variables);
		symtab_finish(&variables, 0);
	}
	has_read = true;
	symbol = symtab_find(&variables, address);
	return symbol ? symtab_name(&variables, symbol) : NULL;
}

static char *name_of_address(struct stack_service *service, uint64_t address,
			     const struct perf_sample_id *origin)
{
	struct frame frames[1];
	struct stack stack = STACK_IN(frames);
	bool in_kernel = (int64_t)address < 0;
	const char *variable;

	if (in_kernel)
		stack_add_kernel_frames(&stack, service, &address, 1, origin->time);
	else
		frames[0] =
			process_frame_at(processes_find(&service->processes, origin->pid), address);
	if (!frames[0].function)
		return in_kernel && (variable = kernel_variable_at(address)) ? xstrdup(variable)
									     : NULL;
	if (!frames[0].function_start || frames[0].function_start == address)
		return xstrdup(demangled(frames[0].function));
	return xasprintf("%s+%#" PRIx64, demangled(frames[0].function),
			 address - frames[0].function_start);
}

static void free_path(void *path)
{
	free(*(char **)path);
}

static char *path_of_cgroup(uint64_t id)
{
	static struct table paths;
	bool is_new;
	char **path;

	if (table_count(&paths) > MOST_CGROUPS_KEPT)
		table_clear(&paths, free_path);
	path = table_get(&paths, &id, sizeof(id), sizeof(*path), &is_new);
	if (is_new)
		*path = cgroup_path_of_id(id);
	return *path ? xstrdup(*path) : NULL;
}

char *value_name_on_host(struct stack_service *service, enum display display, uint64_t value,
			 const struct perf_sample_id *origin)
{
	return display == DISPLAY_CGROUP ? path_of_cgroup(value)
					 : name_of_address(service, value, origin);
}
