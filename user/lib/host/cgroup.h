#pragma once

#include <stdint.h>

struct cgroup {
	char *folder;
	/* Where its hierarchy is mounted. */
	char *mount;
	uint64_t id;
	/* 0 for cgroup v2. */
	uint32_t hierarchy;
};

/* By its folder, or by its path within a hierarchy, as /proc/PID/cgroup shows it. */
int cgroup_find(struct cgroup *cgroup, const char *name);
/* The id of a thread's cgroup in the hierarchy of `other`, or in v2 if that is zeroed; or 0. */
uint64_t cgroup_id_of(const struct cgroup *other, uint32_t tid);
/* Visits a folder and each cgroup below it. */
typedef void cgroup_visitor(void *context, const char *folder, uint64_t id);
void cgroup_walk(const char *folder, cgroup_visitor *visit, void *context);
