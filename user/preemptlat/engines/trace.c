/* The trace engine: times every section exactly, on the preemptirq tracepoints. */
#include <unistd.h>

#include "lib/base/notes.h"
#include "lib/base/text.h"
#include "lib/host/btf.h"
#include "preemptlat.h"
#include "preemptlat.skel.h"
#include "preemptlat/engines/engine.h"

struct trace_state {
	bool follows_guests;
};

/* Checks each pair of tracepoints by itself: a lockdep kernel has only the irq pair. */
static int choose_kinds(struct setup *setup)
{
	setup->measures[KIND_PREEMPT] &= host_has_tracepoint("preempt_disable");
	setup->measures[KIND_IRQ] &= host_has_tracepoint("irq_disable");
	if (!setup->measures[KIND_PREEMPT] && !setup->measures[KIND_IRQ])
		return error_host("this kernel lacks the preemptirq tracepoints, which need "
				  "CONFIG_PREEMPT_TRACER=y and CONFIG_IRQSOFF_TRACER=y");
	if (preemptlat_options->engine || !options_want_kind(KIND_PREEMPT))
		return 0;
	if (!setup->measures[KIND_PREEMPT])
		return error_host("this kernel has the irq tracepoints but not the preempt ones: "
				  "use --engine trace to measure irq-off sections only");
	if (!model_preempts_kernel(setup->model))
		return error_host(
			"without full preemption, the trace engine misses long stretches of kernel "
			"code: boot with preempt=full, or force it with --engine trace");
	return 0;
}

static bool needs_program(const struct setup *setup, const char *program)
{
	if (text_starts_with(program, "trace_preempt_"))
		return setup->measures[KIND_PREEMPT];
	return !text_starts_with(program, "trace_irq_") || setup->measures[KIND_IRQ];
}

/* KVM's tracepoints come with its module, which may be loaded during the run. */
static void follow_guests(struct tracer *tracer)
{
	struct trace_state *state = tracer->engine_state;

	if (!state->follows_guests && !access("/sys/module/kvm", F_OK))
		state->follows_guests =
			tracer_attach_pair(tracer, "kvm", tracer->skel->progs.trace_guest_entry,
					   tracer->skel->progs.trace_guest_exit);
}

static int attach(struct tracer *tracer)
{
	tracer->engine_state = xcalloc(1, sizeof(struct trace_state));
	follow_guests(tracer);
	return 0;
}

static void warn_of_blind_spots(const struct tracer *tracer)
{
	const struct setup *setup = &tracer->setup;

	if (setup->measures[KIND_PREEMPT] && !model_preempts_kernel(setup->model))
		note_warn("blind_spot",
			  "without full preemption, the trace engine cannot see long stretches of "
			  "kernel code with no scheduling point: --engine canary does");
	for (enum latency_kind kind = 0; kind < KINDS; kind++)
		if (options_want_kind(kind) && !setup->measures[kind])
			note_warn("blind_spot",
				  "this kernel has no %s tracepoints, so that kind is not measured",
				  kind_names[kind]);
}

static char *explain(const struct setup *setup)
{
	char *text = xstrdup("Exact: counts are sections, each timed from its start to its end.");

	if (setup->measures[KIND_PREEMPT] && !model_preempts_kernel(setup->model))
		xappendf(&text, " ",
			 "Without full preemption, kernel code that never disables preemption also "
			 "keeps tasks waiting, and this engine cannot see it.");
	return text;
}

const struct engine trace_engine = {
	.name = "trace",
	.id = ENGINE_TRACE,
	.measures = "sections",
	.noun = "section",
	.headings = { "Preempt-off", "Irq-off" },
	.histogram = LATENCY_HISTOGRAM("section_seconds", "Every preempt-off and irq-off section."),
	.choose_kinds = choose_kinds,
	.needs_program = needs_program,
	.attach = attach,
	.start = warn_of_blind_spots,
	.poll = follow_guests,
	.explain = explain,
};
