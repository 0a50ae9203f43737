# shellcheck shell=bash
# slow: yes
# machine: counted
# epollcount's measured times, and each time-based finding just above and below its threshold.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/diagnose.sh
. "$TESTS/diagnose.sh"

test_stall_on_and_off_cpu() {
	diagnose blocked loops stall 300 1
	expect_finding '.on_cpu and (.ongoing | not) and .count == 1 and .tid == .pid' \
		'.ns > 300e6 and .ns < 320e6' '.stack | join(" ") | test("compute_checksum stall main .*_start$")'
	diagnose blocked loops stall 300 0
	expect_finding '.on_cpu == false' '.ns > 300e6 and .ns < 320e6' \
		'.stack | join(" ") | test("usleep query_database stall main .*_start$")'
}

test_stall_threshold() {
	diagnose nothing loops stall 85 0
	diagnose blocked loops stall 105 0
	expect_finding '.stack | index("query_database") != null'
	OPTIONS=(--blocked 400ms)
	diagnose nothing loops stall 300 0
	OPTIONS=()
	diagnose nothing loops leave 1500
}

# Once with blocking waits after the poll(), and once with only the polls of a library's loop.
test_stall_after_a_poll() {
	local timeout
	for timeout in 50 0; do
		diagnose blocked loops poll-then-stall 400 $timeout
		expect_finding '.count == 1 and .ns > 400e6 and .ns < 420e6' '.stack | index("query_database") != null'
	done
}

test_stall_between_polls() {
	diagnose blocked loops stall-between-polls 2000
	expect_finding '.count == 1 and .ns > 2000e6 and .ns < 2005e6' \
		'.stack | index("query_database") != null'
}

test_busy_loop_that_is_driven_by_poll() {
	diagnose nothing loops driven-by-poll 3000
}

test_stall_after_a_wait_that_began_earlier() {
	local backend all server
	all=$(backends)
	for backend in $all; do
		loops stall-when-told 400 &
		server=$!
		wait_until is_in_call 232 $server
		start_tool report epollcount -j --backend "$backend" -p $server
		sleep 0.5
		kill -USR1 $server
		sleep 1
		stop_tool INT
		expect report '.findings | map(.kind) == ["blocked"]' '.lost == 0' '.calls == 1' \
			'.processes[0].busy_ns | . > 360e6 and . < 410e6' \
			'(.processes[0] | .wait_ns + .busy_ns) / .duration_ns | . > 0.97 and . < 1.03'
		expect_finding '.stack | index("query_database") != null'
		kill $server
	done
}

test_loop_that_was_stuck_before_the_run() {
	loops stall-when-told 60000 &
	wait_until is_in_call 232 $!
	kill -USR1 $!
	wait_until is_in_call 230 $!
	epollcount -j -p $! -d 500ms >report
	expect report '.calls == 0' '.findings | length == 1'
	expect_finding '.kind == "blocked" and .ongoing and .on_cpu == false and .ns > 490e6' \
		'.stack | index("query_database") != null'
}

test_open_stretches_are_credited_to_their_interval() {
	local by
	for by in thread epoll cgroup; do
		epollcount -j --by $by 50ms -- loops stall 200 0 >report
		expect_lines report \
			".[1:-2] | all((.${by}s[0] | .wait_ns + .busy_ns) / .duration_ns | . > 0.9 and . < 1.1)" \
			'map(.processes[0].wait_ns // 0) | add | . > 300e6 and . < 303e6' \
			"map(.${by}s[0].busy_ns // 0) | add | . > 200e6 and . < 204e6"
	done
}

test_timeouts_and_histograms() {
	epollcount -j -- loops polls 200 3 >report
	expect report '.processes[0] | .timeouts == 10 and .empty_polls == 30 and .timeout.zero == 30' \
		'.processes[0].timeout | .sum_ns == 200e6 and .buckets == [{gt_ns: 16777216, le_ns: 33554432, count: 10}]' \
		'.processes[0].overshoot | .count == 10 and .sum_ns > 10 * 20e3 and .sum_ns < 10 * 500e3' \
		'.processes[0] | .wait.count == 40 and .wait.sum_ns == .wait_ns and .busy.count == 40'
	epollcount --histograms -- loops polls 200 3 >text
	expect_text text '^overshoot of timeouts +count: 10' '16.8ms -> 33.6ms : 10 '
}

test_idle_wakeups() {
	diagnose idle_wakeups loops tick 800 14
	expect_finding '.timeout_ns == 14e6 and .rate > 65 and .rate < 76'
	diagnose nothing loops tick 800 16
}

test_eintr_storm() {
	diagnose eintr_storm loops signals 800 16
	expect_finding '.rate > 58 and .rate < 67'
	diagnose nothing loops signals 800 25
}

# There are 50 runs of polls a second, and each run's first 8 polls do not count. So the threshold
# of 1,000 a second lies at 28 polls a run.
test_busy_poll() {
	diagnose busy_poll loops polls 800 32
	diagnose nothing loops polls 800 24
}

test_herd() {
	diagnose herd workers processes 1600 0
	expect_finding '.waiters == 4' '.wakeups_per_event > 3.7 and .wakeups_per_event <= 4.1'
	diagnose herd workers processes 1600 1000
	diagnose herd workers threads 1600 0
	diagnose nothing workers threads 1600 1
}

# Three waits that began before the event capture stay open through it, or time out during it.
test_herd_of_workers_that_never_get_an_event() {
	local timeout
	for timeout in -1 250 330; do
		diagnose herd workers losers 1600 $timeout
		expect_finding '.wakeups_per_event > 3.7 and .wakeups_per_event <= 4.1'
	done
}

# A preexisting wait times out in the first event capture, and the next wait in the second.
test_herd_with_waits_that_span_looks() {
	local timeout server
	for timeout in 700 925 1150; do
		workers losers 3500 $timeout >/dev/null &
		server=$!
		sleep 0.1
		epollcount -j -o report --comm workers -d 2.5s
		expect report '.findings | map(.kind) == ["herd"]'
		expect_finding '.wakeups_per_event > 3.7 and .wakeups_per_event <= 4.1'
		wait $server
	done
}

test_advisory_findings_fail_a_run_only_by_name() {
	expect_status 0 epollcount -j --fail-on-finding -o report -- workers processes 1600 0
	expect report '.findings | map([.kind, .advisory]) == [["herd", true]]'
	expect_status 4 epollcount --fail-on herd -- workers processes 1600 0
}

test_imbalance() {
	diagnose imbalance workers exclusive 1600 0
	expect_finding '.shares | map(.share) == [1, 0, 0, 0]'
	diagnose nothing workers exclusive 1600 1
	diagnose nothing workers bursts 2500 0
}
