/* Finds the descendants of processes. */
#pragma once

#include "lib/base/vector.h"

/* Appends every process that descends from one in the list, except for our own. */
void process_tree_add_descendants(id_list *pids);
