#include "preemptlat/collector.h"

#include <errno.h>

#include "base/clock.h"
#include "base/notes.h"
#include "preemptlat.skel.h"
#include "preemptlat/cause.h"

/* Naming cases can cause cases, so one drain takes only so many. */
#define MOST_PER_DRAIN 16384

static int take_case(void *context, void *data, size_t size)
{
	struct collector *collector = context;

	if (size >= sizeof(struct stall_record))
		memcpy(vector_push(&collector->pending), data, sizeof(struct stall_record));
	return collector->pending.count < MOST_PER_DRAIN ? 0 : -EAGAIN;
}

static int take_news(void *context, size_t ring, const struct perf_event_header *record)
{
	struct collector *collector = context;

	(void)ring;
	if (record->type == PERF_RECORD_KSYMBOL)
		kernel_symbols_apply(collector->judge.symbols, (const void *)record,
				     perf_origin_of(record)->time);
	else if (record->type == PERF_RECORD_LOST)
		collector->lost_news += ((const struct perf_lost *)record)->count;
	return 0;
}

static struct kernel_symbols *read_symbols(struct kernel_addresses *addresses)
{
	struct kernel_variable variables[] = {
		{ "__per_cpu_offset" }, { "softirq_vec" },     { "runqueues" }, { "irq_regs" },
		{ "__irq_regs" },	{ "__preempt_count" }, { "pcpu_hot" },	{ 0 },
	};
	struct kernel_symbols *symbols = kernel_symbols_of_host(variables);

	*addresses = (struct kernel_addresses){
		.per_cpu_offsets = variables[0].address,
		.softirq_actions = variables[1].address,
		.runqueue = variables[2].address,
		.interrupted_registers = variables[3].address ?: variables[4].address,
		.preempt_count = variables[5].address,
		.hot_variables = variables[6].address,
	};
	if (!addresses->per_cpu_offsets)
		note_warn(
			"no_kernel_variables",
			"kallsyms shows no variables (CONFIG_KALLSYMS_ALL), so contexts are "
			"unknown, and throttling or a hypervisor can be mistaken for kernel code");
	return symbols;
}

int collector_start(struct collector *collector, struct run *run, struct engine_state *engine)
{
	collector->run = run;
	collector->count_in_hardirq = &engine->skel->bss->count_in_hardirq;
	collector->interval.keeps_stacks = options_want_format("folded");
	collector->whole_run.keeps_stacks = preemptlat_options.html_path != NULL;
	if (rings_add_sideband(&collector->sideband, 0))
		note_warn("no_bpf_names", "BPF programs loaded from now on will have no names: %s",
			  error_message());
	collector->judge = (struct judge){
		.engine = engine->setup.engine,
		.symbols = read_symbols(&engine->skel->bss->addresses),
		.idle_exit_limit_ns = idle_exit_limit_of_host(),
	};
	collector->ring = ring_buffer__new(bpf_map__fd(engine->skel->maps.stalls), take_case,
					   collector, NULL);
	if (!collector->ring)
		return error_system(errno, "cannot map the ring of cases");
	run_watch_fd(run, bpf_map__fd(engine->skel->maps.stalls));
	vector_for_each(ring, &collector->sideband.all)
		run_watch_fd(run, ring->fd);
	return 0;
}

static int add_case(struct collector *collector, const struct stall_record *record)
{
	struct report *event;
	struct stall stall;

	stall_from_record(&stall, record, &collector->judge);
	collector->cases_in_interval++;
	culprits_add(&collector->interval, &stall);
	culprits_add(&collector->whole_run, &stall);
	if (!preemptlat_options.events)
		return 0;
	event = report_new("event");
	stall_report(event, &stall, false, true);
	return output_write(&collector->run->output, event);
}

static bool is_due(const struct stall_record *record, unsigned int slot,
		   const struct snapshot *snapshot)
{
	size_t counter = ((size_t)record->cpu * 2 + record->slot) * KINDS + record->kind;

	return snapshot ? record->number <= snapshot->seen[counter].over_threshold
			: record->slot == slot;
}

/* Cases first and news second: then the news of every program in a case has come. */
static int drain(struct collector *collector, unsigned int slot, const struct snapshot *snapshot)
{
	size_t kept = 0;
	int err;

	ring_buffer__consume(collector->ring);
	collector->judge.count_in_hardirq = *collector->count_in_hardirq;
	err = rings_drain(&collector->sideband, take_news, collector);
	kernel_symbols_refresh(collector->judge.symbols, clock_kernel_ns());
	vector_for_each(record, &collector->pending) {
		if (!err && is_due(record, slot, snapshot))
			err = add_case(collector, record);
		else
			collector->pending.items[kept++] = *record;
	}
	collector->pending.count = kept;
	return err ? err : output_flush(&collector->run->output);
}

int collector_drain(struct collector *collector, unsigned int slot)
{
	return drain(collector, slot, NULL);
}

/* A case that another CPU is still writing holds up all that follow it in the ring. */
int collector_catch_up(struct collector *collector, const struct snapshot *snapshot)
{
	uint64_t deadline = clock_now_ns() + NS_PER_SECOND;
	int err;

	while (!(err = drain(collector, 0, snapshot)) &&
	       collector->cases_in_interval + snapshot->dropped < snapshot->over_threshold &&
	       clock_now_ns() < deadline)
		clock_sleep(NS_PER_MS);
	return err;
}

void collector_begin_interval(struct collector *collector)
{
	culprits_clear(&collector->interval);
	collector->cases_in_interval = 0;
}

void collector_close(struct collector *collector)
{
	ring_buffer__free(collector->ring);
	rings_close(&collector->sideband);
	culprits_clear(&collector->interval);
	culprits_clear(&collector->whole_run);
	kernel_symbols_free(collector->judge.symbols);
	vector_free(&collector->pending);
	*collector = (struct collector){ 0 };
}
