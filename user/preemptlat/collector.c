/* Drains the BPF ring, and assigns each record to its interval by slot and sequence number. */
#include "preemptlat/collector.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/notes.h"
#include "preemptlat.skel.h"
#include "preemptlat/cause.h"
#include "preemptlat/report/events.h"

/* Handling events can cause more of them, so a drain must be bounded. */
#define MAX_RECORDS_PER_DRAIN 16384

static int take_record(void *context, void *data, size_t size)
{
	struct collector *collector = context;

	if (*(const uint32_t *)data == RING_USER_STACK)
		user_code_keep_copy(&collector->user_code, data, size);
	else
		*vector_push(&collector->pending) = memcpy(xcalloc(1, size), data, size);
	collector->records++;
	return collector->pending.count < MAX_RECORDS_PER_DRAIN ? 0 : -EAGAIN;
}

static int read_symbols(struct stack_service *stacks, struct kernel_addresses *addresses)
{
	struct kernel_variable variables[] = {
		{ "__per_cpu_offset" },
		{ "softirq_vec" },
		{ "runqueues" },
		{ "irq_regs" },
		{ "__irq_regs" },
		{ "__preempt_count" },
		{ "pcpu_hot" },
		/* The tick's callback. Before Linux 6.7, the last is another function. */
		{ "tick_sched_timer" },
		{ "tick_nohz_highres_handler" },
		{ "tick_nohz_handler" },
		{ 0 },
	};
	int err = stack_service_read_kernel(stacks, variables);

	*addresses = (struct kernel_addresses){
		.tick_function = variables[7].address ?: variables[8].address ?: variables[9].address,
		.per_cpu_offsets = variables[0].address,
		.softirq_actions = variables[1].address,
		.runqueue = variables[2].address,
		.interrupted_registers = variables[3].address ?: variables[4].address,
		.preempt_count = variables[5].address,
		.hot_variables = variables[6].address,
	};
	if (!err && !addresses->per_cpu_offsets)
		note_warn("no_kernel_variables",
			  "kallsyms lists no variables (CONFIG_KALLSYMS_ALL is off), so the "
			  "context of latency events is unknown, and RT throttling or a "
			  "hypervisor can be mistaken for kernel code");
	return err;
}

int collector_start(struct collector *collector, struct run *run, struct tracer *tracer)
{
	int err;

	collector->run = run;
	collector->count_in_hardirq = &tracer->skel->bss->count_in_hardirq;
	collector->interval.keeps_stacks = options_want_format("folded");
	collector->whole_run.keeps_stacks = preemptlat_options->html_path != NULL;
	if (stack_service_listen(&collector->stacks,
				 preemptlat_options->omits_user_stacks ? 0 : SIDEBAND_PROCESSES))
		note_warn("no_bpf_names",
			  "stack frames in BPF programs loaded from now on, and in processes that "
			  "soon exit, will have no names: %s",
			  error_message());
	err = read_symbols(&collector->stacks, &tracer->skel->bss->addresses);
	if (err)
		return err;
	collector->classifier = (struct classifier){
		.engine = tracer->setup.engine,
		.stacks = &collector->stacks,
		.idle_exit_limit_ns = idle_exit_limit_of_host(),
		.own_pid = (uint32_t)getpid(),
		.command_pid = (uint32_t)run->command_pid,
	};
	prctl(PR_GET_NAME, collector->classifier.own_comm);
	collector->user_code.has_v1_cpu_controller = cgroup_v1_controls_cpu();
	collector->ring = ring_buffer__new(bpf_map__fd(tracer->skel->maps.events), take_record,
					   collector, NULL);
	if (!collector->ring)
		return error_system(errno, "cannot map the ring buffer for latency events");
	run_poll_fd(run, bpf_map__fd(tracer->skel->maps.events));
	vector_for_each(ring, &collector->stacks.rings.all)
		run_poll_fd(run, ring->fd);
	return preemptlat_options->victims ? victim_table_open(&collector->victims, tracer->skel)
					   : 0;
}

