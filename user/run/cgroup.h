#pragma once

/*
 * Opens a cgroup v2 folder, named by its path in the file system or within the hierarchy, as
 * /proc/PID/cgroup shows it. Returns the descriptor, or a negative errno with the error set.
 */
int cgroup_open(const char *name);
