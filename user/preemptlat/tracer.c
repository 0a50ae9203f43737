/* Selects and configures the BPF programs, and attaches those that libbpf cannot auto-attach. */
#include "preemptlat/tracer.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/host/btf.h"
#include "lib/host/host.h"
#include "lib/run/maps.h"
#include "lib/stacks/thread.h"
#include "preemptlat.skel.h"
#include "preemptlat/engines/engine.h"
#include "preemptlat/victims/table.h"

#define MIB (1U << 20)
/* Of all CPUs together. Unwinding one takes about 100 us. */
#define USER_STACKS_PER_SECOND 200

/* x86's irq_vectors tracepoints: each has NAME_entry and NAME_exit. */
static const char *const vectors[] = {
	"local_timer", "call_function", "call_function_single", "reschedule", "irq_work",
};

/* Hyper-V delivers the interrupts of all its devices on a vector that has no tracepoints. */
#define VMBUS_VECTOR "__sysvec_hyperv_callback"

static bool follows_vmbus(void)
{
#ifdef __x86_64__
	return !access("/sys/bus/vmbus", F_OK);
#else
	return false;
#endif
}

static void choose_cpus(struct setup *setup, const struct cpu_set *named)
{
	struct cpu_set online, isolated, tickless;

	setup->watched = *named;
	setup->cpus_are_named = cpu_set_count(named) > 0;
	if (setup->cpus_are_named)
		return;
	cpu_set_read(&online, "online");
	cpu_set_read(&isolated, "isolated");
	cpu_set_read(&tickless, "nohz_full");
	cpu_set_for_each(cpu, &online) {
		if (setup->engine->disturbs_cpus &&
		    (cpu_set_has(&isolated, cpu) || cpu_set_has(&tickless, cpu)))
			setup->spares_isolated_cpus = true;
		else
			cpu_set_add(&setup->watched, cpu);
	}
}

/* NULL for a program that all engines share. */
static const struct engine *owner_of(const char *program)
{
	const struct engine *engine;

	for (size_t i = 0; (engine = engine_at(i)); i++)
		if (text_starts_with(program, engine->name) && program[strlen(engine->name)] == '_')
			return engine;
	return NULL;
}

static bool is_needed(const struct setup *setup, const struct bpf_program *program, bool is_typed)
{
	const char *name = bpf_program__name(program);
	const struct engine *owner = owner_of(name);

	if (owner)
		return owner == setup->engine &&
		       (!owner->needs_program || owner->needs_program(setup, name));
	/*
	 * A kernel with this tracepoint never queues a timerfd or POSIX timer that has expired
	 * already. It also starts a timer at most task switches, where the hook would be costly.
	 */
	if (strstr(name, "_timer_start") && host_has_tracepoint("hrtimer_start_expired"))
		return false;
	if (text_starts_with(name, "victim_typed_"))
		return is_typed;
	if (text_starts_with(name, "victim_raw_"))
		return preemptlat_options->victims && !is_typed;
	if (text_starts_with(name, "victim_"))
		return preemptlat_options->victims;
	if (strstr(name, "_probed_vector"))
		return follows_vmbus() && host_has_kprobes();
	return strcmp(name, "forget_on_hotplug") != 0 || host_has_tracepoint("cpuhp_exit");
}

/* The coarse clock advances at each tick. */
static uint64_t tick_period_ns(void)
{
	struct timespec resolution = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return clock_ns_of(resolution);
}

static void configure(struct tracer *tracer)
{
	struct preemptlat_bpf *skel = tracer->skel;
	__u32 cpus = (__u32)tracer->possible_cpus, ring_size = cpus > 16 ? 16 * MIB : 4 * MIB;
	bool is_typed = preemptlat_options->victims && host_has_typed_tracepoints();
	struct bpf_program *program;

	skel->rodata->settings = (struct preemptlat_settings){
		.threshold_ns = preemptlat_options->threshold_ns,
		.stop_above_ns = preemptlat_options->stop_above_ns,
		.linear_width_ns = preemptlat_options->linear_width_ns,
		.ring_size = ring_size,
		.tick_ns = tick_period_ns(),
		.user_stack_period_ns = cpu_set_count(&tracer->setup.watched) * NS_PER_SECOND /
					USER_STACKS_PER_SECOND,
		.takes_user_stacks = !preemptlat_options->omits_user_stacks,
		.timers_are_threaded = tracer->setup.model == MODEL_RT,
		.counts_waits_by_cpu = preemptlat_options->html_path != NULL,
		.own_pid = (__u32)getpid(),
		.sends_every_wait = preemptlat_options->events,
		.measures = { tracer->setup.measures[KIND_PREEMPT],
			      tracer->setup.measures[KIND_IRQ] },
		.engine = (__u8)tracer->setup.engine->id,
		.kernel_is_preemptible = model_preempts_kernel(tracer->setup.model),
	};
	skel->rodata->copies_in_chunks = user_stack_needs_chunks();
	if (preemptlat_options->victims)
		victim_table_configure(skel, cpus);
	bpf_map__set_max_entries(skel->maps.cpus, cpus);
	bpf_map__set_max_entries(skel->maps.user_stacks, cpus);
	bpf_map__set_max_entries(skel->maps.events, ring_size);
	if (preemptlat_options->linear_width_ns)
		bpf_map__set_max_entries(skel->maps.linear, cpus * 2 * KINDS);
	bpf_object__for_each_program(program, skel->obj) {
		bpf_program__set_autoload(program, is_needed(&tracer->setup, program, is_typed));
		bpf_program__set_autoattach(program,
					    strchr(bpf_program__section_name(program), '/') &&
						    program != skel->progs.victim_typed_scan);
	}
}

