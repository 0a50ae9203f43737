/* Tests preemptlat's preemption model, causes, culprits and reports. */
#include "lib/base/clock.h"
#include "preemptlat/cause.h"
#include "preemptlat/frames.h"
#include "preemptlat/report/heatmap.h"
#include "preemptlat/report/summary.h"
#include "unit.h"

extern const struct engine trace_engine, canary_engine;

Test(preemptlat, model_comes_from_the_best_evidence)
{
	static const char dynamic[] = "#1 SMP PREEMPT_DYNAMIC", full[] = "\nCONFIG_PREEMPT=y\n";
	static const char lazy_only[] =
		"\nCONFIG_PREEMPT_LAZY=y\n\nCONFIG_PREEMPT_VOLUNTARY_BUILD=y\n";
	static const char lazy_too[] =
		"\n# CONFIG_PREEMPT_VOLUNTARY is not set\n\nCONFIG_PREEMPT_LAZY=y\n";
	static const struct {
		struct model_evidence evidence;
		enum preemption_model model;
	} cases[] = {
		{ { dynamic, "none (voluntary) full", "preempt=full", full }, MODEL_VOLUNTARY },
		{ { dynamic, NULL, "preempt=full quiet preempt=none", full }, MODEL_NONE },
		{ { dynamic, NULL, "other.preempt=none", full }, MODEL_FULL },
		{ { dynamic }, MODEL_UNKNOWN },
		{ { dynamic, NULL, "preempt=nonesuch -- preempt=none", full }, MODEL_FULL },
		{ { dynamic, NULL, "preempt=none preempt=lazy", full }, MODEL_NONE },
		{ { dynamic, NULL, "preempt=none", lazy_only, true }, MODEL_LAZY },
		{ { dynamic, NULL, "preempt=full preempt=voluntary", lazy_only, true },
		  MODEL_FULL },
		{ { dynamic, NULL, "preempt=none", lazy_too, true }, MODEL_NONE },
		{ { dynamic, NULL, "preempt=none", NULL, true }, MODEL_UNKNOWN },
		{ { "#1 SMP PREEMPT_RT Debian", "(full) lazy" }, MODEL_RT },
		{ { "#1 SMP PREEMPT Tue" }, MODEL_FULL },
		{ { "#1 SMP Debian", NULL, "preempt=full" }, MODEL_NOT_PREEMPTIBLE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		cr_assert_eq(model_from(&cases[i].evidence), cases[i].model, "case %zu", i);
}

Test(preemptlat, each_cause_needs_most_of_the_time)
{
	static const struct {
		struct latency_record record;
		enum cause cause;
	} cases[] = {
		{ { .waited_ns = { 400, 600 } }, CAUSE_HIGHER_PRIORITY_TASK },
		{ { .waited_ns = { 600, 400 } }, CAUSE_KERNEL_CODE },
		{ { .waited_ns = { 0, 100, 900 } }, CAUSE_RT_THROTTLING },
		{ { .softirq_ns = 300, .hardirq_ns = 600 }, CAUSE_HARDIRQ },
		{ { .softirq_ns = 900, .hardirq_ns = 100 }, CAUSE_SOFTIRQ },
		{ { .softirq_ns = 300, .hardirq_ns = 100 }, CAUSE_KERNEL_CODE },
		{ { .task.is_idle = 1 }, CAUSE_IDLE_EXIT },
		{ { .task.is_idle = 1, .ns = 1001 }, CAUSE_HYPERVISOR_OR_FIRMWARE },
		{ { .interrupted_mode = INTERRUPTED_USER }, CAUSE_HYPERVISOR_OR_FIRMWARE },
#ifdef __x86_64__
		{ { .kind = KIND_IRQ, .interrupted_mode = INTERRUPTED_KERNEL, .code[12] = 0xfb },
		  CAUSE_KERNEL_CODE },
		{ { .kind = KIND_IRQ,
		    .interrupted_mode = INTERRUPTED_KERNEL,
		    .code[11] = 0x89,
		    0xfb },
		  CAUSE_HYPERVISOR_OR_FIRMWARE },
#endif
	};
	const struct classifier classifier = { &canary_engine, NULL, 1000 };
	struct frame frame = { .address = 8, .function = "f" };
	const struct stack end = { &frame, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct latency_record record = cases[i].record;

		record.ns = record.ns ?: 1000;
		cr_assert_eq(cause_of(&record, &end, &classifier), cases[i].cause, "case %zu", i);
	}
}

Test(preemptlat, context_follows_where_the_kernel_has_its_bits)
{
	static const struct {
		int64_t count_in_hardirq, count;
		const char *context;
	} cases[] = {
		{ 0x80010001, 0x80010001, "hardirq" }, { 0x80010001, 0x80110001, "hardirq" },
		{ 0x80010001, 0x80000001, "task" },    { 0x80010001, 0x80000101, "softirq" },
		{ 0x01000001, 0x01000001, "hardirq" }, { 0x01010001, 0x10000001, "hardirq" },
		{ 0x01000001, 0x00010001, "task" },    { 0x01000001, 0x00010101, "softirq" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		cr_assert_str_eq(
			context_of(&(struct latency_record){ .preempt_count = cases[i].count },
				   &(struct classifier){ .count_in_hardirq =
								 cases[i].count_in_hardirq }),
			cases[i].context, "case %zu", i);
	cr_assert_null(context_of(&(struct latency_record){ 0 }, &(struct classifier){ 0 }));
}

Test(preemptlat, clock_and_copy_routines_are_not_blamed)
{
	static const char *const helpers[] = {
		"pvclock_clocksource_read_nowd",
		"kvm_clock_get_cycles",
		"kvm_sched_clock_read",
		"read_hv_clock_tsc_cs",
		"read_hv_clock_msr",
		"hv_get_non_nested_msr",
		"arch_counter_get_cntvct",
		"__arch_copy_to_user",
		"__arch_copy_from_user",
		"__arch_clear_user",
		"__pi_memcpy_generic",
		"__pi_clear_page",
		"copy_page",
		"clear_page_erms",
		"_copy_to_iter",
		"rep_movs_alternative",
	};
	static const char *const culprits[] = {
		"copy_page_range", "copy_process", "clear_page_dirty_for_io",
		"kvm_vcpu_block",  "vmbus_isr",
	};

	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		cr_assert(function_is_helper(helpers[i]), "%s", helpers[i]);
	for (size_t i = 0; i < ARRAY_SIZE(culprits); i++)
		cr_assert(!function_is_helper(culprits[i]), "%s", culprits[i]);
}

Test(preemptlat, culprits_stay_bounded_and_lose_no_time)
{
	static char functions[MAX_STACKS + 500][2];
	struct culprits culprits = { .keeps_stacks = true };
	uint64_t total = 0, in_sites = 0, in_stacks = 0, longest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		struct latency_event event = { .ns = 1 + random_magnitude(30),
					       .function = functions[i] };

		event.stack = (struct event_stack){ { 1, { functions[i] } } };
		culprits_add(&culprits, &event);
		total += event.ns;
		longest = event.ns > longest ? event.ns : longest;
	}
	table_for_each(struct culprit, site, &culprits.sites)
		in_sites += site->totals.total_ns;
	table_for_each(struct stack_weight, weight, &culprits.stacks)
		in_stacks += weight->ns;
	cr_assert(in_sites == total && in_stacks == total);
	cr_assert_eq(table_count(&culprits.sites), MAX_SITES + 1);
	cr_assert_eq(table_count(&culprits.stacks), MAX_STACKS + 1);
	cr_assert(culprits.worst.count == MAX_WORST && culprits.worst.items[0].ns == longest);
	for (size_t i = 1; i < MAX_WORST; i++)
		cr_assert_geq(culprits.worst.items[i - 1].ns, culprits.worst.items[i].ns);
	culprits_clear(&culprits);
}

Test(preemptlat, many_cpus_fit_a_screen)
{
	struct setup setup = { &trace_engine, .measures = { true, true } };
	struct report *report = report_new("report");
	static const struct cpu_time times[256];
	struct snapshot snapshot;
	const char *text;
	size_t lines = 0;

	cpu_set_parse(&setup.watched, "0-255");
	snapshot_init(&snapshot, 256, false);
	for (size_t i = 0; i < (size_t)256 * KINDS * 20; i++)
		histogram_add(&snapshot.cpus[i / 20].histogram, 200 + random_magnitude(16));
	histogram_add(&snapshot_of(&snapshot, 201, KIND_IRQ)->histogram, 7 * NS_PER_MS);
	cr_assert_eq(summary_report_histograms(report, &setup, &snapshot), 7 * NS_PER_MS);
	cr_assert_eq(report_find(report_find(report, "irq"), "cpus")->last->first->number, 255);
	summary_report_cpus(report, &(struct summary){ &setup, .times = times }, &snapshot);
	text = rendered(report, render_text);
	expect_contains(text, "STEAL\n  201 ");
	for (; *text; text++)
		lines += *text == '\n';
	cr_assert_lt(lines, 30);
	snapshot_free(&snapshot);
}

Test(preemptlat, heat_map_keeps_every_count_as_it_coarsens)
{
	struct setup setup = { .measures = { true }, .watched = { { 1 } } };
	struct report *report = report_new("report");
	static struct cpu_state cpu;
	struct heatmap heatmap;
	uint64_t total = 0;
	size_t position = 0;

	heatmap_init(&heatmap, 1, 0);
	for (uint64_t poll = 1; poll <= 2000; poll++) {
		histogram_add(&cpu.measured[poll % 2][KIND_PREEMPT].histogram, 1024);
		heatmap_update(&heatmap, &cpu, poll * 100 * NS_PER_MS);
	}
	cr_assert(heatmap.column_ns == 1600 * NS_PER_MS && heatmap.columns == 125);
	heatmap_report(report, &heatmap, &setup);
	report_for_each(number, report_find(report_find(report, "heatmaps")->first, "cells")) {
		cr_assert(position % 3 != 1 || number->number == 10);
		total += position++ % 3 == 2 ? number->number : 0;
	}
	cr_assert_eq(total, 2000);
	report_free(report);
	heatmap_free(&heatmap);
}

Test(preemptlat, heat_map_has_ended_and_open_waits_of_unwatched_cpus)
{
	static const uint64_t cells[] = { 0, 10, 3, 0, 27, 1 };
	const struct victim_wait open = { .record = { .ns = 82 * NS_PER_MS, .is_open = true } };
	struct report *report = report_new("report");
	struct victim_rows victims = { 0 };
	static struct cpu_state cpu;
	const struct report *map;
	struct heatmap heatmap;
	size_t position = 0;

	heatmap_init(&heatmap, 1, 0);
	cpu.waits[histogram_octave(1024)] = 3;
	heatmap_update(&heatmap, &cpu, 100 * NS_PER_MS);
	victim_rows_add_wait(&victims, &open);
	heatmap_add_open_waits(&heatmap, &victims);
	heatmap_report(report, &heatmap, &(struct setup){ 0 });
	map = report_find(report, "heatmaps")->first;
	cr_assert_str_eq(report_find(map, "kind")->text, "wait");
	report_for_each(number, report_find(map, "cells"))
		cr_assert(position < ARRAY_SIZE(cells) && number->number == cells[position++]);
	cr_assert_eq(position, ARRAY_SIZE(cells));
	report_free(report);
	victim_rows_clear(&victims);
	heatmap_free(&heatmap);
}

Test(preemptlat, late_timer_is_explained_by_the_rank_of_its_thread)
{
	static const struct {
		int64_t timer_priority;
		struct held_by_rank held;
		enum wait_cause cause;
	} cases[] = {
		{ 98, { .outranking_ns = 600 }, WAITED_FOR_PRIORITY },
		{ 98, { .outranking_ns = 400 }, WAITED_FOR_UNKNOWN },
		{ 98, { .other_ns = 900 }, WAITED_FOR_UNKNOWN },
		{ 120, { .other_ns = 600 }, WAITED_FOR_TURN },
		{ 120, { .other_ns = 400 }, WAITED_FOR_UNKNOWN },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct victim_wait wait = { .record = { .end_ns = 5000,
							.ns = 1000,
							.late_timer_ns = 900,
							.priority = 19,
							.timer_thread.comm = "timers",
							.timer_priority = cases[i].timer_priority,
							.held = cases[i].held } };

		victim_wait_explain(&wait, &(struct recent_events){ 0 });
		cr_assert_eq(wait.cause, cases[i].cause, "case %zu", i);
	}
}
