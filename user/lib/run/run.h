/*
 * The run loop that all tools share.
 *
 * It owns signals, the interval timer, the child command, loading and attaching, and the diagnosis
 * of failures. A tool describes itself to it with a struct tool.
 */
#pragma once

#include <bpf/libbpf.h>
#include <poll.h>

#include "lib/run/export.h"
#include "lib/run/target.h"

struct run;

/* A requirement of the tool or of one of its modes, beyond BPF, for --check to test. */
struct requirement {
	const char *name;
	/* On failure, sets an error that names the remedy. */
	int (*check)(void);
	/* No mode works without it. */
	bool is_essential;
};

/*
 * Callbacks return 0, or a negative errno with the error set. Those marked optional may be NULL,
 * and every other member must be set.
 */
struct tool {
	const char *name;
	const struct cli_command *cli;
	/* A mask of enum option_group: the common options that the tool takes. */
	unsigned int option_groups;

	/*
	 * Names the tool's tracing methods (its backends or engines), best first, and returns NULL
	 * past the last. The first that attaches is used.
	 */
	const char *(*method_name)(size_t method);
	/* Optional. Methods from this index on see less, so a run that falls back to one says why.
	 */
	size_t first_last_resort;
	/* What the tool calls a method, as an option and a JSON key: "backend". */
	const char *method_key;

	/* The operands are [interval [count]]. */
	bool has_intervals;
	/* COMMAND and its descendants are watched, and nothing else. */
	bool follows_command;
	/* Optional. An array that ends with a NULL name. */
	const struct requirement *needs;
	/* Optional. Fields that its BPF programs always read, and that old kernels lack. */
	const struct kernel_field *kernel_fields;

	/* Optional. Validates the tool's own arguments, before privileges are checked. */
	int (*prepare)(struct run *run);
	/* Opens and configures the skeleton for run->method, and calls RUN_BIND. */
	int (*open)(struct run *run);
	/* Optional. Attaches what the skeleton cannot attach by itself. */
	int (*attach)(struct run *run);
	/* Optional. Everything is attached, and counting is about to begin. */
	int (*start)(struct run *run);
	/* Optional. Called when a polled fd is readable, and every 100 ms unless `may_sleep`. */
	int (*poll)(struct run *run);
	/* Optional. The run is over, but probes still count and COMMAND may still run. */
	int (*stop)(struct run *run);
	/* Adds the deltas since the last report to `report`, run_metrics() and run_add_loss(). */
	int (*report)(struct run *run, struct report *report);
	/* Optional. Slow work that needs no probes, after the last report. */
	int (*conclude)(struct run *run);
	/* Undoes open and attach, however far they got. */
	void (*close)(struct run *run);
};

struct run {
	const struct tool *tool;
	struct cli_arguments arguments;
	/* Only the parser writes these. */
	const struct common_options *options;
	struct target target;
	/* The index of the method in use. */
	size_t method;
	struct bpf_object_open_opts open_options;
	struct bpf_object_skeleton *skeleton;

	/* The tool may override these in `prepare`. The defaults come from the common options. */
	const char *forced_method, *report_path;
	renderer *render;
	/* Also for `prepare`: how often to poll, and the interval if the user gives none. */
	uint64_t poll_period_ns, default_interval_ns;

	struct output output;
	struct exporter exporter;
	/* The length and the losses of the report that is being built. */
	uint64_t report_ns;
	loss_list losses;
	VECTOR(struct pollfd) polled_fds;
	/* COMMAND's process, or 0. */
	pid_t command_pid;
	/* Counting has stopped, and this report is the last. */
	bool is_final;
	/* Set by the tool: end the run now; exit with STATUS_LIMIT_EXCEEDED. */
	bool should_stop, limit_exceeded;
	/* Set by the tool: it needs no poll until one of its descriptors is readable. */
	bool may_sleep;
};

/* Registers a skeleton with the run loop. Its BPF source must include target.bpf.h. */
#define RUN_BIND(run, skel)                                                                        \
	((run)->skeleton = (skel)->skeleton, (run)->target.object = (skel)->obj,                   \
	 (run)->target.settings = (struct target_settings *)&(skel)->rodata->target_settings,      \
	 (run)->target.state = &(skel)->bss->target_state)

/* Parses the command line, runs the tool, and returns the exit status. */
int run_tool(const struct tool *tool, int argc, char **argv);

static inline void run_poll_fd(struct run *run, int fd)
{
	*vector_push(&run->polled_fds) = (struct pollfd){ .fd = fd, .events = POLLIN };
}

/* `cause` is a key of `lost_by_cause`. Add each in every report, even with a count of 0. */
static inline void run_add_loss(struct run *run, const char *cause, uint64_t count)
{
	*vector_push(&run->losses) = (struct loss){ cause, count };
}

/* NULL without --prom-file. */
static inline struct metrics *run_metrics(struct run *run)
{
	return run->exporter.metrics.path ? &run->exporter.metrics : NULL;
}
