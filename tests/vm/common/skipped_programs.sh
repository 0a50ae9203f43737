# shellcheck shell=bash
# needs: preemptible_tracepoints
# slow: yes
# machine: counted
# Counts are exact, or the misses reported, when the kernel skips a BPF program. It does so while
# another task of the CPU is preempted inside that program.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# Frequent reports of short-lived rows keep the tool busy, so that the workload preempts it.
test_exact_beside_our_own_work() {
	has realtime || use_preemption_model full
	start_tool report epollcount -j --by epoll 10ms
	sh -c 'while true; do waits many-loops 100; done' &
	chrt -f 50 waits nothing 1000 0
	stop_tool INT
	expect_lines report '[.[].processes[].empty_polls] | add == 1000' 'map(.lost_by_cause.missed_entry) | add == 0'
}

# The backends that can miss calls on this kernel.
inexact_backends() {
	echo fentry
	! has preemptible_tracepoints || echo tracepoint
}

# needs: preemptible_tracepoints
# needs: kprobe_links !graph_fprobes
# needs: realtime
test_misses_are_counted_and_nothing_is_invented() {
	local backend
	has realtime || use_preemption_model full
	for backend in $(inexact_backends); do
		start_tool report epollcount -j --comm waits --backend "$backend" --blocked 2ms
		beside_busy_task waits nothing 150 4
		note "$backend on $GUEST: $(gojq -c '[.calls, (.lost_by_cause | .missed_entry, .missed_exit)]' report) of 150"
		expect report '.calls < 150' '.calls + .lost_by_cause.missed_entry >= 150' \
			'.processes[0].timeouts + .lost_by_cause.missed_exit >= .calls' \
			'.processes[0] | .events == 0 and .ready == 0 and .errors == {} and .timeouts <= .calls' \
			'.processes[0].busy_ns < 150 * 100e3' '.findings | any(.kind == "blocked") | not'
	done
}

test_kprobes_beside_our_own_reports() {
	has realtime || use_preemption_model full
	start_tool report probesample record -j do_epoll_wait --count-by epfd --interval 10ms
	waits many-loops 200
	chrt -f 50 waits nothing 3000 0
	stop_tool INT
	expect_lines report 'map(.hits) | add == 3200' 'map(.lost) | add == 0'
}

# Each child is forked while another task may be preempted in the middle of its own fork.
test_descendants_are_all_watched() {
	has realtime || use_preemption_model full
	waits children 1000000 0 &
	epollcount -j -- chrt -f 50 waits paced-children 200 >report
	expect report '.calls == 200' '.processes | length == 200'
}

test_skipped_renames_are_counted() {
	local backend
	has realtime || use_preemption_model full
	for backend in fprobe tracepoint; do
		start_tool "$backend" epollcount -j --backend $backend
		waits renames 0 0 &
		chrt -f 50 waits renames 500 100
		kill $!
		stop_tool INT
	done
	expect fprobe '.lost == 0' '.processes | map(.comm) | sort == ["renamed", "renaming"]'
	expect tracepoint '.lost_by_cause.missed_task_event > 0'
}
