/* epollcount's entry point: connects the backend, row table and diagnosis to the run loop. */
#include <errno.h>
#include <unistd.h>

#include "epollcount.h"
#include "epollcount.skel.h"
#include "epollcount/backends/backend.h"
#include "epollcount/counters/reconcile.h"
#include "epollcount/counters/summary.h"
#include "epollcount/diagnose/diagnosis.h"
#include "epollcount/diagnose/symptoms.h"
#include "epollcount/metrics.h"
#include "epollcount/options.h"
#include "epollcount/top.h"
#include "lib/base/counter.h"
#include "lib/host/privileges.h"
#include "lib/perf/events.h"
#include "lib/run/run.h"

/* This many new rows trigger an early update, which frees ended rows before the table fills. */
#define UPDATE_AFTER_NEW_ROWS 128

static const struct backend *backend;
static struct epollcount_bpf *skel;
static struct inspector inspector;
static struct row_table rows;
static struct preexisting preexisting = { &rows, &inspector };
static struct reconciler reconciler = { .rows = &rows, .inspector = &inspector };
static struct summary summary;
static struct diagnosis diagnosis;
static __u64 updated_at, rows_at_update, missed_exits_at_end;
static struct {
	__u64 losses[LOSSES], skipped_entries, skipped_task_events, unreadable_loops,
		inconclusive_captures;
} reported;

static int prepare(struct run *run)
{
	int err = epollcount_options_resolve(run->options)
			  ?: epollcount_options->top ? top_check()
						     : 0;

	run->forced_method = epollcount_options->backend;

	if (!epollcount_options->no_diagnosis)
		run->poll_period_ns = epollcount_options->stall_ns / 4 < WINDOW_NS / 5
					      ? epollcount_options->stall_ns / 4
					      : WINDOW_NS / 5;
	if (epollcount_options->top) {
		run->default_interval_ns = NS_PER_SECOND;
		run->render = render_top;
	}
	return err;
}

static void configure(void)
{
	struct bpf_map *for_results[] = { skel->maps.measures, skel->maps.errors };
	struct bpf_map *for_captures[] = { skel->maps.event_counts, skel->maps.fd_uses,
					   skel->maps.captured_pids };

	skel->rodata->settings = (struct epoll_settings){
		.stall_ns = epollcount_options->stall_ns,
		.grouping = is_grouped_by("thread")   ? ROW_THREAD
			    : is_grouped_by("cgroup") ? ROW_CGROUP
						      : ROW_PROCESS,
		.measures = !epollcount_options->count_only,
		.has_loops = !epollcount_options->count_only || is_grouped_by("epoll"),
	};
	for (size_t i = 0; epollcount_options->count_only && i < ARRAY_SIZE(for_results); i++)
		bpf_map__set_max_entries(for_results[i], 1);
	for (size_t i = 0; epollcount_options->no_diagnosis && i < ARRAY_SIZE(for_captures); i++)
		bpf_map__set_max_entries(for_captures[i], 1);
	bpf_program__set_autoload(skel->progs.capture_fd_use, !epollcount_options->no_diagnosis);
	bpf_program__set_autoattach(skel->progs.capture_fd_use, false);
	bpf_program__set_autoload(skel->progs.read_task_state, !epollcount_options->count_only);
	bpf_program__set_autoload(skel->progs.list_registrations,
				  !epollcount_options->no_diagnosis);
}

static int open_backend(struct run *run)
{
	int err;

	backend = backend_at(run->method);
	err = backend->check_exact && !run->forced_method ? backend->check_exact() : 0;
	if (err)
		return err;
	skel = epollcount_bpf__open_opts(&run->open_options);
	if (!skel)
		return error_system(errno, "cannot open the BPF object");
	RUN_BIND(run, skel);
	configure();
	return backend_configure(backend, skel);
}

static int attach_backend(struct run *run)
{
	(void)run;
	return backend->attach ? backend->attach(skel) : 0;
}

static void take_delta(struct row_tracker *tracker, const struct totals *delta)
{
	summary_add(&summary, tracker, delta);
	if (!epollcount_options->no_diagnosis)
		diagnosis_add_delta(&diagnosis, tracker, delta);
}

static void take_end(struct row_tracker *tracker)
{
	summary_rename(&summary, tracker);
	if (!epollcount_options->no_diagnosis)
		diagnosis_forget(&diagnosis, tracker);
}

static int start(struct run *run)
{
	int err = row_table_open(&rows, skel);

	if (err)
		return err;
	rows.on_delta = take_delta;
	rows.on_end = take_end;
	inspector.skel = skel;
	preexisting.target = &run->target;
	reconciler.backend = backend;
	summary_init(&summary, &run->target.cgroup);
	if (!epollcount_options->count_only && !run->arguments.command &&
	    !cpu_set_count(&run->options->target.cpus))
		preexisting_find(&preexisting);
	if (!epollcount_options->no_diagnosis)
		diagnosis_start(&diagnosis, &rows, &preexisting);
	updated_at = clock_kernel_ns();
	/* Counting has not started, so the program runs skipped so far are not losses. */
	reconciler.skipped = backend_skipped(backend, skel);
	reported.skipped_entries = reconciler.skipped.entries;
	reported.skipped_task_events = reconciler.skipped.task_events;
	if (epollcount_options->top) {
		run_poll_fd(run, STDIN_FILENO);
		top_enter();
	}
	return 0;
}

