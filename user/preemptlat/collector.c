/* Drains the BPF ring, and assigns each record to its interval by slot and sequence number. */
#include "preemptlat/collector.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/notes.h"
#include "preemptlat.skel.h"
#include "preemptlat/cause.h"

/* Handling events can cause more of them, so a drain must be bounded. */
#define MAX_RECORDS_PER_DRAIN 16384

static int take_record(void *context, void *data, size_t size)
{
	struct collector *collector = context;

	if (size >= sizeof(struct latency_record))
		memcpy(vector_push(&collector->pending), data, sizeof(struct latency_record));
	return collector->pending.count < MAX_RECORDS_PER_DRAIN ? 0 : -EAGAIN;
}

static void read_symbols(struct stack_service *stacks, struct kernel_addresses *addresses)
{
	struct kernel_variable variables[] = {
		{ "__per_cpu_offset" }, { "softirq_vec" },     { "runqueues" }, { "irq_regs" },
		{ "__irq_regs" },	{ "__preempt_count" }, { "pcpu_hot" },	{ 0 },
	};

	stack_service_read_kernel(stacks, variables);

	*addresses = (struct kernel_addresses){
		.per_cpu_offsets = variables[0].address,
		.softirq_actions = variables[1].address,
		.runqueue = variables[2].address,
		.interrupted_registers = variables[3].address ?: variables[4].address,
		.preempt_count = variables[5].address,
		.hot_variables = variables[6].address,
	};
	if (!addresses->per_cpu_offsets)
		note_warn("no_kernel_variables",
			  "kallsyms lists no variables (CONFIG_KALLSYMS_ALL is off), so the "
			  "context of latency events is unknown, and RT throttling or a "
			  "hypervisor can be mistaken for kernel code");
}

int collector_start(struct collector *collector, struct run *run, struct tracer *tracer)
{
	collector->run = run;
	collector->count_in_hardirq = &tracer->skel->bss->count_in_hardirq;
	collector->interval.keeps_stacks = options_want_format("folded");
	collector->whole_run.keeps_stacks = preemptlat_options->html_path != NULL;
	if (stack_service_listen(&collector->stacks, 0))
		note_warn("no_bpf_names",
			  "stack frames in BPF programs loaded from now on will have no names: %s",
			  error_message());
	read_symbols(&collector->stacks, &tracer->skel->bss->addresses);
	collector->classifier = (struct classifier){
		.engine = tracer->setup.engine,
		.stacks = &collector->stacks,
		.idle_exit_limit_ns = idle_exit_limit_of_host(),
	};
	collector->ring = ring_buffer__new(bpf_map__fd(tracer->skel->maps.events), take_record,
					   collector, NULL);
	if (!collector->ring)
		return error_system(errno, "cannot map the ring buffer for latency events");
	run_poll_fd(run, bpf_map__fd(tracer->skel->maps.events));
	vector_for_each(ring, &collector->stacks.rings.all)
		run_poll_fd(run, ring->fd);
	return 0;
}

static int add_event(struct collector *collector, const struct latency_record *record)
{
	struct report *line;
	struct latency_event event;

	event_from_record(&event, record, &collector->classifier);
	collector->events_in_interval++;
	culprits_add(&collector->interval, &event);
	culprits_add(&collector->whole_run, &event);
	if (!preemptlat_options->events)
		return 0;
	line = report_new("event");
	event_report(line, &event, false, true);
	return output_write(&collector->run->output, line);
}

static bool is_in_interval(const struct latency_record *record, unsigned int slot,
			   const struct snapshot *snapshot)
{
	size_t counter = ((size_t)record->cpu * 2 + record->slot) * KINDS + record->kind;

	return snapshot ? record->number <= snapshot->seen[counter].over_threshold
			: record->slot == slot;
}

/*
 * Reads latency records before sideband records, so that the KSYMBOL record of every BPF program in
 * their stacks has arrived.
 */
static int drain(struct collector *collector, unsigned int slot, const struct snapshot *snapshot)
{
	size_t kept = 0;
	int err;

	ring_buffer__consume(collector->ring);
	collector->classifier.count_in_hardirq = *collector->count_in_hardirq;
	err = stack_service_drain(&collector->stacks, NULL, NULL);
	vector_for_each(record, &collector->pending) {
		if (!err && is_in_interval(record, slot, snapshot))
			err = add_event(collector, record);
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

/* Retries, since a record that a CPU has reserved and not yet submitted blocks all later ones. */
int collector_catch_up(struct collector *collector, const struct snapshot *snapshot)
{
	uint64_t deadline = clock_now_ns() + NS_PER_SECOND;
	int err;

	while (!(err = drain(collector, 0, snapshot)) &&
	       collector->events_in_interval + snapshot->dropped < snapshot->over_threshold &&
	       clock_now_ns() < deadline)
		clock_sleep(NS_PER_MS);
	return err;
}

void collector_begin_interval(struct collector *collector)
{
	culprits_clear(&collector->interval);
	collector->events_in_interval = 0;
}

void collector_close(struct collector *collector)
{
	ring_buffer__free(collector->ring);
	stack_service_close(&collector->stacks);
	culprits_clear(&collector->interval);
	culprits_clear(&collector->whole_run);

	vector_free(&collector->pending);
	memset(collector, 0, sizeof(*collector));
}
