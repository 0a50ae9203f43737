#include "probesample/recorder.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "perf/cursor.h"
#include "probesample.h"
#include "probesample/record_options.h"
#include "run/host.h"
#include "run/watch.h"
#include "symbols/unwind.h"

#define MIB ((size_t)1 << 20)
#define ALL_BUFFERS_LIMIT (256 * MIB)
#define TIDY_PERIOD_NS (100 * NS_PER_MS)

static size_t ring_size(void)
{
	size_t size = record_options.with_stacks && !record_options.follows_frame_pointers
			      ? 32 * MIB
			      : 4 * MIB;
	struct cpu_set online;

	if (record_options.buffer_size) {
		for (size = 1; size < record_options.buffer_size;)
			size *= 2;
		return size;
	}
	cpu_set_read(&online, "online");
	while (size > MIB && size * cpu_set_count(&online) > ALL_BUFFERS_LIMIT)
		size /= 2;
	return size;
}

static struct perf_event_attr sample_event(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_RAW,
	};

	stacks_request(&attr);
	return attr;
}

static unsigned int wanted_news(const struct plan *plan)
{
	if (!record_options.with_stacks)
		return NEWS_OF_PROCESSES;
	return NEWS_OF_PROCESSES | NEWS_AT_ONCE |
	       (plan->sites->path || record_options.omits_bpf_lines ? 0 : NEWS_OF_BPF_PROGRAMS);
}

/* News has rings of its own, so that a flood of samples cannot crowd it out. */
int recorder_listen(struct recorder *recorder, const struct plan *plan, int samples_map)
{
	int err = rings_add(&recorder->rings, sample_event(), ring_size(), "take samples");

	recorder->plan = plan;
	recorder->sample_rings = recorder->rings.all.count;
	vector_for_each(ring, &recorder->rings.all)
		if (bpf_map_update_elem(samples_map, &ring->cpu, &ring->fd, BPF_ANY))
			return error_system(errno, "cannot connect CPU %u's buffer", ring->cpu);
	return err ? err : rings_add_sideband(&recorder->rings, wanted_news(plan));
}

static int open_recording(struct recorder *recorder)
{
	const struct plan *plan = recorder->plan;
	struct recording_description description = {
		.host = host_name(),
		.kernel = host_release(),
		.function = plan->sites->function,
		.object = plan->sites->path,
		.filter = record_options.request.filter,
		.every = record_options.every,
		.string_size = plan->string_size,
		.argument_count = plan->values.count,
	};

	for (size_t i = 0; i < plan->values.count; i++)
		description.arguments[i] =
			(struct recorded_argument){ plan->values.items[i].name,
						    plan_value_kind(plan, 0, i) };
	recorder->sources.kernel_info = plan->sites->kernel_info;
	recorder->writer.on_new_frame = sources_note_frame;
	recorder->writer.context = &recorder->sources;
	recorder->writer.kept_registers = record_options.keeps_memory ? UNWIND_PERF_REGISTERS : 0;
	/* An eighth is kept for the last counts and for source lines. */
	recorder->writer.file.size_limit = record_options.max_size - record_options.max_size / 8;
	return writer_open(&recorder->writer, record_options.path, &description);
}

static int add_site(struct recorder *recorder, size_t index)
{
	const struct site *site = &recorder->plan->sites->all.items[index];
	struct recorded_site recorded = { site->address, site->name, site->function, site->source };

	for (size_t i = 0; i < recorder->plan->values.count; i++) {
		const struct type *type = recorder->plan->by_site[index].types[i];

		recorded.kinds[i] = (uint8_t)plan_value_kind(recorder->plan, index, i);
		recorded.sizes[i] = (uint8_t)(type && type_is_scalar(type) ? type->size : 8);
	}
	return writer_add_site(&recorder->writer, &recorded);
}

static void find_processes(struct processes *processes, const struct sites *sites, pid_t command)
{
	id_list pids = watch_processes();

	if (record_options.with_stacks) {
		processes->follows_all = !command && !pids.count;
		processes_follow(processes, (uint32_t)command);
		if (sites->path)
			images_hold(&processes->images, sites->path);
	}
	if (!command && !pids.count)
		processes_scan(processes, 0);
	vector_for_each(pid, &pids) {
		processes_scan(processes, (uint32_t)*pid);
		if (record_options.with_stacks) {
			processes_read_files(processes, (uint32_t)*pid);
			processes_follow(processes, (uint32_t)*pid);
		}
	}
	vector_free(&pids);
}

