/* Reads each process's parent from /proc, since /proc/PID/task/TID/children may be absent. */
#include "lib/host/process_tree.h"

#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/table.h"

/* `children` maps a pid to an id_list. */
static void add_to_parent(void *children, uint32_t pid)
{
	int parent = (int)file_read_status((int)pid, "PPid");
	id_list *siblings = table_get(children, &parent, sizeof(parent), sizeof(*siblings), NULL);

	if ((int)pid != getpid())
		*vector_push(siblings) = (int)pid;
}

static void free_list(void *list)
{
	vector_free((id_list *)list);
}

void process_tree_add_descendants(id_list *pids)
{
	struct table children = { 0 }, listed = { 0 };

	for_each_number_in("/proc", UINT64_MAX, add_to_parent, &children);
	vector_for_each(pid, pids)
		table_get(&listed, pid, sizeof(*pid), 0, NULL);
	for (size_t i = 0; i < pids->count; i++) {
		const id_list *own = table_find(&children, &pids->items[i], sizeof(int));

		for (size_t j = 0; own && j < own->count; j++) {
			bool is_new;

			table_get(&listed, &own->items[j], sizeof(int), 0, &is_new);
			if (is_new)
				*vector_push(pids) = own->items[j];
		}
	}
	table_clear(&children, free_list);
	table_clear(&listed, NULL);
}
