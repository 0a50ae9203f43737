/* Follows which code each process has mapped where, through fork, exec and exit. */
#pragma once

#include "lib/perf/records.h"
#include "lib/symbols/elf_file.h"
#include "lib/symbols/frame.h"
#include "lib/symbols/images.h"
#include "lib/symbols/jit_map.h"

struct process {
	uint32_t pid;
	/* In order of address. */
	VECTOR(struct mapping) mappings;
	/* When a thread of it last exited, so that it may be gone; or 0. */
	uint64_t exit_seen_at;
	/* When it was forked or last executed a program; 0 if that was before we looked. */
	uint64_t started_at;
	/* The files that it and its descendants map are held open until they are read. */
	bool is_followed;
	/* NULL until a frame falls in generated code. */
	struct jit_map *jit;
};

struct processes {
	struct table by_pid;
	struct images images;
	bool follows_all;
};

/* Reads /proc/PID/maps; with a pid of 0, that of every process. */
void processes_scan(struct processes *processes, uint32_t pid);
/* The same for a caller that gets no sideband records. NULL if the process cannot be read. */
struct process *processes_scan_once(struct processes *processes, uint32_t pid, uint64_t now);
/* Reads the process's files now, since a deleted one can be reached only while it runs. */
void processes_read_files(struct processes *processes, uint32_t pid);
void processes_follow(struct processes *processes, uint32_t pid);
/* Takes MMAP2, COMM, FORK and EXIT records, and ignores others. */
void processes_apply(struct processes *processes, const struct perf_event_header *record);
/* After records were lost: forgets what may be out of date, and reads every process anew. */
void processes_rescan(struct processes *processes);
/* Frees what belonged to processes that are long gone. */
void processes_sweep(struct processes *processes, uint64_t now);
void processes_free(struct processes *processes);
struct process *processes_find(const struct processes *processes, uint32_t pid);

/* These accept a NULL process, which has nothing mapped. */
struct mapping *process_mapping_at(const struct process *process, uint64_t address);
/* The file that holds this instruction, and the instruction's address in that file's terms. */
struct elf_file *process_file_at(const struct process *process, uint64_t address,
				 uint64_t *file_address);
struct frame process_frame_at(struct process *process, uint64_t address);
