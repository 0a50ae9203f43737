/* epollcount's entry point: connects the backend, row table and diagnosis to the run loop. */
#include <errno.h>
#include <unistd.h>

#include "epollcount.h"
#include "epollcount.skel.h"
#include "epollcount/backends/backend.h"
#include "epollcount/counters/reconcile.h"
#include "epollcount/counters/summary.h"
#include "epollcount/diagnose/diagnosis.h"
#include "epollcount/diagnose/no_waits.h"
#include "epollcount/diagnose/symptoms.h"
#include "epollcount/metrics.h"
#include "epollcount/options.h"
#include "epollcount/stalls/collector.h"
#include "epollcount/stalls/outputs.h"
#include "epollcount/top.h"
#include "lib/base/counter.h"
#include "lib/base/notes.h"
#include "lib/host/btf.h"
#include "lib/host/privileges.h"
#include "lib/perf/events.h"
#include "lib/run/deferred.h"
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
static struct unwinder unwinder = { &inspector };
static struct stall_collector collector;
static struct stall_outputs stall_outputs;
static struct no_waits no_waits;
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
	if (is_formatted_as("folded"))
		run->render = render_folded;
	else if (is_formatted_as("json"))
		run->render = render_json;
	return err ?: stall_outputs_open(&stall_outputs, run);
}

static void configure(const struct run *run)
{
	struct bpf_map *for_results[] = { skel->maps.measures, skel->maps.errors };
	struct bpf_map *for_captures[] = { skel->maps.event_counts, skel->maps.fd_uses,
					   skel->maps.captured_pids, skel->maps.awaited_reads };

	skel->rodata->settings = (struct epoll_settings){
		.stall_ns = epollcount_options->stall_ns,
		.short_stall_ns = epollcount_options->stall_ns / SHORT_STALLS_PER_STALL,
		.diagnoses = !epollcount_options->no_diagnosis,
		.adopts_threads = !epollcount_options->count_only && !run->arguments.command &&
				  !cpu_set_count(&run->options->target.cpus),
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
	deferred_add(skel->progs.capture_fd_use);
	bpf_program__set_autoload(skel->progs.await_read, !epollcount_options->no_diagnosis);
	deferred_add(skel->progs.await_read);
	bpf_program__set_autoload(skel->progs.read_task_state, !epollcount_options->count_only);
	bpf_program__set_autoload(skel->progs.list_descriptors, !epollcount_options->no_diagnosis);
	stall_collector_configure(skel);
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
	configure(run);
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
	if (epollcount_options->no_diagnosis)
		return;
	/* A record that was sent just before the row ended must not find it gone. */
	stall_collector_drain(&collector);
	stall_collector_forget(&collector, tracker);
	diagnosis_forget(&diagnosis, tracker);
	unwinder_forget(&unwinder, tracker);
}

static void take_stall(struct stall *stall)
{
	/* BPF cannot tell whether a thread in another loop will come back, so it counts no busy
	 * time. */
	if (stall->is_nested)
		summary_add(
			&summary, stall->loop,
			&(struct totals){ .busy_ns = stall->new_ns, .longest_busy_ns = stall->ns });
	diagnosis_add_stall(&diagnosis, stall);
	stall_outputs_add(&stall_outputs, stall);
}

static int start_diagnosis(struct run *run)
{
	int err;

	collector = (struct stall_collector){ &rows, &unwinder, take_stall };
	err = stall_collector_open(&collector);
	if (err)
		return err;
	run_poll_fd(run, stall_collector_fd(&collector));
	diagnosis_start(&diagnosis, &rows, &preexisting, &unwinder);
	diagnosis.context.has_named_processes =
		run->arguments.command || run->options->target.pids.count;
	return unwinder_start(&unwinder);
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
	/* This finds where a task's registers are saved, which the scheduler's hooks must know. */
	if (!epollcount_options->count_only)
		task_state_read(&inspector, (uint32_t)getpid(), -1, &(struct task_state){ 0 });
	err = epollcount_options->no_diagnosis ? 0 : start_diagnosis(run);
	if (err)
		return err;
	if (skel->rodata->settings.adopts_threads)
		preexisting_find(&preexisting);
	updated_at = diagnosis.window_start = stall_outputs.page.start_ns = clock_kernel_ns();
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
	if (!epollcount_options->no_diagnosis)
		stall_collector_drain(&collector);
	updated_at = clock_kernel_ns();
	err = row_table_update(&rows);
	if (!epollcount_options->no_diagnosis)
		diagnosis_end_window(&diagnosis, updated_at);
	return err;
}

/* With -C, a loop may only be on another CPU. */
static bool has_seen_no_loop(const struct run *run)
{
	return !skel->bss->rows_made && !epollcount_options->count_only &&
	       !cpu_set_count(&run->options->target.cpus);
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
		stall_collector_poll(&collector);
		unwinder_read_ahead(&unwinder, &rows);
		unwinder_trim(&unwinder, now);
		diagnosis_tick(&diagnosis, now);
	}
	if (has_seen_no_loop(run) && run->target.state->live)
		no_waits_look(&no_waits, &inspector, &run->target, (uint32_t)run->command_pid);
	return stall_outputs.err ?: is_update_due ? update() : 0;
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
	if (!epollcount_options->no_diagnosis) {
		stall_collector_conclude(&collector);
		diagnosis_conclude(&diagnosis, is_final);
	}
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
		report_add(report, REPORT_UNKNOWN, "stalls", NULL);
		return;
	}
	findings_report(findings, report);
	if (run_metrics(run))
		metrics_add_findings(run_metrics(run), findings);
	table_for_each(struct finding *, finding, &findings->all)
		run->limit_exceeded |= is_fatal_kind((*finding)->kind) &&
				       (run->is_final || !(*finding)->is_provisional);
	stall_outputs_report(&stall_outputs, report, findings);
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
	run_add_loss(run, "no_room_for_stall",
		     losses[LOSS_NO_ROOM_FOR_STALL] + stall_outputs.groups.dropped);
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
	summary_report(&summary, report, run_metrics(run), run->report_ns);
	if (has_seen_no_loop(run))
		no_waits_note(&no_waits);
	else
		note_withdraw("no_waits");
	report_findings(run, report);
	report_losses(run, losses);
	findings_clear(&diagnosis.context.findings);
	return stall_outputs_end_interval(&stall_outputs);
}

static void close_backend(struct run *run)
{
	(void)run;
	top_leave();
	stall_collector_close(&collector);
	diagnosis_free(&diagnosis);
	unwinder_free(&unwinder);
	preexisting_free(&preexisting);
	row_table_close(&rows);
	epollcount_bpf__destroy(skel);
	skel = NULL;
}

int main(int argc, char **argv)
{
	static const struct requirement needs[] = {
		{ "descriptors and stacks", host_require_inspection },
		{ "stacks on nohz_full CPUs", perf_require_events },
		{ 0 },
	};
	static const struct kernel_field kernel_fields[] = {
		{ "task_struct", "self_exec_id" },
		{ "pipe_inode_info", "head" },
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
		.kernel_fields = kernel_fields,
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
