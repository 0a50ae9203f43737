/* Opens the perf rings, parses each BPF_OUTPUT sample, and writes it with its stack. */
#include "probesample/recorder/recorder.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "lib/base/clock.h"
#include "lib/host/host.h"
#include "lib/perf/cursor.h"
#include "lib/run/target.h"
#include "probesample.h"
#include "probesample.skel.h"
#include "probesample/recorder/value_names.h"

#define MIB ((size_t)1 << 20)
#define UNKNOWN_LAYOUT "the kernel sent a sample in an unknown layout"
#define ALL_BUFFERS_LIMIT (256 * MIB)
#define MAX_DRAIN_PAUSES 50

static size_t ring_size(const struct plan *plan)
{
	size_t size = record_options->calls.depth || (plan->with_user_stacks &&
						      !record_options->follows_frame_pointers)
			      ? 32 * MIB
			      : 4 * MIB;
	struct cpu_set online;

	if (record_options->buffer_size) {
		for (size = 1; size < record_options->buffer_size;)
			size *= 2;
		return size;
	}
	cpu_set_read(&online, "online");
	while (size > MIB && size * cpu_set_count(&online) > ALL_BUFFERS_LIMIT)
		size /= 2;
	return size;
}

static struct perf_event_attr sample_event(const struct plan *plan)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_RAW,
	};

	stacks_request(plan, &attr);
	return attr;
}

static bool names_any_code(const struct plan *plan)
{
	return plan->has_symbols || record_options->calls.depth;
}

static unsigned int wanted_sideband(const struct plan *plan)
{
	if (!plan->with_stacks && !names_any_code(plan))
		return SIDEBAND_PROCESSES;
	return SIDEBAND_PROCESSES | SIDEBAND_WAKE_EACH |
	       (plan->has_kernel_sites && !record_options->omits_bpf_lines ? SIDEBAND_BPF_PROGRAMS
									   : 0);
}

/* Sideband records have rings of their own, so that a flood of samples cannot crowd them out. */
int recorder_listen(struct recorder *recorder, const struct sampler *sampler)
{
	int samples_map = bpf_map__fd(sampler->skel->maps.samples);
	struct rings *rings = &recorder->stacks.rings;
	const struct plan *plan = &sampler->plan;
	int err = rings_add(rings, sample_event(plan), ring_size(plan), "take samples");

	recorder->plan = recorder->builder.plan = plan;
	recorder->builder.kind = sampler->probes.kind;
	recorder->trees =
		(struct tree_writer){ sampler->graph, &recorder->stacks, &recorder->writer,
				      strstr(record_options->filter ?: "", "retval") != NULL };
	recorder->builder.service = &recorder->stacks;
	recorder->stacks.processes.images.keeps_dwarf = !recorder->count;
	vector_for_each(ring, &rings->all)
		if (bpf_map_update_elem(samples_map, &ring->cpu, &ring->fd, BPF_ANY))
			return error_system(errno,
					    "cannot add CPU %u's sample buffer to the BPF map",
					    ring->cpu);
	err = err ?: stack_service_listen(&recorder->stacks, wanted_sideband(plan));
	vector_for_each(ring, &rings->all)
		run_poll_fd(sampler->run, ring->fd);
	return err;
}

static int open_recording(struct recorder *recorder, const char *path)
{
	const struct plan *plan = recorder->plan;
	struct recording_description description = {
		.host = host_name(),
		.kernel = host_release(),
		.function = plan->sites->function,
		.object = plan->sites->path,
		.filter = record_options->filter,
		.every = record_options->every,
		.string_size = plan->string_size,
		.argument_count = plan->values.count,
		.lacks_stacks = !plan->with_stacks,
		.call_depth = record_options->calls.depth,
		.call_overhead_ns = recorder->call_overhead_ns,
	};

	for (size_t i = 0; i < plan->values.count; i++) {
		const struct plan_value *value = &plan->values.items[i];

		description.arguments[i] = (struct recorded_argument){
			value->name, plan_value_format(plan, 0, i).kind,
			value->name == value->expression ? NULL : value->expression
		};
	}
	recorder->sources.kernel_info = plan->sites->kernel_info;
	recorder->writer.on_new_frame = sources_note_frame;
	recorder->writer.context = &recorder->sources;
	recorder->writer.sample_regs_user =
		record_options->keeps_memory ? UNWIND_PERF_REGISTERS : 0;
	/* An eighth is kept for the last counts and for source lines. */
	recorder->writer.file.size_limit = record_options->max_size - record_options->max_size / 8;
	return writer_open(&recorder->writer, path, &description);
}

