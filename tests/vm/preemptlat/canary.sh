# shellcheck shell=bash
# machine: counted
# preemptlat's canary engine finds injected latencies, with the right length, cause and stack.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

CANARY=(preemptlat --engine canary -j)

# A jq filter for the latency events that have a frame matching the regex.
injected() {
	echo "[.worst[] | select(any(.stack[]; test(\"$1\")))]"
}

# needs: any
# needs: preempt_none
# needs: !preempt_count
# needs: realtime
# needs: frame_pointer_unwinder
test_twenty_sections() {
	local cases
	cases=$(injected '^bpf_prog_.*_inject_preempt$')
	"${CANARY[@]}" -- inject preempt 5000 20 >report
	note "canary, $(uname -r): $(gojq -c "$cases | map(.ns) | [length, min, max]" report)"
	expect report '.engine == "canary" and .measures == "wakeups" and .period_ns == 1000000' \
		"$cases | length == 20" "$cases | all(.ns >= 3900000 and .ns <= 5100000)" \
		"$cases | all(.kind == \"preempt\" and .cpu == 0 and .comm == \"inject\")" \
		"$cases | all(.cause == \"kernel_code\" and .stack_at == \"inside\" and .end_stack != [])" \
		'.sites[0] | .count == 20 and (.function | endswith("_inject_preempt"))' \
		'.preempt.max_ns == .worst[0].ns' '.irq.count == .preempt.count' '.lost == 0' \
		'.preempt.cpus[0] | (.buckets | map(.count) | add) == .count' \
		'[.worst[].stack[]] | all(test("bpf_trace_run|hrtimer_interrupt") | not)'
}

# needs: any
# needs: !preempt_count
# needs: realtime
test_idle_machine() {
	# The kernel frees what earlier tests used in the background.
	sleep 2
	"${CANARY[@]}" -d 500ms >report
	expect report '.preempt.count > 400' '.preempt.max_ns < 1000000' '.irq.max_ns < 1000000' \
		'.worst | any(.pid == 0) | not'
}

# needs: any
# needs: preempt_none
# needs: !preempt_count
# needs: realtime
# needs: frame_pointer_unwinder
test_each_length_and_kind() {
	"${CANARY[@]}" --threshold 20us -- sh -c 'inject preempt 200000 1; inject irq 200000 1
		inject irq 5000 3; inject preempt 50 5' >report
	expect report \
		"$(injected inject_preempt) | .[0] | .kind == \"preempt\" and .ns > 199e6 and .ns < 200.1e6" \
		"$(injected inject_preempt) | .[1:] | any(.ns >= 70000) | not" \
		"$(injected timerfd_settime) | map(select(.kind == \"irq\")) | length == 4 and
			all(.stack_at == \"end\" and .cause == \"kernel_code\") and
			(.[0].ns | . > 199e6 and . < 200.1e6) and (.[1:] | all(.ns > 4e6 and .ns < 5.1e6))"
}

# needs: !realtime
# needs: preempt_none
# needs: !preempt_count
# needs: frame_pointer_unwinder
test_handlers_are_blamed_not_their_victim() {
	busy spin 60000 &
	"${CANARY[@]}" --threshold 2ms -- sh -c 'inject hardirq 20000 2; inject softirq 15000 2' >report
	expect report \
		'.worst[:2] | length == 2 and all(.cause == "hardirq" and .function == "hrtimer_wakeup" and .comm == null)' \
		'.worst[2:4] | length == 2 and all(.cause == "softirq" and .function == "process_timeout" and
			.comm == null and any(.stack[]; endswith("inject_softirq")))'
}

# No one timer takes half of the softirq, but their common function does.
# needs: !realtime
test_many_short_timers_are_blamed_together() {
	"${CANARY[@]}" --threshold 5ms -- inject timers 2000 2 >report
	expect report '.worst | all(.cause == "softirq" and .function == "process_timeout" and .operation == "TIMER softirq")'
}

