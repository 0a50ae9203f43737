/* Tests how preemptlat names operations, adds up their time, and explains a victim's wait. */
#include <asm/unistd.h>
#include <linux/magic.h>

#include "lib/base/clock.h"
#include "preemptlat/frames.h"
#include "preemptlat/operation.h"
#include "preemptlat/overlaps.h"
#include "preemptlat/report/summary.h"
#include "unit.h"

extern const struct engine canary_engine;

#define MAX_FRAMES 6

static struct stack stack_of(struct frame *frames, const char *const *names)
{
	struct stack stack = { frames };

	for (; stack.count < MAX_FRAMES && names[stack.count]; stack.count++)
		frames[stack.count] =
			(struct frame){ .function =
						*names[stack.count] ? names[stack.count] : NULL };
	return stack;
}

Test(operations, are_named_as_users_say_them)
{
	static const struct {
		struct task_info task;
		const char *frames[MAX_FRAMES], *operation;
	} cases[] = {
		{ { .syscall = __NR_munmap }, { "zap_pte_range" }, "munmap" },
		{ { .syscall = __NR_read }, { "handle_mm_fault", "asm_exc_page_fault" }, "read" },
		{ { .syscall = -1 }, { "handle_mm_fault", "asm_exc_page_fault" }, "page fault" },
		{ { .syscall = -1 }, { "shrink_node", "handle_mm_fault" }, "reclaim" },
		{ { .syscall = __NR_mmap }, { "compact_zone", "shrink_node" }, "compaction" },
		{ { .syscall = __NR_write },
		  { "console_unlock", "vprintk_emit" },
		  "console output" },
		{ { .syscall = __NR_exit_group, .is_exiting = 1 },
		  { "exit_mmap" },
		  "process exit" },
		{ { .syscall = 9000 }, { "f", "__do_sys_future.isra.0" }, "future" },
		{ { .syscall = 9000 }, { "f" }, "system call 9000" },
		{ { .syscall = 11, .is_32bit = 1 }, { "__ia32_compat_sys_execve" }, "execve" },
		{ { .is_kernel_thread = 1 },
		  { "f", "vmstat_update", "process_one_work" },
		  "work item vmstat_update" },
		{ { .is_kernel_thread = 1, .comm = "migration/3" },
		  { "f" },
		  "kernel thread migration" },
		{ { .is_kernel_thread = 1, .comm = "kswapd0" }, { "balance_pgdat" }, "reclaim" },
		{ { .syscall = __NR_read,
		    .file = { PROC_SUPER_MAGIC, 4, { "smaps", "13", "task", "12" } } },
		  { "f" },
		  "read /proc/PID/task/N/smaps" },
		{ { .syscall = __NR_read,
		    .file = { CGROUP2_SUPER_MAGIC, 2, { "memory.stat", "pod7" } } },
		  { "f" },
		  "read /sys/fs/cgroup/.../memory.stat" },
	};
	struct frame frames[MAX_FRAMES];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stack stack = stack_of(frames, cases[i].frames);

		cr_assert_str_eq(operation_of_task(&cases[i].task, &stack), cases[i].operation);
	}
}

Test(operations, stubs_thunks_and_unknown_code_are_not_blamed)
{
	static const struct {
		const char *frames[MAX_FRAMES], *function;
	} cases[] = {
		{ { "__x86_return_thunk", "srso_alias_safe_ret", "copy_tree" }, "copy_tree" },
		{ { "__list_del_entry_valid", "free_unref_page_list" }, "free_unref_page_list" },
		{ { "__schedule", "schedule", "syscall_exit_to_user_mode", "do_syscall_64" } },
		{ { "entry_SYSCALL_64" } },
		{ { "__schedule", "do_notify_resume", "el0_svc" } },
		{ { "_raw_spin_unlock" } },
		{ { "", "do_one_initcall" } },
	};
	struct frame frames[MAX_FRAMES];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stack stack = stack_of(frames, cases[i].frames);

		cr_assert_str_eq(function_to_blame(&stack) ?: "none", cases[i].function ?: "none");
	}
}

/* Each kind's events are disjoint, as a CPU's sections are. The oracle marks each nanosecond. */
Test(operations, count_each_nanosecond_once)
{
	enum {
		LENGTH = 20000
	};
	static const char *const names[] = { "a", "b" };
	static bool is_covered[LENGTH];
	uint64_t starts[KINDS] = { 0 }, covered = 0, total = 0;
	struct overlaps overlaps = { 0 };
	struct culprits culprits = { 0 };

	for (uint64_t now = 1; now < LENGTH; now += 1 + random_magnitude(6)) {
		enum latency_kind kind = random_magnitude(8) % KINDS;
		struct latency_event event = { kind, .end_ns = now, .ns = now - starts[kind],
					       .operation = names[random_magnitude(8) % 2] };

		if (starts[kind]) {
			memset(is_covered + starts[kind], true, event.ns);
			overlaps_add(&overlaps, &event);
			culprits_add(&culprits, &event);
		}
		starts[kind] = starts[kind] ? 0 : now;
	}
	for (size_t i = 0; i < LENGTH; i++)
		covered += is_covered[i];
	table_for_each(struct operation, operation, &culprits.operations)
		total += operation->totals.total_ns;
	cr_assert(covered > LENGTH / 4 && total == covered);
	overlaps_free(&overlaps);
	culprits_clear(&culprits);
}