static int add_site(struct recorder *recorder, size_t index)
{
	const struct site *site = &recorder->plan->sites->all.items[index];
	struct recorded_site recorded = { site->address, site->name, site->function, site->source };
	json_t *shapes = json_array();
	int err;

	for (size_t i = 0; i < recorder->plan->values.count; i++) {
		struct value_format format = plan_value_format(recorder->plan, index, i);

		recorded.kinds[i] = (uint8_t)format.kind;
		recorded.sizes[i] = (uint8_t)format.size;
		recorded.displays[i] = (uint8_t)format.display;
		recorded.shapes = format.shape ? shapes : recorded.shapes;
		json_array_append(shapes, format.shape ?: json_null());
	}
	err = writer_add_site(&recorder->writer, &recorded);
	json_decref(shapes);
	return err;
}

static void find_processes(struct processes *processes, const struct plan *plan,
			   const struct target_options *target, pid_t command)
{
	bool follows_files = plan->with_user_stacks || names_any_code(plan);
	id_list pids = target_processes(target);

	if (follows_files) {
		processes->follows_all = !command && !pids.count;
		processes_follow(processes, (uint32_t)command);
		if (plan->sites->path)
			images_hold(&processes->images, plan->sites->path);
	}
	if (!command && !pids.count)
		processes_scan(processes, 0);
	vector_for_each(pid, &pids) {
		processes_scan(processes, (uint32_t)*pid);
		if (follows_files) {
			processes_read_files(processes, (uint32_t)*pid);
			processes_follow(processes, (uint32_t)*pid);
		}
	}
	vector_free(&pids);
}

static int start_file(struct recorder *recorder, const char *path)
{
	int err = open_recording(recorder, path);

	if (!err && recorder->plan->has_kernel_sites) {
		struct kernel_identity kernel = kernel_symbols_identity(recorder->stacks.kernel);

		err = writer_add_kernel(&recorder->writer, &kernel);
	}
	for (size_t i = 0; !err && i < recorder->plan->sites->all.count; i++)
		err = add_site(recorder, i);
	if (!err && recorder->writer.file.is_full)
		return error_usage("--max-size is too small: the list of sites alone does not fit");
	return err ? err : writer_checkpoint(&recorder->writer, &(struct recording_counts){ 0 });
}

int recorder_start(struct recorder *recorder, const char *path, const struct target_options *target,
		   pid_t command)
{
	const struct plan *plan = recorder->plan;
	int err;

	recorder->samples_by_site = xcalloc(plan->sites->all.count, sizeof(uint64_t));
	stack_builder_start(&recorder->builder);
	err = plan->has_kernel_sites ? stack_service_read_kernel(&recorder->stacks, NULL) : 0;
	if (err)
		return err;
	if (plan->sites->path || plan->with_user_stacks || plan->has_symbols)
		find_processes(&recorder->stacks.processes, plan, target, command);
	return path ? start_file(recorder, path) : 0;
}

static int name_on_host(struct recorder *recorder, enum display display, uint64_t *value,
			const struct perf_sample_id *origin)
{
	char *name = value_name_on_host(&recorder->stacks, display, *value, origin);
	int err = writer_add_named_value(&recorder->writer, value, name);

	free(name);
	return err;
}

static int name_values(struct recorder *recorder, struct probesample_hit *hit,
		       const struct perf_sample_id *origin)
{
	const struct plan *plan = recorder->plan;
	int err = 0;

	for (uint32_t i = 0; !err && i < plan->values.count; i++) {
		const struct type *type = plan->by_site[hit->site].types[i];
		const char *name = type && type->kind == TYPE_ENUM
					   ? type_enumerator_name(type, hit->args[i])
					   : NULL;

		if (name)
			err = writer_add_enumerator(
				&recorder->writer,
				&(struct enumerator_key){ hit->site, i, hit->args[i] }, name);
		else if (type && display_needs_host(type->display) && probesample_known(hit, i))
			err = name_on_host(recorder, type->display, (uint64_t *)&hit->args[i],
					   origin);
	}
	return err;
}

static void count_sample(struct recorder *recorder, size_t site, uint64_t time)
{
	if (!recorder->writer.file.is_full) {
		recorder->samples++;
		recorder->samples_by_site[site]++;
		return;
	}
	if (!recorder->over_max_size.count++)
		recorder->over_max_size.from_ns = time;
	recorder->over_max_size.to_ns = time;
}

/* So that a sample's `duration` and that of its tree's root are one. */
static uint64_t duration_of(const struct plan *plan, const struct probesample_hit *hit)
{
	for (size_t i = 0; i < plan->values.count; i++)
		if (!strcmp(plan->values.items[i].expression, "duration"))
			return hit->args[i];
	return 0;
}

static int add_calls(struct recorder *recorder, const struct raw_stack *raw,
		     const struct probesample_hit *hit, struct cursor calls)
{
	size_t size = (size_t)(calls.end - calls.next);
	/* A sample's raw data is not aligned. */
	struct traced_call *aligned = size ? xmemdup(calls.next, size) : NULL;
	int err = tree_write(&recorder->trees, aligned, size / sizeof(*aligned),
			     &raw->record->origin, duration_of(recorder->plan, hit));

	free(aligned);
	return err;
}