# needs: preempt_none
test_stretch_depends_on_model() {
	use_preemption_model none
	preemptlat -j -- inject stretch 20000 2 >report
	expect report '.engine == "canary" and .preemption_model == "none"' \
		'.meaning | test("no scheduling point")' \
		"$(injected inject_stretch) | length == 2 and all(.ns > 19e6)"
	echo full >/sys/kernel/debug/sched/preempt
	preemptlat -j -- inject stretch 20000 2 >report
	expect report '.preemption_model == "full"' "$(injected inject_stretch) | any(.ns >= 500000) | not" \
		'.preempt.max_ns < 10e6'
	"${CANARY[@]}" -- inject preempt 5000 2 >report
	expect report "$(injected inject_preempt) | length == 2 and
		all(.end_stack | index(\"bpf_prog_test_run_raw_tp\"))"
}

test_two_culprits_are_ranked() {
	"${CANARY[@]}" --sort total -- sh -c 'inject irq 30000 1; inject preempt 12000 5' >report
	expect report \
		'.sites[0] | .kind == "preempt" and .count == 5 and .rank_by_total == 1 and .rank_by_max == 2' \
		'.sites[1] | .kind == "irq" and .count == 1 and .rank_by_total == 2 and .rank_by_max == 1' \
		'.verdict | length == 3 and (.[1] | test("at least .* run by inject")) and
			(.[2] | test("inject_preempt.* in 5 cases"))'
}

# needs: any
# needs: realtime
test_higher_priority_hog() {
	"${CANARY[@]}" -- chrt -f 99 busy spin 50 >report
	expect report '.worst[0] | .cause == "higher_priority_task" and .comm == "busy" and .ns > 49e6' \
		'.worst[0] | .stack == [] and .function == null' '.sites | any(.max_ns >= 10e6) | not'
}

# The ordinary task runs while real-time tasks are throttled, and must not be blamed.
# needs: fair_server
# needs: !fair_server
# needs: realtime
test_realtime_throttling() {
	local server=/sys/kernel/debug/sched/fair_server/cpu0
	set_until_end /proc/sys/kernel/sched_rt_runtime_us 150000
	set_until_end /proc/sys/kernel/sched_rt_period_us 200000
	[ ! -d $server ] || set_until_end $server/period 400000000
	busy spin 60000 &
	"${CANARY[@]}" --threshold 2ms --victims -- chrt -f 10 busy spin 900 >report
	expect report '.worst[0] | .cause == "rt_throttling" and .ns > 10e6 and .comm == null' \
		'.sites | any(.comm == "busy") | not' '.victims | any(.comm == "busy" and .cause == "rt_throttling" and .max_ns > 10e6)'
}

test_quiet_interval_after_stall() {
	"${CANARY[@]}" 300ms -- sh -c 'inject preempt 20000 1; sleep 0.7' >report
	expect_lines report 'map(select(.preempt.max_ns > 19e6)) | length == 1' \
		'.[-2] | .preempt.count > 250 and .preempt.max_ns < 1e6 and (.worst | any(.ns >= 1e6) | not)' \
		'last.run_sites[0].max_ns > 19e6'
}

test_gates_events_and_folded_stacks() {
	expect_status 4 "${CANARY[@]}" --events --threshold 3ms --stop-above 10ms --fail-above 10ms \
		--period 500us -- sh -c 'inject preempt 6000 2; exec inject preempt 20000 9'
	expect_lines out 'map(.type) == ["event", "event", "event", "report"]' \
		'.[2].ns > 19.5e6 and .[2].ns == last.worst[0].ns' 'last.over_threshold == 3'
	expect_status 0 preemptlat --engine canary --fail-above 1s --format folded -- inject preempt 9000 2
	expect_text out '^preempt;inject;entry_SYSCALL_64.*_inject_preempt;.* [0-9]+$'
	expect_equal "$(awk '/_inject_preempt/ { ns += $NF } END { print (ns > 16e6 && ns < 18.1e6) }' out)" 1
}

# From Linux 6.18, Debian's kallsyms gives the variable softirq_vec the type of code.
# needs: any
# needs: !bpf_cookies
test_kernel_variables_are_found() {
	"${CANARY[@]}" -d 100ms >report
	expect report '.notes == []'
	expect_refusal 2 'no function softirq_vec in the kernel' probesample list softirq_vec
}

# If a timer interrupt comes while enter_timer runs for a soft timer, the kernel skips the nested
# run.
# needs: realtime
test_missed_events_are_counted() {
	"${CANARY[@]}" --period 100us -- sh -c 'calls probed 4000 23 & calls probed 4000 37; wait' >report
	expect report '.lost_by_cause.missed_event > 0' '.preempt.max_ns < 1e6'
}

# needs: realtime
test_victim_whose_timer_thread_is_starved() {
	start_stopped victim sleep 200 1000
	"${CANARY[@]}" -p $stopped -- sh -c "kill -CONT $stopped; sleep 0.02; chrt -f 50 busy spin 30; sleep 0.02" >report
	expect report '.victims[0] | .late_timer_ns > 28e6 and .cause == "higher_priority_task" and .held_by[0].comm == "busy"'
}

test_refused_without_sched_fifo() {
	expect_refusal 3 'SCHED_FIFO is refused.*CAP_SYS_NICE' \
		setpriv --bounding-set -sys_nice "${CANARY[@]}" -d 1
}