static const char *verdict_of(const struct latency_event *events, size_t count, uint64_t steal_ns)
{
	const struct setup setup = { &canary_engine, .measures = { true, true } };
	struct report *report = report_new("report");
	struct cpu_time time = { .steal_ns = steal_ns };
	struct overlaps overlaps = { 0 };
	struct culprits culprits = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct latency_event event = events[i];

		overlaps_add(&overlaps, &event);
		culprits_add(&culprits, &event);
	}
	summary_report_verdict(report, &(struct summary){ &setup, &culprits, .times = &time,
							  .over_threshold = count });
	overlaps_free(&overlaps);
	culprits_clear(&culprits);
	return rendered(report, render_text);
}

Test(operations, verdict_passes_over_our_own_work_and_shows_steal_time)
{
	static const char munmap_name[] = "munmap";
	static const struct latency_event events[] = {
		{ KIND_IRQ, .end_ns = 2000, .ns = 1000, .operation = munmap_name,
		  .function = "zap" },
		{ KIND_PREEMPT, .end_ns = 4000, .ns = 2000, .operation = munmap_name,
		  .function = "zap" },
		{ .end_ns = 90000,
		  .ns = 50000,
		  .operation = OWN_OPERATION,
		  .function = "ours",
		  .is_own = true },
		{ .cause = CAUSE_HYPERVISOR_OR_FIRMWARE, .end_ns = 100000, .ns = 4000 },
	};

	expect_contains(verdict_of(events, 3, 0),
			"cost most is munmap, mostly in zap: 3.00us in 1 case.");
	expect_contains(verdict_of(events, 3, 0), "held for at least 2.00us by munmap, in zap.");
	expect_contains(verdict_of(events, 4, 20 * NS_PER_MS),
			"firmware cost most: 4.00us in 1 case. CPU 0 lost 4.00us of that, and its "
			"steal time was 20.0ms.");
	expect_contains(verdict_of(events, 3, 20 * NS_PER_MS),
			"CPU 0 also had 20.0ms of steal time, so the hypervisor may have");
	cr_assert_null(strstr(verdict_of(events, 3, 0), "steal time"));
}

Test(operations, a_wait_is_put_down_to_what_took_most_of_it)
{
	enum {
		FAIR = 120,
		REALTIME = 49
	};
	static const struct {
		struct wait_record wait;
		struct latency_event events[2];
		const char *cause;
	} cases[] = {
		{ { .priority = FAIR, .time.ns[PART_THROTTLED] = 600, .held.outranking_ns = 400 },
		  .cause = "throttled" },
		{ { .priority = FAIR, .held = { 600, 400 } },
		  { { .end_ns = 2000, .ns = 900 } },
		  "higher_priority_task" },
		{ { .priority = FAIR, .held = { 400, 600 } }, .cause = "run_queue" },
		{ { .priority = FAIR, .held = { 0, 1000 } },
		  { { .end_ns = 2000, .ns = 600 } },
		  "kernel_code" },
		{ { .priority = FAIR, .held = { 0, 1000 } },
		  { { .end_ns = 1400, .ns = 300 }, { .end_ns = 2000, .ns = 400 } },
		  "run_queue" },
		{ { .priority = FAIR, .held = { 0, 1000 } },
		  { { .end_ns = 1600, .ns = 300 },
		    { .cause = CAUSE_SOFTIRQ, .end_ns = 2000, .ns = 400 } },
		  "softirq" },
		{ { .priority = FAIR, .held = { 0, 1000 } },
		  { { .cpu = 1, .end_ns = 2000, .ns = 900 } },
		  "run_queue" },
		{ { .priority = FAIR, .held = { 0, 1000 } },
		  { { .cause = CAUSE_RT_THROTTLING, .end_ns = 2000, .ns = 900 } },
		  "run_queue" },
		{ { .priority = REALTIME, .was_rt_throttled = true, .held = { 0, 1000 } },
		  .cause = "rt_throttling" },
		{ { .priority = REALTIME, .held = { 0, 1000 } } },
		{ { .priority = FAIR, .held = { .idle_ns = 1000 } } },
		{ { .priority = FAIR, .late_timer_ns = 900, .held = { 100 } } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct victim_wait wait = { cases[i].wait };
		struct recent_events recent = { 0 };

		wait.record.end_ns = 2000;
		wait.record.ns = 1000;
		recent_events_add(&recent, &cases[i].events[0]);
		recent_events_add(&recent, &cases[i].events[1]);
		victim_wait_explain(&wait, &recent);
		cr_assert_str_eq(victim_wait_cause_name(&wait) ?: "unknown",
				 cases[i].cause ?: "unknown", "case %zu", i);
		recent_events_free(&recent);
	}
}

Test(operations, victims_stay_bounded_and_keep_the_longest)
{
	struct victim_rows rows = { 0 };
	uint64_t longest = 0, in_rows = 0;
	victim_list ranked;

	for (uint64_t id = 0; id < (uint64_t)3 * MAX_VICTIM_ROWS; id++) {
		uint64_t ns = random_magnitude(30);

		victim_rows_add_counts(&rows, &(struct victim){ { 1, id } },
				       &(struct wait_counts){ ns }, ns);
		longest = ns > longest ? ns : longest;
	}
	ranked = victim_rows_ranked(&rows);
	vector_for_each(row, &ranked)
		in_rows += (*row)->counts.total_ns;
	cr_assert(ranked.count <= MAX_VICTIM_ROWS && ranked.items[0]->max_ns == longest);
	cr_assert_eq(in_rows + rows.dropped.total_ns, rows.total.total_ns);
	vector_free(&ranked);
	victim_rows_clear(&rows);
}
