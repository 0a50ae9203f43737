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
	expect out '.victims[0] | .still_waiting and .count == 0 and .max_ns > 900e6' \
		'.victims[0] | .cause == "higher_priority_task" and .held_by[0].comm == "busy"'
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
