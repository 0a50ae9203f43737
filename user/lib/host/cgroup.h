/* Finds cgroups, v1 or v2, by path or by thread, and walks their descendants. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cgroup {
	char *directory;
	/* Where its hierarchy is mounted. */
	char *mount;
	uint64_t id;
	/* The v1 hierarchy id, as in /proc/PID/cgroup; 0 for cgroup v2. */
	uint32_t hierarchy;
};

/* `name` is the cgroup's directory, or its path within a hierarchy as /proc/PID/cgroup shows it. */
int cgroup_find(struct cgroup *cgroup, const char *name);
/*
 * The id of the thread's cgroup in the same hierarchy as `other` (v2 if `other` is zeroed), or 0 if
 * it cannot be found.
 */
uint64_t cgroup_id_of(const struct cgroup *other, uint32_t tid);
/* The path of the cgroup that sets the thread's CPU quota, or NULL. The caller frees it. */
char *cgroup_path_for_cpu(uint32_t tid);
bool cgroup_v1_controls_cpu(void);
/* Whether `path`, as /proc/PID/cgroup shows it, is that of the cgroup v2 with this id. */
bool cgroup_path_has_id(const char *path, uint64_t id);
/* The path of a cgroup v2, found by walking the whole tree; or NULL. The caller frees it. */
char *cgroup_path_of_id(uint64_t id);
/* Visits a directory and each cgroup below it. */
typedef void cgroup_visitor(void *context, const char *directory, uint64_t id);
void cgroup_walk(const char *directory, cgroup_visitor *visit, void *context);
