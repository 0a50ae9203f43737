# shellcheck shell=bash
# kernels: 6.1 6.12 newest
# slow: 6.1
# machine: counted
# preemptlat times a victim's waits for a CPU as the victim does itself, and says why it waited.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

CGROUP=/sys/fs/cgroup/limited

# start_victim COMMAND...: its pid is in `stopped`, and what it prints goes to `timed`.
start_victim() {
	start_stopped "$@" >timed
}

# beside_victim SCRIPT OPTION...: lets the victim run beside the script, and waits for both.
beside_victim() {
	preemptlat -j "${@:2}" -- sh -c "kill -CONT $stopped; sleep 0.05; $1; until [ -s timed ]; do sleep 0.05; done" >report
}

# expect_worst_wait CONDITION...
expect_worst_wait() {
	local victim=".victims[] | select(.tid == $stopped)" own
	own=$(cat timed)
	note "worst wait, $(uname -r): ours $(gojq "$victim.max_ns" report) ns, its own $own"
	expect report "$victim | (.max_ns - $own | fabs) <= ([$own / 100, 50000] | max)" \
		"$victim | .pid == $stopped and .comm == \"victim\" and (.buckets | map(.count) | add) == .count" \
		'.lost == 0' "${@/#/$victim | }"
}

test_behind_a_realtime_task() {
	start_victim victim sleep 400 1000
	beside_victim 'chrt -f 50 busy spin 200' -p $stopped
	expect_worst_wait '.max_ns > 199e6 and .cause == "higher_priority_task" and .after == "wakeup"' \
		'.held_by[0].comm == "busy" and .held_by[0].ns > 0.99 * .max_ns' '.operation == null and .stack == null'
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
		'.cgroup == "/limited" and .time.throttled_ns > 0.95 * .max_ns'
	expect report '.victims | length == 1' '.verdict[0] | test("cgroup /limited.* quota")'
}

test_among_hackbench() {
	start_victim victim compute 500
	beside_victim 'hackbench -g 2 -f 10 -l 60 >/dev/null' --victims
	expect_worst_wait '.max_ns > 5e6 and .cause == "run_queue"' '.held_by | all(.comm == "hackbench")'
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

# The canary sleeps through it, and the victim's own wait has to find the section.
test_behind_a_section_that_the_canary_misses() {
	start_victim victim realtime 500 200
	beside_victim 'inject preempt 3000 1' -p $stopped --period 1s --btf /sys/kernel/btf/vmlinux
	expect_worst_wait '.max_ns > 2.7e6 and .cause == "kernel_code" and .operation == "bpf"' \
		'.user_stack | any(. == "run_program")'
}

# The canary wakes late in most of these sections, too late for an event of its own.
test_short_sections_are_explained() {
	start_victim victim realtime 500 130
	beside_victim 'inject preempt 700 20' -p $stopped --events --threshold 500us
	expect_lines report 'map(select(.kind == "wait" and .ns < 750000 and .held_by[0].comm == "inject")) | length >= 20 and
		all(.cause == "kernel_code" and .operation != null)'
}

# Far more task switches follow the hog than a CPU remembers.
test_long_run_before_many_short_ones() {
	start_victim victim sleep 300 1000
	beside_victim "chrt -f 50 sh -c 'busy spin 100; exec switches yield 100' >/dev/null" -p $stopped
	expect report '.victims[0] | .cause == "higher_priority_task" and (.held_by[0] | .comm == "busy" and .ns > 99e6)'
}

# The hog starves the tool too, so the wait is still open at one report, and ends just after it.
test_wait_across_intervals_counts_once() {
	start_victim victim sleep 400 1000
	beside_victim 'chrt -f 50 busy spin 200' -p $stopped 50ms
	expect_lines report '[.[].victims[] | select(.total_ns > 199e6)] | length == 1 and all(.still_waiting == false)' \
		'[.[].victims[] | select(.still_waiting != true)] | all(.max_ns <= .total_ns)'
}

test_events_metrics_and_text() {
	start_victim victim sleep 300 1000
	expect_status 4 preemptlat -T --events --comm victim --threshold 20ms --fail-above 40ms --prom-file metrics -- \
		sh -c "kill -CONT $stopped; for _ in 1 2; do sleep 0.05; chrt -f 50 busy spin 50; done"
	expect_equal "$(grep -cE '^20[0-9-]+T[0-9:.]+Z  5[0-9.]+ms  wait .*comm: victim .*higher_priority_task  held by: busy' out)" 2
	expect_text metrics '^preemptlat_victim_wait_seconds_count\{comm="victim"\} [0-9]{2}' \
		'^preemptlat_victim_longest_wait_seconds\{cause="higher_priority_task"\} 0\.05'
}

test_all_clear_says_what_it_leaves_out() {
	preemptlat -j --kind irq --threshold 10ms -d 50ms >report
	expect report '.victims == null and .waits == null' '.verdict | last | test("does not cover .* --victims")' \
		'.verdict | any(. == "Time with preemption off was not measured.")'
}

test_victim_in_a_v1_cgroup_and_a_pid_namespace() {
	mkdir v1
	mount -t cgroup -o none,name=victims none v1
	afterwards "umount $PWD/v1"
	make_cgroup "$PWD/v1/job"
	unshare -pf --mount-proc preemptlat -j -c "$PWD/v1/job" -- sh -c 'victim sleep 200 1000 >/dev/null & sleep 0.05
		echo $! >v1/job/cgroup.procs; kill -CONT $!; sleep 0.05; chrt -f 50 busy spin 30; wait' >report
	expect report '.victims | length == 1 and all(.comm == "victim" and .pid < 9 and .max_ns > 29e6)' \
		'.victims[0].held_by[0] | .comm == "busy" and .pid < 19'
}
