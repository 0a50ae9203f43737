/* The aggregate sink, for --count-by, --sum and --hist: BPF counts in a map, and sends nothing. */
#include "probesample/sinks/aggregate.h"

#include "lib/base/clock.h"
#include "lib/base/counter.h"
#include "lib/run/maps.h"
#include "probesample.skel.h"
#include "probesample/sinks/aggregate_metrics.h"

struct aggregate_state {
	struct tally tally;
	struct stack_service service;
	/* From a key of the map to its struct aggregate, as of the last report. */
	struct table reported;
};

static void take_entry(void *context, const void *key, const void *value)
{
	struct aggregate_state *state = context;
	size_t key_size = state->tally.plan->recorded_size;
	__u64 *before = table_get(&state->reported, key, key_size, sizeof(struct aggregate), NULL);
	__u64 words[sizeof(struct aggregate) / sizeof(__u64)], any = 0;
	const uint64_t *values = key;
	struct sample sample = { .origin.time = clock_kernel_ns(),
				 .site = (uint32_t)(values[AGGREGATED_VALUE] >>
						    AGGREGATED_SITE_SHIFT),
				 .values = values,
				 .unknown_values = (uint32_t)values[AGGREGATED_VALUE] };
	struct aggregate delta;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		any |= words[i] = counter_delta(&before[i], ((const __u64 *)value)[i]);
	memcpy(&delta, words, sizeof(delta));
	if (any)
		aggregate_add(&tally_find(&state->tally, &sample, NULL, SIZE_MAX)->totals, &delta);
}

static int report_rows(struct sampler *sampler, struct report *report)
{
	struct aggregate_state *state = sampler->sink_state;
	int err;

	state->service.modules_are_current = false;
	err = map_for_each(HASH_MAP_OF(sampler->skel, aggregates), take_entry, state);
	tally_report(&state->tally, sampler, report);
	return err;
}

static bool accepts(const struct plan *plan)
{
	(void)plan;
	return record_options->count_by || record_options->histogram || record_options->sum;
}

int aggregate_check_options(struct run *run, struct plan_request *request)
{
	const struct record_options *options = record_options;
	struct value_request *next = request->values;

	if (options->arguments || options->every > 1 || options->max_rate || options->user_filter ||
	    options->is_live || options->max_size || options->keeps_memory)
		return error_usage(
			"--count-by, --sum and --hist keep no samples, so they do not go with -a, "
			"--every, --max-rate, --max-size, --keep-stack-memory, --live or --bpf");
	run->report_path = options->path;
	run->default_interval_ns = options->interval_ns;
	*next++ = (struct value_request){ "--hist", options->histogram ?: "0" };
	if (options->sum)
		*next++ = (struct value_request){ "--sum", options->sum };
	*next = (struct value_request){ "--count-by", options->count_by, true, true };
	return 0;
}

int aggregate_prepare(struct sampler *sampler)
{
	const char *prom_path = sampler->run->options->prom_path;
	const struct plan *plan = &sampler->plan;
	bool has_stack_key = false;

	for (size_t i = 0; i < plan->values.count; i++) {
		const struct plan_value *value = &plan->values.items[i];

		has_stack_key |= value->stack_key != KEY_IS_VALUE;
		if (i < tally_first_key() &&
		    (value->first.is_string ||
		     (value->first.type && value->first.type->kind == TYPE_FLOAT)))
			return error_usage("%s: %s is %s: count it with --count-by", value->option,
					   value->name,
					   value->first.is_string &&
							   value->first.type->kind == TYPE_POINTER
						   ? "a string"
						   : "no integer");
	}
	if (record_options->with_stacks && !has_stack_key)
		return error_usage(
			"--count-by, --sum and --hist keep no samples, so they do not go "
			"with -g: make `stack` a key of --count-by");
	return prom_path
		       ? aggregate_metrics_prepare(&sampler->run->exporter.metrics, plan, prom_path)
		       : 0;
}

static void configure(struct sampler *sampler)
{
	struct probesample_bpf *skel = sampler->skel;
	struct sample_settings *settings = (struct sample_settings *)&skel->rodata->settings;
	const struct plan *plan = &sampler->plan;

	settings->has_histogram = record_options->histogram != NULL;
	settings->has_sum = record_options->sum != NULL;
	for (size_t i = tally_first_key(); i < plan->values.count; i++) {
		settings->key_mask |= 1U << i;
		settings->keys_have_site |= plan->values.items[i].differs_by_site;
	}
	if (record_options->count_by)
		bpf_map__set_max_entries(skel->maps.aggregates, SAMPLE_MAX_KEYS);
	/* With --check and no function, there is no plan. */
	if (plan->recorded_size)
		bpf_map__set_key_size(skel->maps.aggregates, plan->recorded_size);
	bpf_program__set_autoload(skel->progs.access_aggregates, true);
}

static int open_tally(struct sampler *sampler)
{
	struct aggregate_state *state = xcalloc(1, sizeof(*state));

	state->tally = (struct tally){ &sampler->plan, &state->service };
	sampler->sink_state = state;
	return 0;
}

static int drain(struct sampler *sampler)
{
	(void)sampler;
	clock_sleep(SINK_DRAIN_PAUSE_NS);
	return 0;
}

static void close_tally(struct sampler *sampler)
{
	struct aggregate_state *state = sampler->sink_state;

	table_clear(&state->reported, NULL);
	stack_service_close(&state->service);
}

const struct sink aggregate_sink = {
	.id = SINK_AGGREGATE,
	.accepts = accepts,
	.no_room_cause = "no_room_for_key",
	.check_options = aggregate_check_options,
	.prepare = aggregate_prepare,
	.configure = configure,
	.open = open_tally,
	.drain = drain,
	.report = report_rows,
	.close = close_tally,
};
