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

# The kernel has no delay of its own here, so only the victim's wait can show.
# needs: any
test_nothing_looks_clean_while_a_victim_waits() {
	start_victim victim sleep 250 1000
	preemptlat --threshold 20ms -p $stopped --html page.html -- \
		sh -c "kill -CONT $stopped; sleep 0.05; chrt -f 50 busy spin 82; sleep 0.05" >out
	tr '\n' ' ' <out >joined
	expect_text joined 'over threshold: 1 wait, 0 kernel [a-z]+ +longest wait: [89][0-9.]+ms' \
		"1 lasted longer than 20.0ms: victim waited [89][0-9.]+ms\. *$"
	# A cell is a column, a row and a count. Row 27 is from 67 ms to 134 ms.
	expect_text page.html '"kind": ?"wait", ?"cells": ?\[([0-9]+, ?[0-9]+, ?[0-9]+, ?)*[0-9]+, ?27, ?1[],]'
}

# Either thread can be the first to run once the two have swapped ids.
# needs: any
# needs: !bpf_cookies
test_exec_from_a_second_thread() {
	local outranks pid second
	for outranks in 0 1; do
		start_tool report preemptlat -j --engine passive --victims
		victim exec $outranks >second &
		pid=$!
		wait $pid
		second=$(cat second)
		# A new process with the id that the second thread gave up.
		echo $((second - 1)) >/proc/sys/kernel/ns_last_pid
		victim nap 70
		stop_tool TERM
		expect report '.lost == 0' \
			"[.victims[] | select(.pid == $pid and .tid == $second)] | length == 1 and all(.count >= 30 and .count < 50)" \
			"[.victims[] | select(.tid == $pid) | .count] | sort | length == 2 and .[0] >= 10 and .[0] < 30 and .[1] >= 50 and .[1] < 70" \
			"[.victims[] | select(.pid == $second)] | length == 1 and all(.tid == $second and .count >= 70)"
	done
}