static int add_event(struct collector *collector, const struct latency_record *record)
{
	struct latency_event event;

	event_from_record(&event, record, &collector->classifier);
	if (event.is_in_task && !event.is_own)
		user_code_describe(&collector->user_code, &collector->stacks, &event, record);
	if (preemptlat_options->victims)
		recent_events_add(&collector->recent, &event);
	if (!event.is_counted)
		return 0;
	overlaps_add(&collector->overlaps, &event);
	collector->events_in_interval++;
	culprits_add(&collector->interval, &event);
	culprits_add(&collector->whole_run, &event);
	if (!preemptlat_options->events)
		return 0;
	return output_write(&collector->run->output, event_line(&event, &collector->shown_stacks));
}

static int add_wait(struct collector *collector, const struct wait_record *record)
{
	struct victim_wait wait = { *record };

	wait.cgroup = user_code_cgroup(&collector->user_code, record->cgroup_id, record->name.tid);
	victim_wait_explain(&wait, &collector->recent);
	victim_table_add_wait(&collector->victims, &wait);
	if (!preemptlat_options->events || record->is_open)
		return 0;
	return output_write(&collector->run->output, wait_line(&wait, &collector->shown_stacks));
}

static int add_record(struct collector *collector, const void *record)
{
	switch (*(const uint32_t *)record) {
	case RING_LATENCY:
		return add_event(collector, record);
	case RING_WAIT:
		return add_wait(collector, record);
	default:
		victim_table_add_exit(&collector->victims,
				      &((const struct victim_exit_record *)record)->victim,
				      collector->interval_number);
		return 0;
	}
}

static bool is_in_interval(const struct collector *collector, const void *any,
			   const struct snapshot *snapshot)
{
	const struct latency_record *record = any;
	const struct wait_record *wait = any;

	if (wait->type == RING_WAIT)
		return wait->interval <= collector->interval_number || wait->is_open;
	if (wait->type == RING_VICTIM_EXIT)
		return wait->interval <= collector->interval_number;
	if (!record->number)
		return true;
	if (!snapshot)
		return record->slot == (collector->interval_number & 1);
	return record->number <=
	       snapshot->seen[((size_t)record->cpu * 2 + record->slot) * KINDS + record->kind]
		       .over_threshold;
}

/*
 * Reads latency records before sideband records, so that the KSYMBOL record of every BPF program in
 * their stacks has arrived.
 */
static int drain(struct collector *collector, const struct snapshot *snapshot)
{
	size_t kept = 0;
	int err;

	ring_buffer__consume(collector->ring);
	collector->classifier.count_in_hardirq = *collector->count_in_hardirq;
	err = stack_service_drain(&collector->stacks, NULL, NULL);
	vector_for_each(record, &collector->pending) {
		if (!err && is_in_interval(collector, *record, snapshot)) {
			err = add_record(collector, *record);
			free(*record);
		} else {
			collector->pending.items[kept++] = *record;
		}
	}
	collector->pending.count = kept;
	if (!snapshot)
		user_code_expire(&collector->user_code);
	return err ? err : output_flush(&collector->run->output);
}

int collector_drain(struct collector *collector)
{
	return drain(collector, NULL);
}

/* Retries, since a record that a CPU has reserved and not yet submitted blocks all later ones. */
int collector_catch_up(struct collector *collector, const struct snapshot *snapshot)
{
	uint64_t deadline = clock_now_ns() + NS_PER_SECOND;
	int err;

	while (!(err = drain(collector, snapshot)) &&
	       collector->events_in_interval + snapshot->dropped < snapshot->over_threshold &&
	       clock_now_ns() < deadline)
		clock_sleep(NS_PER_MS);
	return err;
}

void collector_begin_interval(struct collector *collector)
{
	culprits_clear(&collector->interval);
	victim_rows_clear(&collector->victims.interval);
	table_clear(&collector->shown_stacks, NULL);
	collector->interval_number++;
	collector->events_in_interval = 0;
}

void collector_close(struct collector *collector)
{
	ring_buffer__free(collector->ring);
	stack_service_close(&collector->stacks);
	culprits_clear(&collector->interval);
	culprits_clear(&collector->whole_run);
	user_code_free(&collector->user_code);
	overlaps_free(&collector->overlaps);
	victim_table_close(&collector->victims);
	recent_events_free(&collector->recent);
	table_clear(&collector->shown_stacks, NULL);
	vector_for_each(record, &collector->pending)
		free(*record);
	vector_free(&collector->pending);
	memset(collector, 0, sizeof(*collector));
}
