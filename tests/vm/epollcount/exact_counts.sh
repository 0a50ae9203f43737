# shellcheck shell=bash
# needs: graph_fprobes
# needs: trampolines preempt_none !graph_fprobes
# slow: yes
# machine: smp
# epollcount's call counts are exact, and what does not fit in its maps is counted as lost.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

BACKENDS=$(exact_backends)

test_count_only() {
	local backend
	for backend in $BACKENDS; do
		epollcount --count-only --backend "$backend" -j 10ms -- sh -c 'waits threads 4 5000; waits mix' >report
		expect_lines report 'map(.calls) | add == 20019' 'map(.lost) | add == 0' 'all(.findings == null)' \
			'[.[].processes[]] | all([.errors, .events, .timeouts, .empty_polls, .wait_ns] | unique == [null])'
	done
}

test_all_cpus_over_short_intervals() {
	local backend
	for backend in $BACKENDS; do
		epollcount --by thread --backend "$backend" -j 10ms -- waits threads 4 10000 >report
		expect_lines report 'length > 3' 'map(.calls) | add == 40000' 'map(.lost) | add == 0' \
			'[.[].threads[]] | group_by(.tid) | map([(map(.calls) | add), (map(.errors.EBADF // 0) | add)]) == [range(4) | [10000, 10000]]'
	done
}

test_two_copies() {
	local backend
	for backend in $BACKENDS; do
		epollcount --backend "$backend" -j -o outer -- \
			epollcount --backend "$backend" -j -o inner -- waits threads 2 5000
		expect inner '.calls == 10000 and .lost == 0'
		expect outer '.calls == 10000 and .lost == 0'
	done
}

test_reused_pids_in_a_nested_namespace() {
	local backend
	for backend in $BACKENDS; do
		# shellcheck disable=SC2016
		unshare -p -f -m --mount-proc epollcount --backend "$backend" -j -- sh -c '
			for n in 1 2 3; do echo 499 >/proc/sys/kernel/ns_last_pid; waits fail $n; done
			unshare -p -f waits fail 40' >report
		expect report '.lost == 0' '.processes | map([.pid > 500, .calls]) == [[true, 40], [false, 3], [false, 2], [false, 1]]' \
			'.processes[1:] | all(.pid == 500)'
	done
}

# needs: any
test_what_does_not_fit_is_counted() {
	epollcount --by epoll -j -- waits many-loops 4200 >report
	expect report '.calls == 4200' '.processes[0].errors == {EBADF: 4200}' '.epolls | length == 4096' \
		'.lost == 104 and .lost_by_cause.no_room_for_detail == 104'
}

test_by_cgroup() {
	make_cgroup /sys/fs/cgroup/app
	make_cgroup /sys/fs/cgroup/app/worker
	start_tool report epollcount -j --by cgroup -c /app
	in_cgroup /sys/fs/cgroup/app/worker waits children 2 10
	in_cgroup /sys/fs/cgroup/app waits fail 3
	waits fail 100
	stop_tool INT
	expect report '.cgroups | map([.cgroup, .calls]) == [["/app/worker", 20], ["/app", 3]]'
}

test_cgroup_of_a_wait_that_began_earlier() {
	make_cgroup /sys/fs/cgroup/app
	loops stall-when-told 1 &
	echo $! >/sys/fs/cgroup/app/cgroup.procs
	wait_until is_in_call 232 $!
	epollcount -j --by cgroup -p $! -d 300ms >report
	expect report '.cgroups | map([.cgroup, .calls, .wait_ns > 0]) == [["/app", 0, true]]'
}

test_cgroup_v1() {
	local name
	mkdir v1
	mount -t cgroup -o none,name=services none v1
	afterwards umount "$PWD/v1"
	make_cgroup "$PWD/v1/old"
	make_cgroup "$PWD/v1/old/worker"
	for name in "$PWD/v1/old" /old; do
		start_tool report epollcount -j --by cgroup -c "$name"
		in_cgroup v1/old/worker waits fail 20
		in_cgroup v1/old waits fail 3
		waits fail 100
		stop_tool INT
		expect report '.cgroups | map([.cgroup, .calls]) == [["/old/worker", 20], ["/old", 3]]'
	done
	start_tool report probesample record -j -c /old do_epoll_wait
	in_cgroup v1/old/worker waits fail 20
	waits fail 100
	stop_tool INT
	expect report '.hits == 20'
}
