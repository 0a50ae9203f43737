/* Places a probe at every site. */
#pragma once

#include "probesample/programs.h"

struct probes {
	struct sites *sites;
	struct programs *programs;
	/* For uprobes: how the kernel is to reach the file. */
	const char *path;
	bool has_cookies;
	VECTOR(int) fds;
	/* What the kernel had counted when the probes went. */
	uint64_t missed;
};

/* Marks the sites that the kernel refuses as skipped, and fails only if none is left. */
int probes_attach(struct probes *probes);
uint64_t probes_missed(struct probes *probes);
void probes_detach(struct probes *probes);
