# shellcheck shell=bash
# needs: preempt_none
# slow: yes
# machine: counted
# Waits that are hard to explain or to count, and the outputs that victims reach.

# shellcheck source=tests/victims.sh
. "$TESTS/victims.sh"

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
