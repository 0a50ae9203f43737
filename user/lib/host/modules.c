/* Parses lines of the form "name size users dependents state address [taints]". */
#include "lib/host/modules.h"

#include <string.h>

#include "lib/base/file.h"
#include "lib/base/table.h"

static void add_line(module_list *modules, char *line)
{
	char *fields[6];

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (!(fields[i] = strsep(&line, " ")))
			return;
	*vector_push(modules) =
		(struct loaded_module){ intern(fields[0]), strtoull(fields[5], NULL, 16),
					strtoull(fields[1], NULL, 10), !strcmp(fields[4], "Live") };
}

module_list modules_read(const char *path)
{
	char *text = file_read("%s", path), *rest = text, *line;
	module_list modules = { 0 };

	while ((line = strsep(&rest, "\n")))
		add_line(&modules, line);
	free(text);
	return modules;
}
