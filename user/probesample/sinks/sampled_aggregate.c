/*
 * The sink for keys that BPF cannot make: a stack, which has to be unwound, and a symbol in some
 * process. Each match comes as a sample, and is counted here.
 */
#include "lib/base/counter.h"
#include "probesample/recorder/recorder.h"
#include "probesample/sinks/aggregate.h"

struct sampled_state {
	struct recorder recorder;
	struct tally tally;
	/* Samples that found no room for their keys, and the totals as of the last report. */
	__u64 without_room, reported_without_room, reported_drops, reported_sideband;
};

static bool accepts(const struct plan *plan)
{
	return plan && record_options->count_by &&
	       (plan->with_stacks || (plan->has_symbols && plan->sites->path));
}

static void count_sample(void *context, const struct sample *sample, const struct stack *stack)
{
	struct sampled_state *state = context;
	struct tally_row *row = tally_find(&state->tally, sample, stack, SAMPLE_MAX_KEYS);

	if (row)
		aggregate_observe(&row->totals, (const __u64 *)sample->values,
				  (__u32)sample->unknown_values, record_options->histogram != NULL,
				  record_options->sum != NULL);
	else
		state->without_room++;
}

static int open_rings(struct sampler *sampler)
{
	struct sampled_state *state = xcalloc(1, sizeof(*state));

	sampler->sink_state = state;
	state->tally = (struct tally){ &sampler->plan, &state->recorder.stacks };
	state->recorder.count = count_sample;
	state->recorder.context = state;
	return recorder_listen(&state->recorder, sampler);
}

static int start(struct sampler *sampler)
{
	struct sampled_state *state = sampler->sink_state;

	return recorder_start(&state->recorder, NULL, &sampler->run->options->target,
			      sampler->run->command_pid);
}

static int take_samples(struct sampler *sampler)
{
	return recorder_drain(&((struct sampled_state *)sampler->sink_state)->recorder);
}

static int drain(struct sampler *sampler)
{
	struct sampled_state *state = sampler->sink_state;

	return sampler->run->is_final ? recorder_drain_all(&state->recorder, &sampler->counts)
				      : take_samples(sampler);
}

/* Until the end, a sample that has not arrived may still be in a ring. */
static int flush(struct sampler *sampler, struct sink_totals *totals)
{
	struct sampled_state *state = sampler->sink_state;
	uint64_t drops = sampler->run->is_final
				 ? recorder_count_missing(&state->recorder, &sampler->counts)
				 : sampler->counts.total.dropped;

	totals->buffer_full = counter_delta(&state->reported_drops, drops);
	totals->without_room = counter_delta(&state->reported_without_room, state->without_room);
	totals->mapping_record =
		counter_delta(&state->reported_sideband, state->recorder.stacks.lost_sideband);
	return 0;
}

static int report_rows(struct sampler *sampler, struct report *report)
{
	tally_report(&((struct sampled_state *)sampler->sink_state)->tally, sampler, report);
	return 0;
}

static void close_rings(struct sampler *sampler)
{
	struct sampled_state *state = sampler->sink_state;

	tally_clear(&state->tally);
	recorder_close(&state->recorder);
}

const struct sink sampled_aggregate_sink = {
	.id = SINK_RECORDING,
	.accepts = accepts,
	.no_room_cause = "no_room_for_key",
	.check_options = aggregate_check_options,
	.prepare = aggregate_prepare,
	.open = open_rings,
	.start = start,
	.poll = take_samples,
	.drain = drain,
	.flush = flush,
	.report = report_rows,
	.close = close_rings,
};
