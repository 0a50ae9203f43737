/* Turns -p, -t, -c, --comm, -C and COMMAND into what bpf/target.bpf.h tests. */
#pragma once

#include "run/cgroup.h"
#include "run/run.h"

/* That of -c, once validated; or zeroed. */
extern struct cgroup watched_cgroup;

/* Refuses ids, cgroups and CPUs that do not exist. */
int watch_validate(const struct run *run);
int watch_validate_ids(void);
/* Before loading. */
void watch_configure(struct run *run);
/* After loading. */
int watch_fill_maps(const struct run *run);
/* At every poll. Restarting a service removes its cgroup, and makes another of the same name. */
void watch_follow_cgroup(const struct run *run);
/* Adds what was missed of the watched tasks since the last call. */
void watch_report_losses(struct report *lost);
/* The processes that -p names or that hold the threads of -t, each once. The caller frees it. */
id_list watch_processes(void);
/* Whether -p or -t named tasks, and all of them have exited. */
bool watch_all_exited(void);
