/* The recording sink: writes samples to a perf.data file, and with --live also prints them. */
#include "lib/base/clock.h"
#include "lib/base/notes.h"
#include "probesample.h"
#include "probesample.skel.h"
#include "probesample/calls/graph_report.h"
#include "probesample/commands.h"
#include "probesample/recorder/early_sources.h"
#include "probesample/recorder/live.h"
#include "probesample/recorder/recorder.h"
#include "probesample/sinks/sink.h"

#define CHECKPOINT_PERIOD_NS (250 * NS_PER_MS)

struct recording_state {
	struct recorder recorder;
	struct live live;
	uint64_t checkpoint_at;
	/* How many dropped samples the recording already has a loss record for. */
	__u64 recorded_drops;
};

static const char *recording_path(void)
{
	return record_options->path ?: DEFAULT_RECORDING;
}

static struct recorder *recorder_of(const struct sampler *sampler)
{
	return &((struct recording_state *)sampler->sink_state)->recorder;
}

static int check_options(struct run *run, struct plan_request *request)
{
	if (record_options->interval_ns || run->options->prom_path)
		return error_usage("--interval and --prom-file need --count-by, --sum or --hist");
	request->values[0] = (struct value_request){ "-a", record_options->arguments, true };
	return 0;
}

static int prepare(struct sampler *sampler)
{
	return sampler->run->options->check ? 0 : perf_file_check_path(recording_path());
}

static void configure(struct sampler *sampler)
{
	struct probesample_bpf *skel = sampler->skel;

	/* Only the per-thread template counts --every in a map. */
	if (record_options->every == 1 || !bpf_program__autoload(skel->progs.on_hit_thread))
		return;
	bpf_map__set_max_entries(skel->maps.thread_matches, SAMPLE_MAX_THREADS);
	bpf_program__set_autoload(skel->progs.forget_thread, true);
	bpf_program__set_autoload(skel->progs.clear_reused_task, true);
}

static int open_rings(struct sampler *sampler)
{
	struct recording_state *state = xcalloc(1, sizeof(*state));

	sampler->sink_state = state;
	return recorder_listen(&state->recorder, sampler);
}

static int start(struct sampler *sampler)
{
	struct recording_state *state = sampler->sink_state;
	struct run *run = sampler->run;

	state->recorder.call_overhead_ns = sampler->call_overhead_ns;
	if (record_options->is_live)
		live_start(&state->live, &state->recorder.writer.file, &run->output);
	return recorder_start(&state->recorder, recording_path(), &run->options->target,
			      run->command_pid);
}

static int record_drops(struct sampler *sampler)
{
	struct recording_state *state = sampler->sink_state;
	struct recorded_loss loss = { sampler->counts.total.dropped - state->recorded_drops };

	if (!loss.count || state->recorder.writer.file.is_full)
		return 0;
	state->recorded_drops += loss.count;
	loss.to_ns = sampler->skel->bss->last_drop_ns;
	loss.from_ns = __atomic_exchange_n(&sampler->skel->bss->first_drop_ns, 0, __ATOMIC_RELAXED);
	if (!loss.from_ns || loss.from_ns > loss.to_ns)
		loss.from_ns = loss.to_ns;
	return writer_add_loss(&state->recorder.writer, &loss);
}

/* Samples that BPF kept, and that are not in the file. */
static uint64_t count_unwritten(const struct sampler *sampler)
{
	return recorder_count_missing(recorder_of(sampler), &sampler->counts);
}

/* While samples may still be in the rings, `lost` holds only the losses that are certain. */
static struct recording_counts counts_to_record(const struct sampler *sampler, bool is_final)
{
	const struct site_counts *total = &sampler->counts.total;
	const struct recorder *recorder = recorder_of(sampler);

	return (struct recording_counts){
		.hits = total->hits,
		.matched = total->matched,
		.unknown = total->unknown,
		.samples = recorder->samples,
		.lost = (is_final ? count_unwritten(sampler) : total->dropped) +
			hit_counts_lost(&sampler->counts),
		.is_final = is_final,
		.is_full = recorder->over_max_size.count > 0,
		.unwound = sampler->counts.calls.unwound,
		.unreturned = hit_counts_unreturned(&sampler->counts),
		.lost_mapping_records = recorder->stacks.lost_sideband,
		.frames_without_source = recorder->sources.left_out,
		.skipped_sites = sites_count_skipped(&sampler->sites),
		.is_at_return = sampler->plan.at_return,
	};
}

