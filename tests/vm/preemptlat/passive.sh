# shellcheck shell=bash
# needs: any
# needs: preempt_none
# machine: counted
# preemptlat's passive engine disturbs nothing, and finds what delays a real task or the tick.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

PASSIVE=(preemptlat --engine passive -j)

test_sections_with_a_realtime_waiter() {
	start_stopped victim realtime 9000 1000
	"${PASSIVE[@]}" --threshold 2ms -- sh -c "kill -CONT $stopped; inject preempt 10000 10" >report
	expect report '.engine == "passive" and .period_ns == null and .lost == 0' \
		'.worst | length == 10 and all(.kind == "preempt" and .ns > 8.9e6 and .ns < 10.05e6)' \
		'.worst | all(.comm == "inject" and (.function | endswith("_inject_preempt")) and (.user_stack | index("run_program")))'
}

# The CPU is never idle, and the waiter is never woken: its turn comes when a time slice ends.
test_sections_beside_a_busy_task() {
	busy spin 60000 &
	"${PASSIVE[@]}" --threshold 1ms -- sh -c 'inject preempt 10000 10; inject irq 5000 10' >report
	expect report '.worst | map(select(.operation == "bpf" and .kind == "preempt")) | length == 10' \
		'.worst | map(select(.operation == "timerfd_settime" and .kind == "irq")) | length == 10 and all(.ns < 5.05e6)' \
		'.worst | any(.comm == "busy") | not' \
		'.cpus[0].irq_observed_ns > 0.95 * .duration_ns and .cpus[0].preempt_observed_ns > 0.3 * .duration_ns'
}

# The scheduler often asks for a switch and then picks the heavier task again. Under lazy
# preemption those requests are lazy ones, which the engine does not time.
# needs: preempt_full
# needs: preempt_full preempt_none
test_task_that_is_picked_again_is_no_section() {
	use_preemption_model full
	start_tool report "${PASSIVE[@]}"
	busy spin 300 &
	renice -n -10 -p $!
	busy spin 300
	stop_tool TERM
	expect report '.preempt.count > 10' '.worst | any(.comm == "busy" or .cause != "kernel_code") | not'
}

# A timer of the tool's would wake it, so its task switches stand for both.
activity() {
	awk '/ctxt_switches/ { sum += $2 } END { print sum }' "/proc/$tool/status"
}

test_idle_machine_is_left_alone() {
	local before
	sleep 2
	start_tool report "${PASSIVE[@]}" --threshold 1ms
	sleep 0.5
	before=$(activity)
	sleep 5
	expect_equal "$(activity)" "$before"
	expect_equal "$(ls "/proc/$tool/task")" "$tool"
	stop_tool TERM
	expect report '.over_threshold == 0 and .worst == []' '.cpus[0].idle_ns > 0.9 * .duration_ns' \
		'.cpus[0].irq_observed_ns < 0.1 * .duration_ns' '.verdict | any(test("could be seen in [0-9]%"))'
}
