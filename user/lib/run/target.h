/* Turns -p, -t, -c, --comm, -C and COMMAND into the task filter of bpf/target.bpf.h. */
#pragma once

#include <bpf/libbpf.h>

#include "lib/host/cgroup.h"
#include "lib/run/options.h"

struct target {
	const struct target_options *options;
	/* The cgroup of -c, or zeroed; and for cgroup v2, its descriptor. */
	struct cgroup cgroup;
	int cgroup_fd;
	/* How often that cgroup was removed and recreated since the last report. */
	uint64_t cgroup_replacements;

	/* The tool's BPF object, and its variables from target.bpf.h: see RUN_BIND. */
	struct bpf_object *object;
	struct target_settings *settings;
	volatile struct target_state *state;
};

/* Refuses ids, cgroups and CPUs that do not exist. */
int target_open(struct target *target, const struct target_options *options, bool follows_command);
int target_check_ids(const struct target_options *options);
/* Call before the BPF object is loaded. */
void target_configure(const struct target *target, bool follows_command);
/* Call after the BPF programs are attached. */
int target_fill_maps(const struct target *target);
/* Call at every poll. Restarting a service removes its cgroup and creates one of the same name. */
void target_follow_cgroup(struct target *target);

/*
 * The pids of -p, with --children their descendants, and the processes of the threads of -t,
 * without duplicates. The caller frees it.
 */
id_list target_processes(const struct target_options *options);
/* Whether -p or -t was given. */
bool target_has_listed_ids(const struct target_options *options);
/* By any of -p, -t, -c and --comm. */
bool target_selects_tasks(const struct target_options *options);
/* Whether -p or -t named tasks, and all of them have exited. */
bool target_has_exited(const struct target_options *options);