static int checkpoint(struct sampler *sampler, bool is_final)
{
	struct recording_counts counts = counts_to_record(sampler, is_final);
	struct recorder *recorder = recorder_of(sampler);
	int err;

	if (is_final)
		recorder_end_samples(recorder);
	err = record_drops(sampler);
	if (!err && is_final && recorder->over_max_size.count)
		err = writer_add_loss(&recorder->writer, &recorder->over_max_size);
	return err ? err : writer_checkpoint(&recorder->writer, &counts);
}

static int take_samples(struct sampler *sampler)
{
	struct recording_state *state = sampler->sink_state;
	uint64_t hits = sampler->counts.total.hits;
	int err = recorder_drain(&state->recorder);

	if (state->recorder.over_max_size.count && !sampler->is_detached) {
		note_warn("max_size", "%s has reached --max-size: detaching", recording_path());
		sampler->is_full = true;
	}
	/*
	 * Stop without an error, so that the recording is finished properly. The final report goes
	 * to the same output, and reports the failure.
	 */
	if (record_options->is_live && live_flush(&state->live))
		sampler->run->should_stop = true;
	if (err || clock_now_ns() - state->checkpoint_at < CHECKPOINT_PERIOD_NS)
		return err;
	state->checkpoint_at = clock_now_ns();
	early_sources_start(&state->recorder.sources);
	/* An idle probe must not make the file grow. */
	hit_counts_read(&sampler->counts);
	if (sampler->counts.total.hits == hits && !state->recorder.writer.file.used)
		return 0;
	return checkpoint(sampler, false);
}

static int drain(struct sampler *sampler)
{
	return recorder_drain_all(recorder_of(sampler), &sampler->counts);
}

/* Runs once, at the end. Writes the final counts before detaching, which can be slow. */
static int flush(struct sampler *sampler, struct sink_totals *totals)
{
	const struct recorder *recorder = recorder_of(sampler);

	*totals = (struct sink_totals){
		.file = recording_path(),
		.samples_by_site = recorder->samples_by_site,
		.buffer_full = count_unwritten(sampler) - recorder->over_max_size.count,
		.max_size = recorder->over_max_size.count,
		.mapping_record = recorder->stacks.lost_sideband,
		.frame_without_source = recorder->sources.left_out,
		.no_room_for_tree = recorder->trees.counts.missing_trees,
		.no_room_in_tree = recorder->trees.counts.without_room,
		.missed_callee_exit = recorder->trees.counts.lost_exits,
	};
	if (sampler->graph)
		call_graph_note_limit(sampler->graph);
	return checkpoint(sampler, true);
}

static int report_calls(struct sampler *sampler, struct report *report)
{
	if (sampler->graph)
		report_call_trace(report, &recorder_of(sampler)->trees, sampler->skipped_hooks,
				  sampler->call_overhead_ns);
	return 0;
}

static int add_sources(struct sampler *sampler)
{
	struct recorder *recorder = recorder_of(sampler);

	rings_close(&recorder->stacks.rings);
	return early_sources_write(&recorder->sources, &recorder->writer) ?: sources_write(&recorder->sources, &recorder->writer)
		       ?: writer_close(&recorder->writer);
}

static void close_recording(struct sampler *sampler)
{
	struct recording_state *state = sampler->sink_state;

	recorder_close(&state->recorder);
	live_end(&state->live);
}

const struct sink recording_sink = {
	.id = SINK_RECORDING,
	.no_room_cause = "no_room_for_thread",
	.check_options = check_options,
	.prepare = prepare,
	.configure = configure,
	.open = open_rings,
	.start = start,
	.poll = take_samples,
	.drain = drain,
	.flush = flush,
	.report = report_calls,
	.conclude = add_sources,
	.close = close_recording,
};
