#include "preemptlat/engine.h"

#include <errno.h>
#include <unistd.h>

#include "base/notes.h"
#include "base/text.h"
#include "preemptlat.skel.h"
#include "run/host.h"
#include "run/maps.h"

#define MIB (1U << 20)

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

static bool has_pair(enum stall_kind kind)
{
	return host_has_tracepoint(kind == KIND_PREEMPT ? "preempt_disable" : "irq_disable");
}

static int choose_kinds(struct setup *setup)
{
	bool is_forced = preemptlat_options.engine != NULL;

	for (enum stall_kind kind = 0; kind < KINDS; kind++)
		setup->measures[kind] = options_want_kind(kind) &&
					(setup->engine == ENGINE_CANARY || has_pair(kind));
	if (setup->engine == ENGINE_CANARY)
		return 0;
	if (!setup->measures[KIND_PREEMPT] && !setup->measures[KIND_IRQ])
		return error_host("this kernel lacks the preemptirq tracepoints, which need "
				  "CONFIG_PREEMPT_TRACER=y and CONFIG_IRQSOFF_TRACER=y");
	if (is_forced || !options_want_kind(KIND_PREEMPT))
		return 0;
	if (!setup->measures[KIND_PREEMPT])
		return error_host(
			"this kernel has only the irq tracepoints: use them with --engine "
			"trace");
	if (!model_preempts_kernel(setup->model))
		return error_host(
			"without full preemption it misses long stretches of kernel code: "
			"boot with preempt=full, or insist with --engine trace");
	return 0;
}

/* A canary would spoil the quiet that such CPUs were set aside for. */
static void choose_cpus(struct setup *setup)
{
	struct cpu_set online, isolated, tickless;

	cpu_set_read(&online, "online");
	cpu_set_read(&isolated, "isolated");
	cpu_set_read(&tickless, "nohz_full");
	setup->watched = run_settings.cpus;
	if (cpu_set_count(&run_settings.cpus))
		return;
	cpu_set_for_each(cpu, &online)
		if (setup->engine == ENGINE_TRACE ||
		    !(cpu_set_has(&isolated, cpu) || cpu_set_has(&tickless, cpu)))
			cpu_set_add(&setup->watched, cpu);
}

static bool is_needed(const struct setup *setup, const struct bpf_program *program)
{
	const char *name = bpf_program__name(program);

	if (text_starts_with(name, "canary_"))
		return setup->engine == ENGINE_CANARY;
	if (text_starts_with(name, "trace_") && setup->engine != ENGINE_TRACE)
		return false;
	if (text_starts_with(name, "trace_preempt_"))
		return setup->measures[KIND_PREEMPT];
	if (text_starts_with(name, "trace_irq_"))
		return setup->measures[KIND_IRQ];
	if (strstr(name, "_probed_vector"))
		return follows_vmbus() && host_has_kprobes();
	return strcmp(name, "forget_on_hotplug") != 0 || host_has_tracepoint("cpuhp_exit");
}

static void configure(struct engine_state *engine)
{
	struct preemptlat_bpf *skel = engine->skel;
	__u32 cpus = (__u32)engine->possible_cpus, ring_size = cpus > 16 ? 16 * MIB : 4 * MIB;
	struct bpf_program *program;

	skel->rodata->settings = (struct preemptlat_settings){
		.threshold_ns = preemptlat_options.threshold_ns,
		.stop_above_ns = preemptlat_options.stop_above_ns,
		.linear_width_ns = preemptlat_options.linear_width_ns,
		.ring_size = ring_size,
		.measures = { engine->setup.measures[KIND_PREEMPT],
			      engine->setup.measures[KIND_IRQ] },
		.is_canary = engine->setup.engine == ENGINE_CANARY,
		.kernel_is_preemptible = model_preempts_kernel(engine->setup.model),
	};
	bpf_map__set_max_entries(skel->maps.cpus, cpus);
	bpf_map__set_max_entries(skel->maps.stalls, ring_size);
	if (preemptlat_options.linear_width_ns)
		bpf_map__set_max_entries(skel->maps.linear, cpus * 2 * KINDS);
	bpf_object__for_each_program(program, skel->obj) {
		bpf_program__set_autoload(program, is_needed(&engine->setup, program));
		bpf_program__set_autoattach(program,
					    strchr(bpf_program__section_name(program), '/'));
	}
}

