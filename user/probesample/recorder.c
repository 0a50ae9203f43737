#include "probesample/recorder.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "perf/cursor.h"
#include "probesample.h"
#include "probesample/record_options.h"
#include "run/host.h"
#include "run/watch.h"
#include "symbols/unwind.h"

#define MIB ((size_t)1 << 20)
#define ALL_BUFFERS_LIMIT (256 * MIB)
/* The kernel's default for perf_event_max_stack, above which it refuses. */
#define KERNEL_STACK_LIMIT 127

static size_t ring_size(void)
{
	size_t size = record_options.with_stacks ? 32 * MIB : 4 * MIB;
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

static size_t kernel_stack_limit(void)
{
	static long limit;

	if (!limit)
		limit = file_read_number("/proc/sys/kernel/perf_event_max_stack",
					 KERNEL_STACK_LIMIT);
	return limit < KERNEL_STACK_LIMIT ? (size_t)limit : KERNEL_STACK_LIMIT;
}

static struct perf_event_attr sample_event(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_RAW,
	};

	if (record_options.with_stacks) {
		attr.sample_type |=
			PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.exclude_callchain_user = true;
		attr.sample_max_stack = (uint16_t)kernel_stack_limit();
		attr.sample_regs_user = UNWIND_PERF_REGISTERS;
		attr.sample_stack_user = (uint32_t)record_options.stack_size / 8 * 8;
	}
	return attr;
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
	return err ? err : rings_add_sideband(&recorder->rings, true);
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
	return writer_open(&recorder->writer, record_options.path, &description);
}

static int add_site(struct recorder *recorder, size_t index)
{
	const struct site *site = &recorder->plan->sites->all.items[index];
	struct recorded_site recorded = { site->address, site->name, site->function, site->source };

	for (size_t i = 0; i < recorder->plan->values.count; i++)
		recorded.kinds[i] = (uint8_t)plan_value_kind(recorder->plan, index, i);
	return writer_add_site(&recorder->writer, &recorded);
}

static void read_existing_processes(struct recorder *recorder)
{
	id_list pids = watch_processes();

	if (!pids.count)
		processes_scan(&recorder->processes, 0);
	vector_for_each(pid, &pids) {
		processes_scan(&recorder->processes, (uint32_t)*pid);
		if (record_options.with_stacks)
			processes_read_files(&recorder->processes, (uint32_t)*pid);
	}
	vector_free(&pids);
}

int recorder_start(struct recorder *recorder, bool only_new_processes)
{
	const struct sites *sites = recorder->plan->sites;
	uint64_t text_start = 0, text_end = 0;
	int err;

	recorder->samples_by_site = xcalloc(sites->all.count, sizeof(uint64_t));
	if (!sites->path) {
		recorder->kernel = kernel_symbols_of_host(NULL);
		kernel_symbols_text(recorder->kernel, &text_start, &text_end);
	}
	if (!only_new_processes && (sites->path || record_options.with_stacks))
		read_existing_processes(recorder);
	err = open_recording(recorder)
		      ?: announce_kernel(&recorder->writer.announcer, text_start, text_end);
	for (size_t i = 0; !err && i < sites->all.count; i++)
		err = add_site(recorder, i);
	return err ? err : writer_checkpoint(&recorder->writer, &(struct recording_counts){ 0 });
}

static void name_kernel_frames(struct recorder *recorder, const struct perf_sample *record,
			       const uint64_t *chain, size_t count, struct sampled_stack *stack)
{
	/* The chain starts with a marker for its context. */
	if (count > 1) {
		chain++, count--;
		stack->is_cut_short = count >= kernel_stack_limit();
	} else {
		chain = &record->ip;
		count = 1;
		stack->is_cut_short = record_options.with_stacks;
	}
	kernel_symbols_name_stack(recorder->kernel, chain, count, record->origin.time,
				  recorder->frames + stack->count);
	stack->count += count;
	stack->kernel_count = stack->count;
}

static void unwind_user_frames(struct recorder *recorder, struct cursor *body,
			       struct sampled_stack *stack)
{
	uint64_t abi = cursor_u64(body), size;
	struct user_stack copy = { 0 };
	bool is_whole = false;

	/* A kernel thread. */
	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	copy.registers = cursor_take(body, REGISTER_COUNT, sizeof(uint64_t));
	size = cursor_u64(body);
	copy.bytes = cursor_take(body, size, 1);
	copy.size = size ? cursor_u64(body) : 0;
	if (!body->overran && abi == PERF_SAMPLE_REGS_ABI_64)
		stack->count +=
			unwind_user_stack(stack->process, &copy, recorder->frames + stack->count,
					  RECORDING_MAX_FRAMES - stack->count, &is_whole);
	stack->is_cut_short |= !is_whole;
}

