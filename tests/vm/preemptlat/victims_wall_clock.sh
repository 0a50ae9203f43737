# shellcheck shell=bash
# needs: any
# needs: preempt_none
# slow: yes
# machine: smp
# Victims that starve on one CPU, while preemptlat and the test run on the other.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# The victim fires no hook during the run: it is runnable before, and still waiting afterwards.
# Only --stop-above can end the run while it waits.
test_victim_that_is_starved_throughout() {
	taskset -p 1 $BASHPID
	start_stopped taskset 2 chrt -f 10 victim compute 10
	taskset 2 chrt -f 20 busy spin 100000 &
	wait_until grep -qx busy /proc/$!/comm
	kill -CONT $stopped
	expect_status 4 preemptlat -j --engine passive --kind irq -p $stopped --stop-above 900ms --fail-above 900ms
	expect out '.victims[0] | .still_waiting and .is_lower_bound and .count == 0 and .max_ns > 900e6' \
		'.victims[0] | .cause == "higher_priority_task" and .held_by[0].comm == "busy"' \
		'.waits.still_waiting == 1' '.verdict | last | test("1 lasted longer .* victim waited at least .* so far")'
}

# The victim's timer never fires, so no wait begins.
# needs: realtime
test_timer_thread_that_is_starved_throughout() {
	local hog
	taskset -p 1 $BASHPID
	start_stopped taskset 2 chrt -f 80 victim timerfd 1000000 3000
	start_tool report preemptlat -j --engine passive -p $stopped --fail-above 900ms 200ms
	taskset 2 chrt -f 40 busy spin 100000 &
	hog=$!
	wait_until grep -qx busy /proc/$hog/comm
	kill -CONT $stopped
	wait_until grep -qE '"timers_overdue_ns": ?[0-9]{10}' report
	kill -KILL $stopped
	wait $stopped || true
	kill $hog
	expect_status 4 stop_tool TERM
	expect_lines report 'map(select(.waits.timers_overdue_ns > 1e9)) | all(.verdict | last | test("^The timers of CPU 1 have waited"))'
}

test_victim_that_is_moved_while_it_waits() {
	taskset -p 1 $BASHPID
	start_stopped taskset 2 chrt -f 10 victim compute 10
	start_tool report preemptlat -j --engine passive -C 1 -p $stopped
	taskset 2 chrt -f 20 busy spin 100000 &
	wait_until grep -qx busy /proc/$!/comm
	kill -CONT $stopped
	sleep 1
	# The victim then preempts taskset, and is gone before that can read the new mask back.
	taskset -p 1 $stopped || true
	wait "$tool"
	expect report '.victims[0] | .cpu == 1 and .max_ns > 900e6 and .still_waiting == false and .held_by[0].comm == "busy"'
}
