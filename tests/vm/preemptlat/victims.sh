# shellcheck shell=bash
# needs: any
# needs: !task_throttling
# machine: counted
# preemptlat times a victim's waits for a CPU as the victim does itself, and says why it waited.

# shellcheck source=tests/victims.sh
. "$TESTS/victims.sh"

CGROUP=/sys/fs/cgroup/limited

# After the hog, another ordinary task may get a time slice before the victim does.
test_behind_a_realtime_task() {
	start_victim victim sleep 400 1000
	beside_victim 'chrt -f 50 busy spin 200' -p $stopped
	expect_worst_wait '.max_ns > 199e6 and .cause == "higher_priority_task" and .after == "wakeup"' \
		'.held_by[0].comm == "busy" and .held_by[0].ns > 199e6 and (.held_by | map(.ns) | add) > 0.99 * .max_ns' \
		'.operation == null and .stack == null' '.main_holder == "busy"'
	expect report '.victims | length == 1' '.verdict[0] | test("victim .* waited 20.ms .* real-time tasks: busy")'
}

test_under_a_quota() {
	echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
	make_cgroup $CGROUP
	start_victim victim compute 400
	echo $stopped >$CGROUP/cgroup.procs
	echo '40000 100000' >$CGROUP/cpu.max
	beside_victim true -c $CGROUP
	wait
	expect_worst_wait '.max_ns > 50e6 and .cause == "throttled" and .after == "preemption"' \
		'.cgroup == "/limited" and .time.throttled_ns > 0.95 * .max_ns' '.main_holder == null'
	expect report '.victims | length == 1' '.verdict[0] | test("cgroup /limited.* quota")'
}

test_among_hackbench() {
	start_victim victim compute 500
	beside_victim 'hackbench -g 2 -f 10 -l 60 >/dev/null' --victims
	# The tool shares the one CPU, and now and then it is truly among the four that held it longest.
	expect_worst_wait '.max_ns > 5e6 and .cause == "run_queue"' \
		'.held_by | map(.comm) - ["preemptlat"] | length >= 3 and all(. == "hackbench")'
	expect report '.victims | map(select(.comm == "hackbench")) | length > 40' \
		'.waits.count == (.victims | map(.count) | add)' '.victims | map(.max_ns) | . == (sort | reverse)' \
		'.victims | any(.comm == "preempt-canary" or any(.held_by[]?; .comm == "preempt-canary")) | not'
}

test_behind_a_section() {
	start_victim victim sleep 500 1000
	beside_victim 'inject preempt 30000 1' -t $stopped
	expect_worst_wait '.max_ns > 28e6 and .cause == "kernel_code" and .held_by[0].comm == "inject"' \
		'.operation == "bpf" and any(.stack[]; endswith("_inject_preempt")) and (.user_stack | index("run_program"))'
}

# The victim's timer cannot even fire, so the scheduler sees no wait.
test_behind_an_irq_off_section() {
	start_victim victim sleep 500 1000
	beside_victim 'inject irq 30000 1' --comm victim
	expect_worst_wait '.late_timer_ns > 28e6 and .cause == "kernel_code" and .operation == "timerfd_settime"' \
		'.held_by[0].comm == "inject"'
}
