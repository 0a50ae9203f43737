/*
 * Tells whether the watched processes run the probed file at all. If they run another of its name,
 * as from a container or a directory of their own, the probes count nothing in them.
 */
#pragma once

#include "lib/perf/rings.h"
#include "probesample/attach/process_probes.h"

struct file_users {
	struct probes *probes;
	/* The watched processes. NULL if they are not followed, and any process may be one. */
	const struct process_probes *watched;
	/* For the sideband records of new mappings. Empty once there is nothing more to learn. */
	struct rings rings;
	/* The probed file's name, with its links followed. Interned. */
	const char *name;
	bool may_be_mapped;
	/* The inodes of the other files of that name, which have had their notes. */
	struct table namesakes;
};

/* Looks at what is mapped now, and listens for what will be. */
void file_users_open(struct file_users *users, struct probes *probes,
		     const struct process_probes *watched);
/* For a process that comes to be watched, and may have mapped its files long before. */
void file_users_add(struct file_users *users, uint32_t pid);
/* Sets `is_file_unmapped` and `has_greenlets`. Call before the processes that have ended are
 * forgotten. */
void file_users_poll(struct file_users *users);
void file_users_close(struct file_users *users);
