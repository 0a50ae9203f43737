#include "probesample/recorder.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "perf/cursor.h"
#include "probesample.h"
#include "run/watch.h"
#include "symbols/unwind.h"

#define MIB ((size_t)1 << 20)
#define ALL_BUFFERS_LIMIT (256 * MIB)
/* The kernel's default for perf_event_max_stack, above which it refuses. */
#define KERNEL_STACK_LIMIT 127

static size_t ring_size(const struct recorder_settings *settings)
{
	size_t size = settings->with_stacks ? 32 * MIB : 4 * MIB;
	struct cpu_set online;

	if (settings->buffer_size) {
		for (size = 1; size < settings->buffer_size;)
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

static struct perf_event_attr sample_event(const struct recorder_settings *settings)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_RAW,
	};

	if (settings->with_stacks) {
		attr.sample_type |=
			PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.exclude_callchain_user = true;
		attr.sample_max_stack = (uint16_t)kernel_stack_limit();
		attr.sample_regs_user = UNWIND_PERF_REGISTERS;
		attr.sample_stack_user = (uint32_t)settings->stack_size / 8 * 8;
	}
	return attr;
}

/* News has rings of its own, so that a flood of samples cannot crowd it out. */
int recorder_listen(struct recorder *recorder, const struct recorder_settings *settings,
		    const struct sites *sites, int samples_map)
{
	int err = rings_add(&recorder->rings, sample_event(settings), ring_size(settings),
			    "take samples");

	recorder->settings = settings;
	recorder->sites = sites;
	recorder->sample_rings = recorder->rings.all.count;
	vector_for_each(ring, &recorder->rings.all)
		if (bpf_map_update_elem(samples_map, &ring->cpu, &ring->fd, BPF_ANY))
			return error_system(errno, "cannot connect CPU %u's buffer", ring->cpu);
	return err ? err : rings_add_sideband(&recorder->rings, true);
}

static void describe_arguments(const struct recorder *recorder,
			       struct recording_description *description)
{
	for (unsigned int i = 0; i < FILTER_ARGUMENTS; i++) {
		struct value_type type = recorder->sites->signature.types[i];

		if (recorder->settings->arguments >> i & 1)
			description->arguments[description->argument_count++] =
				(struct recorded_argument){
					argument_name(i),
					type.is_pointer	 ? VALUE_POINTER
					: type.is_signed ? VALUE_SIGNED
							 : VALUE_UNSIGNED,
				};
	}
}

static void read_existing_processes(struct recorder *recorder)
{
	id_list pids = watch_processes();

	if (!pids.count)
		processes_scan(&recorder->processes, 0);
	vector_for_each(pid, &pids) {
		processes_scan(&recorder->processes, (uint32_t)*pid);
		if (recorder->settings->with_stacks)
			processes_read_files(&recorder->processes, (uint32_t)*pid);
	}
	vector_free(&pids);
}

int recorder_start(struct recorder *recorder, const char *path,
		   struct recording_description *description, bool only_new_processes)
{
	const struct sites *sites = recorder->sites;
	uint64_t text_start = 0, text_end = 0;
	int err;

	recorder->samples_by_site = xcalloc(sites->all.count, sizeof(uint64_t));
	if (!sites->path) {
		recorder->kernel = kernel_symbols_of_host(NULL);
		kernel_symbols_text(recorder->kernel, &text_start, &text_end);
	}
	if (!only_new_processes && (sites->path || recorder->settings->with_stacks))
		read_existing_processes(recorder);
	describe_arguments(recorder, description);
	err = writer_open(&recorder->writer, path, description)
		      ?: announce_kernel(&recorder->writer.announcer, text_start, text_end);
	for (size_t i = 0; !err && i < sites->all.count; i++)
		err = writer_add_site(&recorder->writer, sites->all.items[i].address,
				      sites->function);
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
		stack->is_cut_short = recorder->settings->with_stacks;
	}
	kernel_symbols_name_stack(recorder->kernel, chain, count, record->origin.time,
				  recorder->frames);
	stack->count = stack->kernel_count = count;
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
	copy.registers = cursor_take(body, UNWIND_REGISTERS, sizeof(uint64_t));
	size = cursor_u64(body);
	copy.bytes = cursor_take(body, size, 1);
	copy.size = size ? cursor_u64(body) : 0;
	if (!body->overran && abi == PERF_SAMPLE_REGS_ABI_64)
		stack->count +=
			unwind_user_stack(stack->process, &copy, recorder->frames + stack->count,
					  RECORDING_MAX_FRAMES - stack->count, &is_whole);
	stack->is_cut_short |= !is_whole;
}

static int take_sample(struct recorder *recorder, const struct perf_sample *record)
{
	struct cursor body = cursor_over(record + 1, record->header.size - sizeof(*record));
	size_t chain_length = recorder->settings->with_stacks ? cursor_u64(&body) : 0, count = 0;
	const uint64_t *chain = cursor_take(&body, chain_length, sizeof(*chain));
	uint32_t raw_size = cursor_u32(&body);
	const void *raw = cursor_take(&body, raw_size, 1);
	struct sampled_stack stack = { .frames = recorder->frames };
	uint64_t values[FILTER_ARGUMENTS];
	struct probe_hit hit;

	if (!raw || raw_size < sizeof(hit))
		return error_failed("the kernel sent a sample in an unknown layout");
	memcpy(&hit, raw, sizeof(hit));
	for (unsigned int i = 0; i < FILTER_ARGUMENTS; i++)
		if (recorder->settings->arguments >> i & 1)
			values[count++] = value_from_register(recorder->sites->signature.types[i],
							      hit.arguments[i]);
	stack.process = processes_find(&recorder->processes, record->origin.pid);
	if (recorder->kernel)
		name_kernel_frames(recorder, record, chain, chain_length, &stack);
	if (recorder->settings->with_stacks)
		unwind_user_frames(recorder, &body, &stack);
	if (!stack.count)
		recorder->frames[stack.count++] = process_frame_at(stack.process, record->ip);
	/* Of the aliases at the probe, the one that the user asked for. */
	recorder->frames[0].function = recorder->sites->function;

	recorder->samples++;
	recorder->samples_by_site[hit.site]++;
	return writer_add_sample(&recorder->writer,
				 &(struct sample){ record->origin, hit.site, hit.comm, values, 0 },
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