/* What the machine's stack lacks: the inlined functions, or the one that has just returned. */
static size_t put_virtual_frames(struct recorder *recorder, const struct site *site)
{
	const struct plan *plan = recorder->plan;
	struct frame frame = { .function = site->function, .is_virtual = true };
	size_t count = 0;

	frame.kind = plan->sites->path ? CODE_USER : site->module ? CODE_MODULE : CODE_KERNEL;
	if (plan->at_return)
		recorder->frames[count++] = frame;
	vector_for_each(name, &site->inlined) {
		frame.function = *name;
		recorder->frames[count++] = frame;
	}
	return count;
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

static int take_sample(struct recorder *recorder, const struct perf_sample *record)
{
	struct cursor body = cursor_over(record + 1, record->header.size - sizeof(*record));
	size_t chain_length = record_options.with_stacks ? cursor_u64(&body) : 0, first_real;
	size_t size = offsetof(struct probesample_hit, args) + recorder->plan->recorded_size;
	const uint64_t *chain = cursor_take(&body, chain_length, sizeof(*chain));
	uint32_t raw_size = cursor_u32(&body);
	const void *raw = cursor_take(&body, raw_size, 1);
	struct sampled_stack stack = { .frames = recorder->frames };
	struct probesample_hit hit;
	const struct site *site;

	if (!raw || raw_size < size)
		return error_failed("the kernel sent a sample in an unknown layout");
	memcpy(&hit, raw, size);
	site = &recorder->plan->sites->all.items[hit.site % recorder->plan->sites->all.count];
	stack.process = processes_find(&recorder->processes, record->origin.pid);
	stack.count = first_real = put_virtual_frames(recorder, site);
	if (recorder->kernel)
		name_kernel_frames(recorder, record, chain, chain_length, &stack);
	if (record_options.with_stacks)
		unwind_user_frames(recorder, &body, &stack);
	if (stack.count == first_real)
		recorder->frames[stack.count++] = process_frame_at(stack.process, record->ip);
	/* Of the aliases at the probe, the one that the user asked for. */
	if (!recorder->plan->at_return)
		recorder->frames[first_real].function = site->function;

	recorder->samples++;
	recorder->samples_by_site[site - recorder->plan->sites->all.items]++;
	return name_enumerators(recorder, &hit)
		       ?: writer_add_sample(&recorder->writer,
					    &(struct sample){ record->origin, hit.site, hit.comm,
							      (const uint64_t *)hit.args,
							      hit.unknown,
							      recorder->plan->recorded_size /
								      sizeof(uint64_t) },
					    &stack);
}

static int take_record(void *context, size_t ring, const struct perf_event_header *record)
{
	struct recorder *recorder = context;
	const struct perf_lost *lost = (const void *)record;

	if (record->type == PERF_RECORD_SAMPLE)
		return take_sample(recorder, (const void *)record);
	if (record->type == PERF_RECORD_LOST && ring < recorder->sample_rings)
		return writer_add_loss(&recorder->writer, perf_origin_of(record), lost->count);
	if (record->type == PERF_RECORD_LOST) {
		/* What we know may be out of date: better to start over than to misname. */
		recorder->lost_news += lost->count;
		processes_free(&recorder->processes);
		processes_scan(&recorder->processes, 0);
	} else if (record->type != PERF_RECORD_KSYMBOL) {
		processes_apply(&recorder->processes, record);
	} else if (recorder->kernel) {
		kernel_symbols_apply(recorder->kernel, (const void *)record,
				     perf_origin_of(record)->time);
	}
	return 0;
}

int recorder_drain(struct recorder *recorder)
{
	uint64_t now = clock_kernel_ns();
	int err;

	if (recorder->kernel)
		kernel_symbols_refresh(recorder->kernel, now);
	err = rings_drain(&recorder->rings, take_record, recorder);
	processes_sweep(&recorder->processes, now);
	return err;
}

void recorder_close(struct recorder *recorder)
{
	writer_close(&recorder->writer);
	rings_close(&recorder->rings);
	processes_free(&recorder->processes);
	kernel_symbols_free(recorder->kernel);
	free(recorder->samples_by_site);
	memset(recorder, 0, sizeof(*recorder));
}