int recorder_start(struct recorder *recorder, pid_t command)
{
	const struct sites *sites = recorder->plan->sites;
	int err;

	recorder->samples_by_site = xcalloc(sites->all.count, sizeof(uint64_t));
	stack_namer_start(&recorder->namer, recorder->plan);
	if (sites->path || record_options.with_stacks)
		find_processes(&recorder->namer.processes, sites, command);
	err = open_recording(recorder);
	if (!err && recorder->namer.kernel) {
		struct kernel_identity kernel = kernel_symbols_identity(recorder->namer.kernel);

		err = writer_add_kernel(&recorder->writer, &kernel);
	}
	for (size_t i = 0; !err && i < sites->all.count; i++)
		err = add_site(recorder, i);
	if (!err && recorder->writer.file.is_full)
		return error_usage("--max-size: the sites alone need more than that");
	return err ? err : writer_checkpoint(&recorder->writer, &(struct recording_counts){ 0 });
}

static int name_enumerators(struct recorder *recorder, const struct probesample_hit *hit)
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
	if (!recorder->refused.count++)
		recorder->refused.from_ns = time;
	recorder->refused.to_ns = time;
}

/* Modules announce nothing, so they are looked for before each batch of stacks. */
static void look_for_modules(struct recorder *recorder)
{
	if (recorder->namer.kernel && !recorder->has_looked_for_modules)
		kernel_symbols_refresh(recorder->namer.kernel, clock_kernel_ns());
	recorder->has_looked_for_modules = true;
}

static int take_sample(struct recorder *recorder, const struct perf_sample *record)
{
	struct cursor body = cursor_over(record + 1, record->header.size - sizeof(*record));
	size_t size = recorder->plan->recorded_size, raw_size;
	struct raw_stack raw = { record };
	struct sampled_stack stack;
	struct probesample_hit hit;
	const void *data;
	int err;

	raw.chain_length = record_options.with_stacks ? cursor_u64(&body) : 0;
	raw.chain = cursor_take(&body, raw.chain_length, sizeof(*raw.chain));
	raw_size = cursor_u32(&body);
	data = cursor_take(&body, raw_size, 1);
	if (!data || raw_size < offsetof(struct probesample_hit, args) + size)
		return error_failed("the kernel sent a sample in an unknown layout");
	memcpy(&hit, data, offsetof(struct probesample_hit, args) + size);
	raw.site = hit.site % recorder->plan->sites->all.count;
	raw.memory = body;

	look_for_modules(recorder);
	stack = stack_namer_name(&recorder->namer, &raw);
	err = name_enumerators(recorder, &hit)
		      ?: writer_add_sample(&recorder->writer,
					   &(struct sample){ record->origin, hit.site, hit.comm,
							     (const uint64_t *)hit.args,
							     hit.unknown, size / sizeof(uint64_t) },
					   &stack);
	count_sample(recorder, raw.site, record->origin.time);
	return err;
}

static void take_news(struct recorder *recorder, const struct perf_event_header *record)
{
	const struct perf_bpf_event *program = (const void *)record;
	struct stack_namer *namer = &recorder->namer;

	if (record->type == PERF_RECORD_LOST) {
		/* What we know may be out of date: better to start over than to misname. */
		recorder->lost_news += ((const struct perf_lost *)record)->count;
		processes_rescan(&namer->processes);
	} else if (record->type == PERF_RECORD_BPF_EVENT) {
		if (program->type == PERF_BPF_EVENT_PROG_LOAD)
			bpf_lines_read(&namer->bpf_lines, program->id);
	} else if (record->type != PERF_RECORD_KSYMBOL) {
		processes_apply(&namer->processes, record);
	} else if (namer->kernel) {
		kernel_symbols_apply(namer->kernel, (const void *)record,
				     perf_origin_of(record)->time);
	}
}

/* BPF counts and dates the samples that are lost, so their rings' own notices are not needed. */
static int take_record(void *context, size_t ring, const struct perf_event_header *record)
{
	struct recorder *recorder = context;

	if (record->type == PERF_RECORD_SAMPLE)
		return take_sample(recorder, (const void *)record);
	if (ring >= recorder->sample_rings)
		take_news(recorder, record);
	return 0;
}

int recorder_drain(struct recorder *recorder)
{
	uint64_t now = clock_kernel_ns();
	int err;

	recorder->has_looked_for_modules = false;
	jit_maps_expire();
	err = rings_drain(&recorder->rings, take_record, recorder);
	if (now - recorder->tidied_at >= TIDY_PERIOD_NS) {
		look_for_modules(recorder);
		processes_sweep(&recorder->namer.processes, now);
		recorder->tidied_at = now;
	}
	return err;
}

void recorder_end_samples(struct recorder *recorder)
{
	recorder->writer.file.size_limit = record_options.max_size;
	recorder->writer.file.is_full = false;
}

void recorder_close(struct recorder *recorder)
{
	writer_close(&recorder->writer);
	rings_close(&recorder->rings);
	sources_free(&recorder->sources);
	stack_namer_free(&recorder->namer);
	free(recorder->samples_by_site);
	memset(recorder, 0, sizeof(*recorder));
}
