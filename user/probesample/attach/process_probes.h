/* The processes that have uprobes of their own: attaches those, and closes them once they idle. */
#pragma once

#include "probesample/attach/copiers.h"
#include "probesample/attach/overwrite.h"

struct probed_process {
	uint32_t pid;
	/* The thread that its probes name, or 0 if it has none. They work only while that lives. */
	uint32_t tid;
	bool has_links;
	/* The user has named it, so it is the last to go without probes. */
	bool is_listed;
	/* It shares its parent's memory, as after vfork(), and the parent's probes fire in it. */
	bool awaits_exec;
	/* The next sweep takes its probes, unless this is cleared. */
	bool may_have_left;
	/* It has been counted in late_process. */
	bool is_late;
};

struct process_probes {
	struct probes *probes;
	const struct overwrite_guard *guard;
	/* NULL unless the probed program is known to copy its own code. */
	const struct copier *copier;
	/* Of struct probed_process. */
	struct table by_pid;
	/* The probes of processes that have ended, and how many processes those were. */
	id_list idle;
	size_t idle_processes;
	uint64_t admitted_at;
	/* How many processes have had to give their probes up. The caller counts them, and zeroes
	 * this. */
	size_t dropped;
	/* The time that attaching many hooks of --calls takes is paid off by then. */
	uint64_t attaching_paid_at;
	uint64_t looks_for_debuggers_at;
	/* A process that is not watched has inherited breakpoints. */
	bool has_strays;
	uint64_t cleans_strays_at;
};

enum admission {
	/* It had its probes already, cannot run the probed file, or must not be probed. */
	NEEDS_NOTHING,
	ADMITTED,
	/* It has ended, or there is no room for its probes. */
	NOT_ADMITTED,
};

/* NULL if it is not known. */
struct probed_process *process_probes_find(const struct process_probes *set, uint32_t pid);
struct probed_process *process_probes_get(struct process_probes *set, uint32_t pid);

/* Before anything is attached. A process that `is_listed` gets probes whatever it runs now. */
void process_probes_add_at_start(struct process_probes *set, uint32_t pid, bool is_listed);
/* Fails if those processes' probes would be too many. */
int process_probes_check_count(const struct process_probes *set);
int process_probes_attach_all(struct process_probes *set, struct program *program);

/* During the run: gives the process all that the others have, through any thread but `exiting`. */
enum admission process_probes_admit(struct process_probes *set, struct probed_process *process,
				    uint32_t exiting);
/* A process that has yet to map the probed file has missed nothing. One that has ended may have. */
bool process_probes_may_have_missed(const struct process_probes *set,
				    const struct probed_process *process);
/* Whether its probes fire in whoever has its memory, rather than in its own threads. */
bool process_probes_go_by_memory(const struct probed_process *process);
/* Closes its probes now, and forgets it. `process` may be NULL. */
void process_probes_detach(struct process_probes *set, struct probed_process *process);
/* Forgets the processes that have ended or left, and gives way to debuggers. */
void process_probes_sweep(struct process_probes *set);
void process_probes_clean_strays(struct process_probes *set);
void process_probes_close(struct process_probes *set);