static int update(void)
{
	int err;

	rows_at_update = skel->bss->rows_made;
	reconciler_run(&reconciler, true);
	updated_at = clock_kernel_ns();
	err = row_table_update(&rows);
	if (!epollcount_options->no_diagnosis)
		diagnosis_end_window(&diagnosis, updated_at);
	return err;
}

static int poll_loops(struct run *run)
{
	uint64_t now = clock_kernel_ns();
	bool is_update_due =
		now - (epollcount_options->no_diagnosis ? updated_at : diagnosis.window_start) >=
			WINDOW_NS ||
		skel->bss->rows_made - rows_at_update >= UPDATE_AFTER_NEW_ROWS;

	if (epollcount_options->top && !top_poll())
		run->should_stop = true;
	if (is_update_due ||
	    now - preexisting.polled_at >= preexisting.waits.count * PAUSE_PER_STATE_READ_NS)
		preexisting_poll(&preexisting);
	if (!epollcount_options->no_diagnosis) {
		row_table_find_new(&rows);
		reconciler_run(&reconciler, false);
		diagnosis_tick(&diagnosis, now);
	}
	return is_update_due ? update() : 0;
}

static int close_interval(bool is_final)
{
	/* If ftrace was switched off during the run, the counts would be silently too low. */
	int err = backend->check_enabled ? backend->check_enabled() : 0;

	if (err)
		return err;
	preexisting_poll(&preexisting);
	err = update();
	table_for_each(struct row_tracker, tracker, &rows.trackers)
		summary_rename(&summary, tracker);
	if (!epollcount_options->no_diagnosis)
		diagnosis_conclude(&diagnosis, updated_at, is_final);
	return err;
}

/* Closes the last interval while a command's waits are still open and its fds can be read. */
static int stop(struct run *run)
{
	int err;

	(void)run;
	top_leave();
	err = close_interval(true);
	if (!epollcount_options->count_only)
		missed_exits_at_end = reconciler_count_missed_exits(&reconciler);
	return err;
}

static void report_findings(struct run *run, struct report *report)
{
	const struct findings *findings = &diagnosis.context.findings;

	if (epollcount_options->no_diagnosis) {
		report_add(report, REPORT_UNKNOWN, "findings", NULL);
		return;
	}
	findings_report(findings, report);
	if (run_metrics(run))
		metrics_add_findings(run_metrics(run), findings);
	run->limit_exceeded |= epollcount_options->fail_on_finding && table_count(&findings->all);
}

static void report_losses(struct run *run, const uint64_t *losses)
{
	run_add_loss(run, "missed_entry",
		     counter_delta(&reported.skipped_entries, reconciler.skipped.entries));
	run_add_loss(run, "missed_exit", losses[LOSS_MISSED_EXIT] + missed_exits_at_end);
	run_add_loss(run, "missed_task_event",
		     counter_delta(&reported.skipped_task_events, reconciler.skipped.task_events));
	run_add_loss(
		run, "inconclusive_look",
		counter_delta(&reported.inconclusive_captures, diagnosis.capture.inconclusive));
	run_add_loss(run, "no_room_for_process", losses[LOSS_NO_ROOM_FOR_CALL]);
	run_add_loss(run, "no_room_for_detail", losses[LOSS_NO_ROOM_FOR_DETAIL]);
	run_add_loss(run, "no_room_for_result", losses[LOSS_NO_ROOM_FOR_RESULT]);
	run_add_loss(run, "no_room_for_finding", diagnosis.context.findings.dropped);
	run_add_loss(run, "unreadable_loop",
		     counter_delta(&reported.unreadable_loops, inspector.unreadable_loops));
	run_add_loss(run, "unreadable_timeout", losses[LOSS_UNREADABLE_TIMEOUT]);
}

static int report_interval(struct run *run, struct report *report)
{
	int err = run->is_final ? 0 : close_interval(false);
	uint64_t losses[LOSSES];

	if (err)
		return err;
	for (size_t i = 0; i < LOSSES; i++)
		losses[i] = counter_delta(&reported.losses[i], skel->bss->losses[i]);
	summary.calls += losses[LOSS_NO_ROOM_FOR_CALL];
	losses[LOSS_NO_ROOM_FOR_CALL] += summary.calls_without_row;
	losses[LOSS_NO_ROOM_FOR_DETAIL] += summary.calls_without_group + preexisting.unfollowed;
	preexisting.unfollowed = 0;
	summary_report(&summary, report, run_metrics(run));
	report_findings(run, report);
	report_losses(run, losses);
	findings_clear(&diagnosis.context.findings);
	return 0;
}

static void close_backend(struct run *run)
{
	(void)run;
	top_leave();
	diagnosis_free(&diagnosis);
	preexisting_free(&preexisting);
	row_table_close(&rows);
	epollcount_bpf__destroy(skel);
	skel = NULL;
}

int main(int argc, char **argv)
{
	static const struct requirement needs[] = {
		{ "descriptors and stacks", host_require_inspection },
		{ "stacks on CPU", perf_require_events },
		{ 0 },
	};
	static const struct tool tool = {
		.name = "epollcount",
		.cli = &epollcount_cli,
		.option_groups = OPTIONS_TASKS | OPTIONS_RUN | OPTIONS_JSON | OPTIONS_OUTPUT,
		.method_name = backend_name_at,
		.method_key = "backend",

		.has_intervals = true,
		.follows_command = true,
		.needs = needs,
		.prepare = prepare,
		.open = open_backend,
		.attach = attach_backend,
		.start = start,
		.poll = poll_loops,
		.stop = stop,
		.report = report_interval,

		.close = close_backend,
	};

	return run_tool(&tool, argc, argv);
}
