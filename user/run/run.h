/*
 * The run loop. It owns signals, the interval timer, the child command, loading and attaching,
 * and the diagnosis of failures. A tool hands it a descriptor.
 */
#pragma once

#include <bpf/libbpf.h>
#include <poll.h>

#include "output/metrics.h"
#include "output/output.h"
#include "run/settings.h"

struct run;

struct need {
	const char *name;
	/* Fails with the remedy. */
	int (*check)(void);
};

/* Callbacks return 0, or a negative errno with the error set. Those marked so may be NULL. */
struct tool {
	const char *name;
	const struct cli_command *cli;
	/* Ways to do the job, best first, ending with NULL. The first that attaches is used. */
	const char *const *methods;
	/* What the tool calls a method, as an option and a key: "backend". */
	const char *method_key;
	const char *const *forced_method;
	/* The operands are [interval [count]]. */
	bool has_intervals;
	/* COMMAND and its descendants are watched, and nothing else. */
	bool follows_command;
	/* For --check: what some of its modes need beyond BPF. It ends with no name. */
	const struct need *needs;

	/* Optional. Validates the tool's own arguments, before privileges are looked at. */
	int (*prepare)(struct run *run);
	/* Opens and configures the skeleton for run->method, and calls RUN_BIND. */
	int (*open)(struct run *run);
	/* Optional. Attaches what the skeleton cannot attach by itself. */
	int (*attach)(struct run *run);
	/* Optional. Everything is attached, and counting is about to begin. */
	int (*start)(struct run *run);
	/* Optional. Called at least ten times a second, and when a watched descriptor is readable.
	 */
	int (*poll)(struct run *run);
	/* Optional. The run is over, but probes still count and COMMAND may still run. */
	int (*stop)(struct run *run);
	/* Adds what happened since the last report. */
	int (*report)(struct run *run, struct report *report);
	/* For --prom-file: adds a report to the tool's own series. */
	void (*add_metrics)(struct metrics *metrics, const struct report *report);
	/* Optional. Slow work that needs no probes, after the last report. */
	int (*conclude)(struct run *run);
	/* Undoes open and attach, however far they got. */
	void (*close)(struct run *run);
};

struct run {
	const struct tool *tool;
	struct cli_arguments arguments;
	/* Index into tool->methods. */
	size_t method;
	struct bpf_object_open_opts open_options;
	struct output output;
	struct metrics metrics;
	/* A tally: during `report`, the tool adds a count for each cause of loss. */
	struct report *lost;
	/* The tool may set these in `prepare`: how often to poll, and an interval if none is given.
	 */
	uint64_t poll_period_ns, default_interval_ns;
	/* COMMAND's process, or 0. */
	pid_t command_pid;
	/* Counting has stopped, and this report is the last. */
	bool is_final;
	/* Set by the tool: end the run now; exit with STATUS_LIMIT_PASSED. */
	bool should_stop, limit_passed;

	struct bpf_object_skeleton *skeleton;
	struct target_settings *target_settings;
	volatile struct target_state *target_state;
	VECTOR(struct pollfd) watched_fds;
};

#define RUN_BIND(run, skel)                                                                        \
	((run)->skeleton = (skel)->skeleton,                                                       \
	 (run)->target_settings = (struct target_settings *)&(skel)->rodata->target_settings,      \
	 (run)->target_state = &(skel)->bss->target_state)

/* Does everything, and returns the exit status. */
int run_tool(const struct tool *tool, int argc, char **argv);

static inline void run_watch_fd(struct run *run, int fd)
{
	*vector_push(&run->watched_fds) = (struct pollfd){ .fd = fd, .events = POLLIN };
}

/* How often the kernel skipped the program because it was already running on that CPU. */
uint64_t program_misses(int program);

/* Returns how far a counter has grown since `*reported`, and moves that up to it. */
static inline __u64 counter_advance(__u64 *reported, __u64 now)
{
	__u64 growth = now - *reported;

	*reported = now;
	return growth;
}
