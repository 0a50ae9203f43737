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
#include "preemptlat/report/stacks.h"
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
static struct cpu_times times;
static struct heatmap heatmap;
static struct output page;

static struct {
	__u64 reports, max_ns, over_threshold, lost;
	__u64 duration_ns;
	__u64 misses, lost_sideband, victim_losses[VICTIM_LOSSES];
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
	cpu_times_init(&times, tracer.possible_cpus, tracer.cpus);
	if (tracer.setup.spares_isolated_cpus)
		note_add("isolated_cpus",
			 "isolated CPUs are not watched, as the canary would disturb them: "
			 "--engine passive watches them without a thread or a timer");
	if (tracer.setup.engine->start)
		tracer.setup.engine->start(&tracer);
	if (page.file)
		heatmap_init(&heatmap, tracer.possible_cpus, clock_now_ns());
	return err;
}

/* A passive run wakes for its first event, and then polls until a period has passed with none. */
static int drain_and_plan_sleep(struct run *run)
{
	uint64_t records = collector.records;
	int err;

	tracer.skel->bss->reader_is_asleep = true;
	err = collector_drain(&collector);
	run->may_sleep = collector.records == records;
	if (!run->may_sleep)
		tracer.skel->bss->reader_is_asleep = false;
	return err;
}

/* An open wait that is no longer than this is left to a later report, if there is one. */
static uint64_t open_wait_limit(uint64_t wanted_ns, bool is_final)
{
	return is_final || wanted_ns > SHORTEST_OPEN_WAIT_NS ? wanted_ns : SHORTEST_OPEN_WAIT_NS;
}

static int poll_engine(struct run *run)
{
	bool stops_for_victims = preemptlat_options->victims && preemptlat_options->stop_above_ns;
	static bool has_polled;

	if (!has_polled && preemptlat_options->victims)
		victim_table_begin(&collector.victims);
	has_polled = true;
	if (stops_for_victims)
		victim_table_request_open_waits(
			&collector.victims, collector.interval_number,
			open_wait_limit(preemptlat_options->stop_above_ns, false));
	if (tracer.setup.engine->poll)
		tracer.setup.engine->poll(&tracer);
	if (page.file)
		heatmap_update(&heatmap, tracer.cpus, clock_now_ns());
	/* For --stop-above, BPF clears `live` itself. */
	run->should_stop = !run->target.state->live;
	return tracer.setup.engine->is_passive && !page.file && !stops_for_victims
		       ? drain_and_plan_sleep(run)
		       : collector_drain(&collector);
}

/* The last report takes both slots, so it begins no new interval. */
static int take_snapshot(bool is_final)
{
	uint32_t interval = collector.interval_number;

	if (preemptlat_options->victims)
		victim_table_request_open_waits(
			&collector.victims, interval,
			open_wait_limit(preemptlat_options->threshold_ns, is_final));
	tracer.skel->bss->current_interval = interval + !is_final;
	clock_sleep(SLOT_GRACE_NS);
	snapshot_reset(&snapshot);
	snapshot_add_slot(&snapshot, tracer.cpus, tracer.linear, interval & 1);
	if (is_final)
		snapshot_add_slot(&snapshot, tracer.cpus, tracer.linear, !(interval & 1));
	if (preemptlat_options->victims)
		victim_table_read(&collector.victims, interval);
	cpu_times_update(&times, tracer.cpus);
	return collector_catch_up(&collector, &snapshot);
}

static void report_victim_loss(struct run *run, const char *cause, enum victim_loss loss)
{
	run_add_loss(run, cause,
		     counter_delta(&run_totals.victim_losses[loss],
				   tracer.skel->bss->victim_losses[loss]));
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
	report_victim_loss(run, "victim_without_room", LOST_VICTIM);
	report_victim_loss(run, "wait_without_room", LOST_WAIT);
	vector_for_each(loss, &run->losses)
		run_totals.lost += loss->count;
}

/* A timer's lateness becomes a wait only as the timer fires, which a starved thread puts off. */
static struct overdue_timers find_overdue_timers(void)
{
	uint64_t now = clock_kernel_ns(),
		 limit = open_wait_limit(preemptlat_options->threshold_ns, false);
	struct overdue_timers longest = { 0 };

	for (unsigned int cpu = 0; cpu < tracer.possible_cpus; cpu++) {
		uint64_t since = tracer.cpus[cpu].soft_timers_due_ns;

		if (since && since + limit < now && now - since > longest.ns)
			longest = (struct overdue_timers){ now - since, cpu };
	}
	return longest;
}

