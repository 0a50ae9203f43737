/* One kprobe or uprobe, placed so that it ends with its descriptor: nothing goes through tracefs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Linux 6.6's BPF_TRACE_UPROBE_MULTI. */
#define ATTACH_MANY_UPROBES 48

struct hook {
	/* For a uprobe: the file, and a process or -1 for all. */
	const char *path;
	int pid;
	/* The file offset or kernel address; for a kprobe with 0, `symbol` is used. */
	uint64_t place;
	const char *symbol;
	bool at_return;
};

/* Fails, naming the remedy, if the kernel lacks that kind of probe or has switched it off. */
int hooks_require(bool in_kernel);
/* These return a descriptor or a negative errno. `cookie` may be NULL. */
int hook_attach(const struct hook *hook, int program, const uint64_t *cookie);
int hook_attach_many(const struct hook *hook, int program, const uint64_t *offsets,
		     const uint64_t *cookies, size_t count);
/* Hits that the kernel says it did not deliver. Linux tells this from 6.7 on. */
uint64_t hook_missed(int fd);
