/* preemptlat's main(), and its callbacks for the shared run loop. */
#include "lib/base/clock.h"
#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/host/host.h"
#include "lib/output/page.h"
#include "lib/symbols/kallsyms.h"
#include "preemptlat/collector.h"
#include "preemptlat/report/heatmap.h"
#include "preemptlat/report/metrics.h"
#include "preemptlat/report/summary.h"

#include "lib/base/counter.h"
#include "lib/perf/events.h"
#include "preemptlat.skel.h"

/*
 * How long to wait after swapping slots, for BPF programs that still write the old one. The count
 * of a program that takes longer stays in that slot for a later interval.
 */
#define SLOT_GRACE_NS (200 * NS_PER_US)

#define MIN_NOTED_PAUSE_NS (100 * NS_PER_MS)

EMBED_FILE(page_script, "user/preemptlat/report/page.js");

static struct tracer tracer;
static struct collector collector;
static struct snapshot snapshot;
static struct heatmap heatmap;
static struct output page;

static struct {
	__u64 reports, max_ns, over_threshold, lost;
	__u64 misses, lost_sideband;
} run_totals;

static void render_own_page(const struct report *report, FILE *out)
{
	render_page(report, page_script, out);
}

static int prepare(struct run *run)
{
	int err = options_resolve(run->options);

	if (!err && run->options->prom_path && preemptlat_options->linear_width_ns)
		return error_usage(
			"--linear does not go with --prom-file, whose buckets are fixed");
	run->forced_method = preemptlat_options->engine;
	if (options_want_format("folded"))
		run->render = render_folded;
	else if (options_want_format("json"))
		run->render = render_json;
	if (err || !preemptlat_options->html_path || run->options->check)
		return err;
	return output_open(&page, preemptlat_options->html_path, render_own_page);
}

static int open_engine(struct run *run)
{
	return tracer_open(&tracer, run);
}

static int attach(struct run *run)
{
	(void)run;
	return tracer_attach(&tracer);
}

static int start(struct run *run)
{
	int err = collector_start(&collector, run, &tracer);

	snapshot_init(&snapshot, tracer.possible_cpus, preemptlat_options->linear_width_ns != 0);
	if (tracer.setup.engine->start)
		tracer.setup.engine->start(&tracer);
	if (page.file)
		heatmap_init(&heatmap, tracer.possible_cpus, clock_now_ns());
	return err;
}

static int poll_engine(struct run *run)
{
	if (tracer.setup.engine->poll)
		tracer.setup.engine->poll(&tracer);
	if (page.file)
		heatmap_update(&heatmap, tracer.cpus, clock_now_ns());
	/* For --stop-above, BPF clears `live` itself. */
	run->should_stop = !run->target.state->live;
	return collector_drain(&collector, tracer.skel->bss->current_slot);
}

static int take_snapshot(bool is_final)
{
	unsigned int slot = tracer.skel->bss->current_slot;

	tracer.skel->bss->current_slot = !slot;
	clock_sleep(SLOT_GRACE_NS);
	snapshot_reset(&snapshot);
	snapshot_add_slot(&snapshot, tracer.cpus, tracer.linear, slot);
	if (is_final)
		snapshot_add_slot(&snapshot, tracer.cpus, tracer.linear, !slot);
	return collector_catch_up(&collector, &snapshot);
}

static void report_losses(struct run *run, struct report *report)
{
	const struct engine *engine = tracer.setup.engine;
	struct unmeasured skipped = engine->take_unmeasured ? engine->take_unmeasured(&tracer)
							    : (struct unmeasured){ 0 };

	report_duration(report, "unmeasured_ns", skipped.ns ? "unmeasured" : NULL, skipped.ns);
	if (skipped.ns >= MIN_NOTED_PAUSE_NS)
		note_add("paused",
			 "nothing was measured for %s, while preemptlat was stopped, frozen or "
			 "held up",
			 text_duration(skipped.ns).text);
	run_add_loss(run, "case_without_room", snapshot.dropped);
	run_add_loss(run, "unmeasured", snapshot.unmeasured + skipped.count);
	run_add_loss(run, "missed_event",
		     counter_delta(&run_totals.misses, tracer_misses(&tracer)));
	run_add_loss(run, "symbol_record",
		     counter_delta(&run_totals.lost_sideband, collector.stacks.lost_sideband));
	vector_for_each(loss, &run->losses)
		run_totals.lost += loss->count;
}

static int write_page(void)
{
	struct report *report = report_begin("preemptlat", host_name(), false);

	heatmap_update(&heatmap, tracer.cpus, clock_now_ns());
	report_text(report, "engine", NULL, tracer.setup.engine->name);
	report_text(report, "kernel", NULL, host_release());
	report_duration(report, "duration_ns", NULL, clock_now_ns() - heatmap.start_ns);
	report_count(report, "lost", NULL, run_totals.lost);
	summary_report_setup(report, &tracer.setup);
	summary_report_sites(report, "sites", NULL, &collector.whole_run);
	summary_report_verdict(report, &tracer.setup, &collector.whole_run,
			       run_totals.over_threshold, run_totals.max_ns);
	culprits_report_stacks(report, &collector.whole_run);
	heatmap_report(report, &heatmap, &tracer.setup);
	report_notes(report, 0);
	return output_write(&page, report) ?: output_finish(&page);
}

static int report_interval(struct run *run, struct report *report)
{
	const struct culprits *culprits = &collector.interval;
	int err = take_snapshot(run->is_final);
	uint64_t max_ns;

	summary_report_setup(report, &tracer.setup);
	report_count(report, "over_threshold", "over threshold", snapshot.over_threshold);
	max_ns = summary_report_histograms(report, &tracer.setup, &snapshot);
	summary_report_culprits(report, culprits);
	if (run->is_final && run_totals.reports)
		summary_report_sites(report, "run_sites", "Sites of the whole run",
				     &collector.whole_run);
	summary_report_verdict(report, &tracer.setup, culprits, snapshot.over_threshold, max_ns);
	if (options_want_format("folded"))
		culprits_report_stacks(report, culprits);
	if (run_metrics(run))
		metrics_add_interval(run_metrics(run), &tracer.setup, &snapshot, culprits);
	collector_begin_interval(&collector);
	report_losses(run, report);

	run_totals.reports++;
	run_totals.over_threshold += snapshot.over_threshold;
	if (max_ns > run_totals.max_ns)
		run_totals.max_ns = max_ns;
	run->limit_exceeded = preemptlat_options->fail_above_ns &&
			      run_totals.max_ns > preemptlat_options->fail_above_ns;
	return !err && run->is_final && page.file ? write_page() : err;
}

static void close_engine(struct run *run)
{
	(void)run;
	collector_close(&collector);
	tracer_close(&tracer);
	snapshot_free(&snapshot);
	heatmap_free(&heatmap);
}

int main(int argc, char **argv)
{
	static const struct requirement needs[] = {
		{ "kernel symbols", kallsyms_require_addresses },
		{ "names of new BPF programs", perf_require_events },
		{ 0 },
	};
	static const struct tool tool = {
		.name = "preemptlat",
		.cli = &preemptlat_cli,
		.option_groups = OPTIONS_RUN | OPTIONS_JSON | OPTIONS_OUTPUT,
		.method_name = engine_name_at,
		.method_key = "engine",

		.has_intervals = true,
		.needs = needs,
		.prepare = prepare,
		.open = open_engine,
		.attach = attach,
		.start = start,
		.poll = poll_engine,
		.report = report_interval,

		.close = close_engine,
	};

	return run_tool(&tool, argc, argv);
}