int tracer_open(struct tracer *tracer, struct run *run)
{
	const struct engine *engine = engine_at(run->method);
	int err;

	*tracer = (struct tracer){
		.setup = { engine,
			   model_of_host(),
			   { options_want_kind(KIND_PREEMPT), options_want_kind(KIND_IRQ) } },
		.possible_cpus = (size_t)libbpf_num_possible_cpus(),
	};
	err = engine->choose_kinds ? engine->choose_kinds(&tracer->setup) : 0;
	if (err)
		return err;
	choose_cpus(&tracer->setup, &run->options->target.cpus);
	tracer->skel = preemptlat_bpf__open_opts(&run->open_options);
	if (!tracer->skel)
		return error_system(errno, "cannot open the BPF object");
	RUN_BIND(run, tracer->skel);
	configure(tracer);
	return 0;
}

/* Attaches the exit first, so that no entry is left without its exit. */
bool tracer_attach_pair(struct tracer *tracer, const char *stem, const struct bpf_program *entry,
			const struct bpf_program *exit)
{
	const struct bpf_program *programs[] = { exit, entry };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		char *name = xasprintf("%s_%s", stem, i ? "entry" : "exit");
		struct bpf_link *link = bpf_program__attach_raw_tracepoint(programs[i], name);

		free(name);
		if (!link)
			return false;
		*vector_push(&tracer->links) = link;
	}
	return true;
}

static bool attach_kprobe(struct tracer *tracer, const struct bpf_program *program, bool at_return)
{
	struct bpf_link *link =
		bpf_program__autoload(program)
			? bpf_program__attach_kprobe(program, at_return, VMBUS_VECTOR)
			: NULL;

	if (link)
		*vector_push(&tracer->links) = link;
	return link != NULL;
}

static void follow_vmbus(struct tracer *tracer)
{
	if (!attach_kprobe(tracer, tracer->skel->progs.leave_probed_vector, true) ||
	    !attach_kprobe(tracer, tracer->skel->progs.enter_probed_vector, false))
		note_add("vmbus_not_followed",
			 "cannot attach a kprobe to Hyper-V's device interrupts, so their time is "
			 "blamed on the code that they interrupt: kprobes may need CAP_SYS_ADMIN");
}

static void list_unwatched(struct setup *setup)
{
	struct cpu_set present;

	cpu_set_read(&present, "present");
	cpu_set_for_each(cpu, &present)
		if (!cpu_set_has(&setup->watched, cpu))
			cpu_set_add(&setup->not_watched, cpu);
}

int tracer_attach(struct tracer *tracer)
{
	struct preemptlat_bpf *skel = tracer->skel;
	int err = 0;

	tracer->cpus = map_mmap(skel->maps.cpus);
	tracer->linear = tracer->cpus ? map_mmap(skel->maps.linear) : NULL;
	if (!tracer->linear)
		return -ENOMEM;
	program_run(bpf_program__fd(skel->progs.locate_user_registers));
	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
		if (!tracer_attach_pair(tracer, vectors[i], skel->progs.enter_vector,
					skel->progs.leave_vector))
			log_verbose("no tracepoints for the %s vector", vectors[i]);
	if (follows_vmbus())
		follow_vmbus(tracer);
	if (tracer->setup.engine->attach)
		err = tracer->setup.engine->attach(tracer);
	if (!err && !cpu_set_count(&tracer->setup.watched))
		err = error_host("no CPU to watch: all are isolated or outside this process's "
				 "cpuset; name isolated ones with -C");
	list_unwatched(&tracer->setup);
	return err;
}

uint64_t tracer_misses(const struct tracer *tracer)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, tracer->skel->obj)
		misses += program_misses(bpf_program__fd(program));
	return misses;
}

void tracer_close(struct tracer *tracer)
{
	if (tracer->setup.engine && tracer->setup.engine->close)
		tracer->setup.engine->close(tracer);
	free(tracer->engine_state);
	vector_for_each(link, &tracer->links)
		bpf_link__destroy(*link);
	vector_free(&tracer->links);
	if (tracer->skel) {
		map_munmap(tracer->skel->maps.cpus, tracer->cpus);
		map_munmap(tracer->skel->maps.linear, tracer->linear);
	}
	preemptlat_bpf__destroy(tracer->skel);
	*tracer = (struct tracer){ 0 };
}
