#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/notes.h"
#include "base/text.h"
#include "output/page.h"
#include "preemptlat/collector.h"
#include "preemptlat/heatmap.h"
#include "preemptlat/metrics.h"
#include "preemptlat/summary.h"
#include "run/host.h"
#include "symbols/kallsyms.h"

#include "preemptlat.skel.h"

/* Nearly always, enough for a program that had read the old slot's number to finish. If not,
 * its count waits in that slot for a later interval. */
#define SLOT_GRACE_NS (200 * NS_PER_US)

#define NOTED_PAUSE_NS (100 * NS_PER_MS)

EMBED_FILE(page_script, "user/preemptlat/page.js");

static const char *const engines[] = { "trace", "canary", NULL };

static struct engine_state engine;
static struct collector collector;
static struct snapshot snapshot;
static struct heatmap heatmap;
static struct output page;

static struct {
	__u64 reports, max_ns, over_threshold, lost;
	__u64 misses, lost_news;
} so_far;

static void render_own_page(const struct report *report, FILE *out)
{
	render_page(report, page_script, out);
}

static int prepare(struct run *run)
{
	int err = options_settle();

	if (!err && run_settings.prom_path && preemptlat_options.linear_width_ns)
		return error_usage(
			"--linear does not go with --prom-file, whose buckets are fixed");
	run->output.render = options_want_format("folded") ? render_folded : settings_renderer();
	if (err || !preemptlat_options.html_path || run_settings.check)
		return err;
	return output_open(&page, preemptlat_options.html_path, render_own_page);
}

static int open_engine(struct run *run)
{
	return engine_open(&engine, run);
}

static int attach(struct run *run)
{
	(void)run;
	return engine_attach(&engine);
}

static void warn_of_blind_spots(const struct setup *setup)
{
	if (setup->measures[KIND_PREEMPT] && !model_preempts_kernel(setup->model))
		note_warn("blind_spot",
			  "without full preemption, the trace engine cannot see long stretches of "
			  "kernel code with no scheduling point: --engine canary does");
	for (enum stall_kind kind = 0; kind < KINDS; kind++)
		if (options_want_kind(kind) && !setup->measures[kind])
			note_warn("blind_spot",
				  "this kernel has no %s tracepoints, so that kind is not measured",
				  kind_names[kind]);
}

static int start(struct run *run)
{
	int err = collector_start(&collector, run, &engine);

	snapshot_init(&snapshot, engine.possible_cpus, preemptlat_options.linear_width_ns != 0);
	if (engine.setup.engine == ENGINE_TRACE)
		warn_of_blind_spots(&engine.setup);
	else if (mlockall(MCL_CURRENT | MCL_ONFAULT))
		note_warn("memory_not_locked",
			  "cannot lock memory (%s), so paging may delay the canaries: raise ulimit "
			  "-l",
			  error_describe(errno));
	if (page.file)
		heatmap_init(&heatmap, engine.possible_cpus, clock_now_ns());
	return err;
}

static int poll_engine(struct run *run)
{
	engine_follow_guests(&engine);
	if (page.file)
		heatmap_update(&heatmap, engine.cpus, clock_now_ns());
	/* --stop-above: the kernel's side has stopped by itself. */
	run->should_stop = !run->target_state->live;
	return collector_drain(&collector, engine.skel->bss->current_slot);
}

static int take_snapshot(bool is_final)
{
	unsigned int slot = engine.skel->bss->current_slot;

	engine.skel->bss->current_slot = !slot;
	clock_sleep(SLOT_GRACE_NS);
	snapshot_reset(&snapshot);
	snapshot_add_slot(&snapshot, engine.cpus, engine.linear, slot);
	if (is_final)
		snapshot_add_slot(&snapshot, engine.cpus, engine.linear, !slot);
	return collector_catch_up(&collector, &snapshot);
}