static int take_hit(struct recorder *recorder, struct raw_stack *raw, const void *data, size_t size,
		    struct cursor calls)
{
	size_t values_size = recorder->plan->recorded_size;
	size_t hit_size = offsetof(struct probesample_hit, args) + values_size;
	size_t hints_at = hit_size + (recorder->plan->at_return ? sizeof(raw->return_address) : 0);
	const struct perf_sample_id *origin = &raw->record->origin;
	struct probesample_hit hit;
	struct sample sample;
	struct stack stack;
	int err = 0;

	if (size < hints_at)
		return error_failed(UNKNOWN_LAYOUT);
	memcpy(&hit, data, hit_size);
	if (recorder->plan->at_return)
		memcpy(&raw->return_address, (const char *)data + hit_size,
		       sizeof(raw->return_address));
	if (size >= hints_at + sizeof(raw->hints))
		memcpy(&raw->hints, (const char *)data + hints_at, sizeof(raw->hints));
	/* A --bpf filter could have written to it. */
	if (hit.site >= recorder->plan->sites->all.count)
		return error_failed(UNKNOWN_LAYOUT);
	raw->site = hit.site;
	stack = stack_builder_build(&recorder->builder, raw);
	sample = (struct sample){ *origin,     hit.site,
				  hit.comm,    (const uint64_t *)hit.args,
				  hit.unknown, values_size / sizeof(uint64_t),
				  raw->memory };
	if (recorder->trees.graph)
		err = add_calls(recorder, raw, &hit, calls);
	if (recorder->count)
		recorder->count(recorder->context, &sample, &stack);
	else if (!err)
		err = name_values(recorder, &hit, origin)
			      ?: writer_add_sample(&recorder->writer, &sample, &stack);
	count_sample(recorder, raw->site, origin->time);
	return err;
}

/* perf pads the data by less than a call. */
static size_t size_of_calls(const struct plan *plan, size_t raw_size)
{
	size_t hit_size = offsetof(struct probesample_hit, args) + plan->recorded_size +
			  sizeof(uint64_t) +
			  (plan_has_caller_hints(plan) ? sizeof(struct caller_hints) : 0);

	return raw_size < hit_size ? 0
				   : (raw_size - hit_size) / sizeof(struct traced_call) *
					     sizeof(struct traced_call);
}

/* The sample's PERF_SAMPLE_RAW data is a record from BPF: any calls, and a struct record_header. */
static int take_sample(void *context, const struct perf_sample *record)
{
	struct recorder *recorder = context;
	struct cursor body = cursor_over(record + 1, record->header.size - sizeof(*record));
	const struct record_header *header;
	struct raw_stack raw = { record };
	size_t size, calls_size;
	const void *calls;

	raw.chain_length = recorder->plan->with_stacks ? cursor_u64(&body) : 0;
	raw.chain = cursor_take(&body, raw.chain_length, sizeof(*raw.chain));
	size = cursor_u32(&body);
	calls_size = recorder->trees.graph ? size_of_calls(recorder->plan, size) : 0;
	calls = cursor_take(&body, calls_size, 1);
	size -= calls_size;
	header = cursor_take(&body, size, 1);
	raw.memory = body;
	if (!header || size < sizeof(*header))
		return error_failed(UNKNOWN_LAYOUT);
	switch ((enum record_type)header->type) {
	case RECORD_HIT:
		return take_hit(recorder, &raw, header, size, cursor_over(calls, calls_size));
	}
	return error_failed(UNKNOWN_LAYOUT);
}

int recorder_drain(struct recorder *recorder)
{
	return stack_service_drain(&recorder->stacks, take_sample, recorder);
}

uint64_t recorder_count_missing(const struct recorder *recorder, const struct hit_counts *counts)
{
	return counts->total.kept > recorder->samples ? counts->total.kept - recorder->samples : 0;
}

int recorder_drain_all(struct recorder *recorder, struct hit_counts *counts)
{
	int err = 0;

	for (int tries = 0; !err && tries < MAX_DRAIN_PAUSES; tries++) {
		clock_sleep(SINK_DRAIN_PAUSE_NS);
		err = recorder_drain(recorder);
		hit_counts_read(counts);
		if (recorder_count_missing(recorder, counts) <=
		    recorder->over_max_size.count + counts->total.dropped)
			break;
	}
	return err;
}

void recorder_end_samples(struct recorder *recorder)
{
	recorder->writer.file.size_limit = record_options->max_size;
	recorder->writer.file.is_full = false;
}

void recorder_close(struct recorder *recorder)
{
	writer_close(&recorder->writer);
	table_clear(&recorder->trees.function_ids, NULL);
	sources_free(&recorder->sources);
	stack_builder_free(&recorder->builder);
	stack_service_close(&recorder->stacks);
	free(recorder->samples_by_site);
	memset(recorder, 0, sizeof(*recorder));
}
