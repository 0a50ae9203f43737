/* Follows which code each process has mapped where, through fork, exec and exit. */
#pragma once

#include "lib/perf/records.h"
#include "lib/symbols/elf_file.h"
#include "lib/symbols/frame.h"
#include "lib/symbols/jit_map.h"
#include "lib/symbols/jit_runtime.h"
#include "lib/symbols/mapping_list.h"

struct process {
	/* `parent_pid` is 0 if no sideband record showed its fork. */
	uint32_t pid, parent_pid;
	struct mapping_list mappings;
	/* Otherwise `mappings` has only what sideband records have added. */
	bool is_complete;
	/* When one of its threads last exited, or 0. If set, sweeps check whether it is gone. */
	uint64_t exit_seen_at;
	/* The time of its fork or last exec; 0 if no sideband record showed either. */
	uint64_t started_at;
	/* Keep open each file that this process or a descendant maps, until it is parsed. */
	bool is_followed;
	/* NULL until a frame falls in JIT-compiled code. */
	struct jit_map *jit;
	/* For jit_runtime.c. */
	enum jit_runtime jit_runtime;
	unsigned int jit_advice_given;
};

struct processes {
	struct table by_pid;
	struct images images;
	bool follows_all;
};

/* Reads /proc/PID/maps; with a pid of 0, that of every process. */
void processes_scan(struct processes *processes, uint32_t pid);
/* Scans one process, for a caller without sideband records. NULL if it has never been readable. */
struct process *processes_scan_once(struct processes *processes, uint32_t pid, uint64_t now);
/* For a caller that listens without scanning first: scans the process if it is incomplete. */
void processes_complete(struct processes *processes, uint32_t pid);
/* Parses the process's mapped files now: a deleted file is reachable only while it runs. */
void processes_read_files(struct processes *processes, uint32_t pid);
void processes_follow(struct processes *processes, uint32_t pid);
/* Applies an MMAP2, COMM, FORK or EXIT sideband record, and ignores other types. */
void processes_apply(struct processes *processes, const struct perf_event_header *record);
/* Call after sideband records were lost: drops all mappings, and rescans every process. */
void processes_rescan(struct processes *processes);
/* Frees processes that exited at least 2 s ago, and unused images. */
void processes_sweep(struct processes *processes, uint64_t now);
void processes_free(struct processes *processes);
struct process *processes_find(const struct processes *processes, uint32_t pid);

/* These accept a NULL process, which has nothing mapped. */
struct mapping *process_mapping_at(const struct process *process, uint64_t address);
/* The ELF file mapped at `address`, or NULL. Sets `*file_address` to the ELF virtual address. */
struct elf_file *process_file_at(const struct process *process, uint64_t address,
				 uint64_t *file_address);
struct frame process_frame_at(struct process *process, uint64_t address);
/* Its perf map, which need not exist yet. The process owns it. */
struct jit_map *process_jit_map(struct process *process);
