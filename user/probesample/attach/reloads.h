/* A module's kprobes end for good when it is unloaded, so they are placed anew if it comes back. */
#pragma once

#include "lib/host/modules.h"
#include "lib/symbols/build_id.h"
#include "probesample/attach/probes.h"

struct module_hook {
	struct program *program;
	size_t index;
};

struct watched_module {
	struct loaded_module loaded;
	/* Of its directory in sysfs, which each load makes anew. Its address may stay the same. */
	uint64_t inode;
	/* Read only if it has hooks. */
	struct build_id build_id;
	/* In the order of their stages. Those of --calls come and go, and are left out. */
	VECTOR(struct module_hook) hooks;
};

struct reloads {
	VECTOR(struct watched_module) modules;
	long last_uevent;
};

/* Call once the sites' probes are attached. */
void reloads_open(struct reloads *reloads, struct probes *probes);
/* Counts each reload in `module_reloads`, and sets `has_detached` if it cannot probe again. */
int reloads_poll(struct reloads *reloads, struct probes *probes);
void reloads_close(struct reloads *reloads);