int engine_open(struct engine_state *engine, struct run *run)
{
	int err;

	*engine = (struct engine_state){
		.setup = { .engine = (enum engine)run->method, .model = model_of_host() },
		.possible_cpus = (size_t)libbpf_num_possible_cpus(),
	};
	err = choose_kinds(&engine->setup);
	if (err)
		return err;
	choose_cpus(&engine->setup);
	engine->skel = preemptlat_bpf__open_opts(&run->open_options);
	if (!engine->skel)
		return error_system(errno, "cannot open the BPF object");
	RUN_BIND(run, engine->skel);
	configure(engine);
	return 0;
}

/* The exit first, so that no entry is left without one. */
static bool attach_pair(struct engine_state *engine, const char *stem,
			const struct bpf_program *entry, const struct bpf_program *exit)
{
	const struct bpf_program *programs[] = { exit, entry };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		char *name = xasprintf("%s_%s", stem, i ? "entry" : "exit");
		struct bpf_link *link = bpf_program__attach_raw_tracepoint(programs[i], name);

		free(name);
		if (!link)
			return false;
		*vector_push(&engine->links) = link;
	}
	return true;
}

static bool attach_kprobe(struct engine_state *engine, const struct bpf_program *program,
			  bool at_return)
{
	struct bpf_link *link =
		bpf_program__autoload(program)
			? bpf_program__attach_kprobe(program, at_return, VMBUS_VECTOR)
			: NULL;

	if (link)
		*vector_push(&engine->links) = link;
	return link != NULL;
}

static void follow_vmbus(struct engine_state *engine)
{
	if (!attach_kprobe(engine, engine->skel->progs.leave_probed_vector, true) ||
	    !attach_kprobe(engine, engine->skel->progs.enter_probed_vector, false))
		note_add("vmbus_not_followed",
			 "without a kprobe on Hyper-V's device interrupts, their time is blamed on "
			 "the code that they interrupt: kprobes may need CAP_SYS_ADMIN");
}

void engine_follow_guests(struct engine_state *engine)
{
	if (engine->setup.engine == ENGINE_TRACE && !engine->follows_guests &&
	    !access("/sys/module/kvm", F_OK))
		engine->follows_guests =
			attach_pair(engine, "kvm", engine->skel->progs.trace_guest_entry,
				    engine->skel->progs.trace_guest_exit);
}

static void list_unwatched(struct setup *setup)
{
	struct cpu_set present;

	cpu_set_read(&present, "present");
	cpu_set_for_each(cpu, &present)
		if (!cpu_set_has(&setup->watched, cpu))
			cpu_set_add(&setup->not_watched, cpu);
}

int engine_attach(struct engine_state *engine)
{
	struct preemptlat_bpf *skel = engine->skel;
	int err = 0;

	engine->cpus = map_share(skel->maps.cpus);
	engine->linear = engine->cpus ? map_share(skel->maps.linear) : NULL;
	if (!engine->linear)
		return -ENOMEM;
	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
		if (!attach_pair(engine, vectors[i], skel->progs.enter_vector,
				 skel->progs.leave_vector))
			log_verbose("no tracepoints for the %s vector", vectors[i]);
	if (follows_vmbus())
		follow_vmbus(engine);
	engine_follow_guests(engine);
	if (engine->setup.engine == ENGINE_CANARY)
		err = canaries_start(&engine->canaries, &engine->setup.watched,
				     bpf_program__fd(skel->progs.canary_enlist), engine->cpus,
				     &skel->bss->target_state);
	if (!err && !cpu_set_count(&engine->setup.watched))
		err = error_host("every CPU that we may use is isolated: name some with -C");
	list_unwatched(&engine->setup);
	return err;
}

uint64_t engine_misses(const struct engine_state *engine)
{
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, engine->skel->obj)
		misses += program_misses(bpf_program__fd(program));
	return misses;
}

void engine_close(struct engine_state *engine)
{
	canaries_stop(&engine->canaries);
	vector_for_each(link, &engine->links)
		bpf_link__destroy(*link);
	vector_free(&engine->links);
	if (engine->skel) {
		map_unshare(engine->skel->maps.cpus, engine->cpus);
		map_unshare(engine->skel->maps.linear, engine->linear);
	}
	preemptlat_bpf__destroy(engine->skel);
	*engine = (struct engine_state){ 0 };
}