static struct summary summary_of_run(void)
{
	return (struct summary){
		.setup = &tracer.setup,
		.culprits = &collector.whole_run,
		.victims = preemptlat_options->victims ? &collector.victims.whole_run : NULL,
		.times = times.whole_run,
		.duration_ns = run_totals.duration_ns,
		.over_threshold = run_totals.over_threshold,
		.max_ns = run_totals.max_ns,
		.overdue = find_overdue_timers(),
		.shown_stacks = &collector.shown_stacks,
	};
}

static int write_page(void)
{
	struct report *report = report_begin("preemptlat", host_name(), false);
	const struct summary summary = summary_of_run();

	heatmap_update(&heatmap, tracer.cpus, clock_now_ns());
	if (summary.victims)
		heatmap_add_open_waits(&heatmap, summary.victims);
	report_text(report, "engine", NULL, tracer.setup.engine->name);
	report_text(report, "kernel", NULL, host_release());
	report_duration(report, "duration_ns", NULL, summary.duration_ns);
	report_count(report, "lost", NULL, run_totals.lost);
	summary_report_setup(report, &tracer.setup);
	summary_report_cpus(report, &summary, NULL);
	summary_report_culprits(report, &summary);
	summary_report_victims(report, &summary);
	summary_report_verdict(report, &summary);
	report_flame_graph(report, summary.culprits);
	heatmap_report(report, &heatmap, &tracer.setup);
	report_notes(report, 0);
	return output_write(&page, report) ?: output_finish(&page);
}

static void add_to_run_totals(struct run *run, const struct summary *summary)
{
	uint64_t limit = preemptlat_options->fail_above_ns;

	run_totals.reports++;
	run_totals.duration_ns += summary->duration_ns;
	run_totals.over_threshold += summary->over_threshold;
	if (summary->max_ns > run_totals.max_ns)
		run_totals.max_ns = summary->max_ns;
	run->limit_exceeded |= limit && (summary->max_ns > limit || summary->overdue.ns > limit ||
					 (summary->victims && summary->victims->max_ns > limit));
}

static int report_interval(struct run *run, struct report *report)
{
	int err = take_snapshot(run->is_final);
	struct summary whole_run = summary_of_run(), summary = {
		.setup = &tracer.setup,
		.culprits = &collector.interval,
		.victims = preemptlat_options->victims ? &collector.victims.interval : NULL,
		.times = times.interval,
		.duration_ns = run->report_ns,
		.over_threshold = snapshot.over_threshold,
		.overdue = whole_run.overdue,
		.shown_stacks = &collector.shown_stacks,
	};

	summary_report_setup(report, &tracer.setup);
	summary_report_over_threshold(report, &summary);
	summary.max_ns = summary_report_histograms(report, &tracer.setup, &snapshot);
	summary_report_cpus(report, &summary, &snapshot);
	summary_report_culprits(report, &summary);
	summary_report_victims(report, &summary);
	if (run->is_final && run_totals.reports)
		summary_report_whole_run(report, &whole_run);
	summary_report_verdict(report, &summary);
	if (options_want_format("folded"))
		report_folded_stacks(report, summary.culprits);
	if (run_metrics(run))
		metrics_add_interval(run_metrics(run), &summary, &snapshot);
	add_to_run_totals(run, &summary);
	collector_begin_interval(&collector);
	report_losses(run, report);
	return !err && run->is_final && page.file ? write_page() : err;
}

static void close_engine(struct run *run)
{
	(void)run;
	collector_close(&collector);
	tracer_close(&tracer);
	snapshot_free(&snapshot);
	cpu_times_free(&times);
	heatmap_free(&heatmap);
}

int main(int argc, char **argv)
{
	static const struct requirement needs[] = {
		{ "kernel symbols", kallsyms_require_addresses },
		{ "interrupt entries", kernel_require_entries, .is_essential = true },
		{ "names of new BPF programs", perf_require_events },
		{ 0 },
	};
	static const struct tool tool = {
		.name = "preemptlat",
		.cli = &preemptlat_cli,
		.option_groups = OPTIONS_TASKS | OPTIONS_RUN | OPTIONS_JSON | OPTIONS_OUTPUT,
		.method_name = engine_name_at,
		.first_last_resort = LAST_RESORT_ENGINE,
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
