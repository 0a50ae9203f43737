#include <errno.h>
#include <unistd.h>

#include "epollcount.h"
#include "epollcount.skel.h"
#include "epollcount/audit.h"
#include "epollcount/diagnosis.h"
#include "epollcount/findings.h"
#include "epollcount/hooks.h"
#include "epollcount/metrics.h"
#include "epollcount/options.h"
#include "epollcount/peek.h"
#include "epollcount/summary.h"
#include "epollcount/symptoms.h"
#include "epollcount/top.h"
#include "run/host.h"
#include "run/preemption.h"
#include "run/run.h"

/* Rows that come this fast are read at once, to free those that have ended. */
#define UPDATE_AFTER_NEW_ROWS 128

enum backend {
	BACKEND_FENTRY,
	BACKEND_FPROBE,
	BACKEND_TRACEPOINT,
};

static const char *const backends[] = { "fentry", "fprobe", "tracepoint", NULL };
static const struct epollcount_options *const options = &epollcount_options;

static struct epollcount_bpf *skel;
static struct ledger ledger;
static struct earlier earlier;
static struct summary summary;
static struct diagnosis diagnosis;
static struct audit audit;
static __u64 updated_at, rows_at_update, unreturned;
static struct {
	__u64 losses[LOSSES], skipped_entries, skipped_task_events, refusals, inconclusive_looks;
} reported;

static int prepare(struct run *run)
{
	int err = epollcount_options_settle() ?: options->top ? top_check() : 0;

	if (!options->no_diagnosis)
		run->poll_period_ns = options->stall_ns / 4 < WINDOW_NS / 5 ? options->stall_ns / 4
									    : WINDOW_NS / 5;
	if (options->top) {
		run->default_interval_ns = NS_PER_SECOND;
		run->output.render = render_top;
	}
	return err;
}

static void configure(void)
{
	struct bpf_map *for_results[] = { skel->maps.measures, skel->maps.errors };
	struct bpf_map *for_looks[] = { skel->maps.sightings, skel->maps.fd_uses,
					skel->maps.looked_at };

	skel->rodata->settings = (struct epoll_settings){
		.stall_ns = options->stall_ns,
		.grouping = is_grouped_by("thread")   ? ROW_THREAD
			    : is_grouped_by("cgroup") ? ROW_CGROUP
						      : ROW_PROCESS,
		.measures = !options->count_only,
		.has_loops = !options->count_only || is_grouped_by("epoll"),
	};
	for (size_t i = 0; options->count_only && i < ARRAY_SIZE(for_results); i++)
		bpf_map__set_max_entries(for_results[i], 1);
	for (size_t i = 0; options->no_diagnosis && i < ARRAY_SIZE(for_looks); i++)
		bpf_map__set_max_entries(for_looks[i], 1);
	bpf_program__set_autoload(skel->progs.note_fd_use, !options->no_diagnosis);
	bpf_program__set_autoattach(skel->progs.note_fd_use, false);
	bpf_program__set_autoload(skel->progs.peek_at_thread, !options->count_only);
	bpf_program__set_autoload(skel->progs.list_registrations, !options->no_diagnosis);
}

static int open_backend(struct run *run)
{
	/* While one task is preempted inside an fentry program, the others on that CPU skip it. */
	if (run->method == BACKEND_FENTRY && !options->backend &&
	    model_may_preempt_kernel(model_of_host()))
		return error_host(
			"where the kernel preempts its own code, it misses calls: insist with "
			"--backend fentry");
	skel = epollcount_bpf__open_opts(&run->open_options);
	if (!skel)
		return error_system(errno, "cannot open the BPF object");
	RUN_BIND(run, skel);
	configure();
	if (run->method == BACKEND_FENTRY)
		return hooks_use_fentry(skel);
	if (run->method == BACKEND_FPROBE)
		return hooks_use_fprobe(skel);
	hooks_use_tracepoints(skel);
	return 0;
}

static int attach_backend(struct run *run)
{
	return run->method == BACKEND_FPROBE ? hooks_attach_fprobe(skel) : 0;
}

static void take_news(struct account *account, const struct totals *news)
{
	summary_add(&summary, account, news);
	if (!options->no_diagnosis)
		diagnosis_take_news(account, news);
}

static void take_end(struct account *account)
{
	summary_rename(&summary, account);
	if (!options->no_diagnosis)
		diagnosis_forget(&diagnosis, account);
}

static int start(struct run *run)
{
	int err = ledger_open(&ledger, skel);

	if (err)
		return err;
	ledger.on_news = take_news;
	ledger.on_end = take_end;
	peek_init(skel);
	if (!options->count_only && !run->arguments.command && !cpu_set_count(&run_settings.cpus))
		earlier_find(&earlier, &ledger);
	if (!options->no_diagnosis)
		diagnosis_start(&diagnosis, &ledger, &earlier);
	updated_at = clock_kernel_ns();
	/* Nothing counts yet, so what has been skipped so far is no loss. */
	audit.skipped = hooks_skipped(skel);
	reported.skipped_entries = audit.skipped.entries;
	reported.skipped_task_events = audit.skipped.task_events;
	if (options->top) {
		run_watch_fd(run, STDIN_FILENO);
		top_enter();
	}
	return 0;
}

