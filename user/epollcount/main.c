#include <errno.h>

#include "epollcount.h"
#include "epollcount.skel.h"
#include "epollcount/hooks.h"
#include "epollcount/summary.h"
#include "epollcount/waiters.h"
#include "run/host.h"
#include "run/preemption.h"
#include "run/run.h"

/* Exited processes are cleared out between reports once they fill this much of the map. */
#define SWEEP_AFTER_EXITS (EPOLL_MAX_PROCESSES / 16)

enum backend {
	BACKEND_FENTRY,
	BACKEND_TRACEPOINT,
};

static const char *const backends[] = { "fentry", "tracepoint", NULL };
static const char *forced_backend;

static struct epollcount_bpf *skel;
static struct ledger ledger;
static __u64 exits_swept, reported_losses[LOSSES], reported_skips;

static const struct cli_option options[] = {
	{ "backend", .text = &forced_backend, .choices = "fentry|tracepoint",
	  .help = "how to hook the calls (default: the cheapest that is exact)" },
	{ 0 },
};

static const struct cli_command cli = {
	.name = "epollcount",
	.usage = "[OPTIONS] [interval [count]] [-- COMMAND...]",
	.summary = "Count every epoll wait, per process, by system call and by result.",
	.examples = "  epollcount -d 10           every process, for ten seconds\n"
		    "  epollcount -p 1234 1       one process, each second\n"
		    "  epollcount -j -- ./server  a command and its descendants, as JSON\n",
	.tables = { options, task_options, run_options, json_options, report_file_options },
	.max_operands = 2,
	.takes_command = true,
};

static int open_backend(struct run *run)
{
	/* While one task is preempted inside an fentry program, the others on that CPU skip it. */
	if (run->method == BACKEND_FENTRY && !forced_backend &&
	    model_preempts_kernel(model_of_host()))
		return error_host("on a fully preemptible kernel it misses calls: insist with "
				  "--backend fentry");
	skel = epollcount_bpf__open_opts(&run->open_options);
	if (!skel)
		return error_system(errno, "cannot open the BPF object");
	RUN_BIND(run, skel);
	if (run->method == BACKEND_FENTRY)
		return hooks_use_fentry(skel);
	hooks_use_tracepoints(skel);
	return 0;
}

static int update_ledger(void)
{
	exits_swept = skel->bss->exited_processes;
	return ledger_update(&ledger, bpf_map__fd(skel->maps.processes),
			     bpf_map__fd(skel->maps.errors));
}

static int sweep(struct run *run)
{
	(void)run;
	return skel->bss->exited_processes - exits_swept >= SWEEP_AFTER_EXITS ? update_ledger() : 0;
}

static int report_interval(struct run *run, struct report *report)
{
	uint64_t losses[LOSSES], gone = 0, skips = hooks_skipped_entries(skel);
	/* Switched off under us, it would leave counts that are too low. */
	int err = (run->method == BACKEND_FENTRY ? host_require_ftrace() : 0) ?: update_ledger();

	if (!err && run->is_final)
		err = waiters_count_gone(bpf_map__fd(skel->maps.threads), &gone);
	if (err)
		return err;
	for (size_t i = 0; i < LOSSES; i++)
		losses[i] = counter_advance(&reported_losses[i], skel->bss->losses[i]);
	losses[LOSS_NO_ROOM_FOR_CALL] += ledger.calls_without_row;
	summary_report(report, &ledger, losses[LOSS_NO_ROOM_FOR_CALL]);
	ledger_mark_reported(&ledger);

	report_count(run->lost, "missed_entry", NULL, counter_advance(&reported_skips, skips));
	report_count(run->lost, "missed_exit", NULL, losses[LOSS_MISSED_EXIT] + gone);
	report_count(run->lost, "no_room_for_process", NULL, losses[LOSS_NO_ROOM_FOR_CALL]);
	report_count(run->lost, "no_room_for_result", NULL, losses[LOSS_NO_ROOM_FOR_RESULT]);
	report_count(run->lost, "unreadable_timeout", NULL, losses[LOSS_UNREADABLE_TIMEOUT]);
	return 0;
}

static void close_backend(struct run *run)
{
	(void)run;
	epollcount_bpf__destroy(skel);
	skel = NULL;
	ledger_free(&ledger);
}

int main(int argc, char **argv)
{
	static const struct tool tool = {
		.name = "epollcount",
		.cli = &cli,
		.methods = backends,
		.method_key = "backend",
		.forced_method = &forced_backend,
		.has_intervals = true,
		.follows_command = true,
		.open = open_backend,
		.poll = sweep,
		.report = report_interval,
		.close = close_backend,
	};

	return run_tool(&tool, argc, argv);
}