static void report_losses(struct report *report, struct report *lost)
{
	struct skipped_beats skipped = canaries_take_skipped(&engine.canaries);

	report_duration(report, "unmeasured_ns", skipped.ns ? "unmeasured" : NULL, skipped.ns);
	if (skipped.ns >= NOTED_PAUSE_NS)
		note_add("paused",
			 "nothing was measured for %s, while preemptlat was stopped, frozen or "
			 "held up",
			 text_duration(skipped.ns).text);
	report_count(lost, "case_without_room", NULL, snapshot.dropped);
	report_count(lost, "unmeasured", NULL, snapshot.unmeasured + skipped.count);
	report_count(lost, "missed_event", NULL,
		     counter_advance(&so_far.misses, engine_misses(&engine)));
	report_count(lost, "symbol_record", NULL,
		     counter_advance(&so_far.lost_news, collector.lost_news));
	report_for_each(cause, lost)
		so_far.lost += cause->number;
}

static int write_page(void)
{
	struct report *report = report_begin("preemptlat", host_name(), false);

	heatmap_update(&heatmap, engine.cpus, clock_now_ns());
	report_text(report, "engine", NULL, engines[engine.setup.engine]);
	report_text(report, "kernel", NULL, host_release());
	report_duration(report, "duration_ns", NULL, clock_now_ns() - heatmap.start_ns);
	report_count(report, "lost", NULL, so_far.lost);
	summary_report_setup(report, &engine.setup);
	summary_report_sites(report, "sites", NULL, &collector.whole_run);
	summary_report_verdict(report, &engine.setup, &collector.whole_run, so_far.over_threshold,
			       so_far.max_ns);
	culprits_report_stacks(report, &collector.whole_run);
	heatmap_report(report, &heatmap, &engine.setup);
	report_notes(report, 0);
	return output_write(&page, report) ?: output_finish(&page);
}

static int report_interval(struct run *run, struct report *report)
{
	const struct culprits *culprits = &collector.interval;
	int err = take_snapshot(run->is_final);
	uint64_t max_ns;

	summary_report_setup(report, &engine.setup);
	report_count(report, "over_threshold", "over it", snapshot.over_threshold);
	max_ns = summary_report_histograms(report, &engine.setup, &snapshot);
	summary_report_culprits(report, culprits);
	if (run->is_final && so_far.reports)
		summary_report_sites(report, "run_sites", "Sites of the whole run",
				     &collector.whole_run);
	summary_report_verdict(report, &engine.setup, culprits, snapshot.over_threshold, max_ns);
	if (options_want_format("folded"))
		culprits_report_stacks(report, culprits);
	collector_begin_interval(&collector);
	report_losses(report, run->lost);

	so_far.reports++;
	so_far.over_threshold += snapshot.over_threshold;
	if (max_ns > so_far.max_ns)
		so_far.max_ns = max_ns;
	run->limit_passed = preemptlat_options.fail_above_ns &&
			    so_far.max_ns > preemptlat_options.fail_above_ns;
	return !err && run->is_final && page.file ? write_page() : err;
}

static void close_engine(struct run *run)
{
	(void)run;
	collector_close(&collector);
	engine_close(&engine);
	snapshot_free(&snapshot);
	heatmap_free(&heatmap);
}

int main(int argc, char **argv)
{
	static const struct need needs[] = {
		{ "kernel symbols", kallsyms_require_addresses },
		{ "names of new BPF programs", host_require_perf_events },
		{ 0 },
	};
	static const struct tool tool = {
		.name = "preemptlat",
		.cli = &preemptlat_cli,
		.methods = engines,
		.method_key = "engine",
		.forced_method = &preemptlat_options.engine,
		.has_intervals = true,
		.needs = needs,
		.prepare = prepare,
		.open = open_engine,
		.attach = attach,
		.start = start,
		.poll = poll_engine,
		.report = report_interval,
		.add_metrics = preemptlat_add_metrics,
		.close = close_engine,
	};

	return run_tool(&tool, argc, argv);
}