static int update(void)
{
	int err;

	rows_at_update = skel->bss->rows_made;
	audit_run(&audit, &ledger, true);
	updated_at = clock_kernel_ns();
	err = ledger_update(&ledger);
	if (!options->no_diagnosis)
		diagnosis_judge(&diagnosis, updated_at);
	return err;
}

static int poll_loops(struct run *run)
{
	uint64_t now = clock_kernel_ns();
	bool is_update_due =
		now - (options->no_diagnosis ? updated_at : diagnosis.window_start) >= WINDOW_NS ||
		skel->bss->rows_made - rows_at_update >= UPDATE_AFTER_NEW_ROWS;

	if (options->top && !top_poll())
		run->should_stop = true;
	if (is_update_due || now - earlier.polled_at >= earlier.waits.count * PAUSE_PER_PEEK_NS)
		earlier_poll(&earlier);
	if (!options->no_diagnosis) {
		ledger_find_new(&ledger);
		audit_run(&audit, &ledger, false);
		diagnosis_tick(&diagnosis, now);
	}
	return is_update_due ? update() : 0;
}

static int close_interval(const struct run *run, bool is_final)
{
	/* Switched off under us, it would leave counts that are too low. */
	int err = run->method != BACKEND_TRACEPOINT ? host_require_ftrace() : 0;

	if (err)
		return err;
	earlier_poll(&earlier);
	err = update();
	table_for_each(struct account, account, &ledger.accounts)
		summary_rename(&summary, account);
	if (!options->no_diagnosis)
		diagnosis_conclude(&diagnosis, updated_at, is_final);
	return err;
}

/* Now, while a command's waits are still open and its descriptors can be looked at. */
static int stop(struct run *run)
{
	int err;

	top_leave();
	err = close_interval(run, true);
	if (!options->count_only)
		unreturned = audit_count_missed_exits(&ledger);
	return err;
}

static int report_interval(struct run *run, struct report *report)
{
	int err = run->is_final ? 0 : close_interval(run, false);
	uint64_t losses[LOSSES], dropped_findings = 0;

	if (err)
		return err;
	for (size_t i = 0; i < LOSSES; i++)
		losses[i] = counter_advance(&reported.losses[i], skel->bss->losses[i]);
	summary.calls += losses[LOSS_NO_ROOM_FOR_CALL];
	losses[LOSS_NO_ROOM_FOR_CALL] += summary.calls_without_row;
	losses[LOSS_NO_ROOM_FOR_DETAIL] += summary.calls_without_group + earlier.unfollowed;
	earlier.unfollowed = 0;
	summary_report(&summary, report);
	if (options->no_diagnosis)
		report_add(report, REPORT_UNKNOWN, "findings", NULL);
	else if (findings_report(report, &dropped_findings))
		run->limit_passed |= options->fail_on_finding;

	report_count(run->lost, "missed_entry", NULL,
		     counter_advance(&reported.skipped_entries, audit.skipped.entries));
	report_count(run->lost, "missed_exit", NULL, losses[LOSS_MISSED_EXIT] + unreturned);
	report_count(run->lost, "missed_task_event", NULL,
		     counter_advance(&reported.skipped_task_events, audit.skipped.task_events));
	report_count(run->lost, "inconclusive_look", NULL,
		     counter_advance(&reported.inconclusive_looks, diagnosis.look.inconclusive));
	report_count(run->lost, "no_room_for_process", NULL, losses[LOSS_NO_ROOM_FOR_CALL]);
	report_count(run->lost, "no_room_for_detail", NULL, losses[LOSS_NO_ROOM_FOR_DETAIL]);
	report_count(run->lost, "no_room_for_result", NULL, losses[LOSS_NO_ROOM_FOR_RESULT]);
	report_count(run->lost, "no_room_for_finding", NULL, dropped_findings);
	report_count(run->lost, "unreadable_loop", NULL,
		     counter_advance(&reported.refusals, registrations_refused));
	report_count(run->lost, "unreadable_timeout", NULL, losses[LOSS_UNREADABLE_TIMEOUT]);
	return 0;
}

static void close_backend(struct run *run)
{
	(void)run;
	top_leave();
	diagnosis_free(&diagnosis);
	earlier_free(&earlier);
	ledger_close(&ledger);
	epollcount_bpf__destroy(skel);
	skel = NULL;
}

int main(int argc, char **argv)
{
	static const struct need needs[] = {
		{ "descriptors and stacks", host_require_inspection },
		{ "stacks on CPU", host_require_perf_events },
		{ 0 },
	};
	static const struct tool tool = {
		.name = "epollcount",
		.cli = &epollcount_cli,
		.methods = backends,
		.method_key = "backend",
		.forced_method = &epollcount_options.backend,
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
		.add_metrics = epollcount_add_metrics,
		.close = close_backend,
	};

	return run_tool(&tool, argc, argv);
}
