# shellcheck shell=bash
# needs: sanitizers
# slow: yes
# machine: counted
# Every stall in each output; `slow` and `delayed` on both sides of their thresholds; and no waits.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/diagnose.sh
. "$TESTS/diagnose.sh"

test_groups_events_and_metrics() {
	local began=$EPOCHSECONDS
	epollcount -j --events --prom-file metrics -o lines -- stalls two-ways 120 >/dev/null
	expect_lines lines 'map(.type) == [(range(6) | "event"), "report"]' \
		'.[:6] | map(.cause) == ["on_cpu", "on_cpu", "sleeping", "on_cpu", "on_cpu", "on_cpu"]' \
		".[:6] | all(.wall_time | sub(\"[.][0-9]{3}Z\"; \"Z\") | fromdate | . >= $began and . <= $EPOCHSECONDS)" \
		'.[6].stalls | map([.cause, .count]) == [["on_cpu", 5], ["sleeping", 1]]' \
		'.[6].stalls[0].total_ns == (map(select(.cause == "on_cpu").ns) | add)' \
		'.[6].stalls | (.[0].stack | index("compute") != null) and (.[1].stack | index("nap") != null)' \
		'.[6].findings | map([.kind, .count]) == [["blocked", 6]]' \
		'.[6].processes[0].busy_max_ns == .[2].ns'
	expect_text metrics '^epollcount_stalls_total\{comm="stalls"\} 6$' \
		'^epollcount_stall_seconds_total\{comm="stalls",cause="sleeping"\} 0.24' \
		'^epollcount_stall_seconds_total\{comm="stalls",cause="throttled"\} 0'
}

test_text_and_folded_stacks() {
	epollcount --events -o text -- stalls two-ways 120 >/dev/null
	expect_text text '^[0-9T:.-]+Z +24[0-9]ms .*cause: sleeping +reason: timer +where: .*nap' \
		' 5 +[0-9]+ms +[0-9]+ms +on_cpu +- +.*compute' 'WAITING +BUSY +P99 +MAX'
	epollcount --format folded -o folded -- stalls two-ways 120 >/dev/null
	awk '/^stalls;\[on_cpu\];_start;.*;compute/ { ns += $NF } END { exit !(ns > 590e6 && ns < 640e6) }' folded || fail "$(cat folded)"
	expect_text folded '^stalls;\[sleeping\];_start;.*;nap;.*nanosleep.* 24[0-9]{7}$'
}

test_stall_that_spans_reports_is_counted_once() {
	epollcount -j --prom-file metrics -o lines 300ms -- stalls timer 1000 1 >/dev/null
	expect_lines lines 'map(.stalls[].total_ns) | add | . > 1000e6 and . < 1010e6' \
		'map(.findings[].ongoing) == [true, true, true, false]' 'map(.findings[]) | all(.stack | index("nap") != null)'
	expect_text metrics '^epollcount_stalls_total\{comm="stalls"\} 1$'
}

test_fail_on() {
	expect_status 4 epollcount --fail-on spin,blocked -- stalls timer 150
	expect_status 0 epollcount --fail-on spin,slow -- stalls timer 150
}

test_whether_work_waited() {
	epollcount -j -o report -- sh -c 'stalls timer 150 1; stalls timer 150 0; stalls epoll 150 0' >/dev/null
	expect report '.findings | map(.work_waited) == [true, false]' \
		'.findings | map(.message | test("and any timer, waited all that time; no fd became ready")) == [false, true]' \
		'.stalls | map(.wait_reason) | sort == ["epoll", "timer", "timer"]' \
		'.processes | all(.busy_max_ns > 150e6)'
	epollcount -j -o report -- sh -c 'stalls signalfd 150 1; stalls signalfd 150 0'
	expect report '.findings | map(.work_waited) == [true, false]'
	diagnose blocked stalls batches 150 1
	expect_finding '.work_waited == null'
}

test_client_whose_request_began_the_stall_has_waited() {
	diagnose blocked stalls answer 150
	expect_finding '.began_with_event and .work_waited == null' '.message | test("The event that it was handling waited")'
}

test_advice_for_a_sleep_fits_its_stack() {
	epollcount -j -o report -- sh -c 'stalls timer 150 1; stalls retry 150 1; stalls sqlite 150 1' >/dev/null
	expect report '.findings | map([.wait_reason, .activity]) == [["timer", null], ["timer", null], ["timer", "sqlite_lock"]]' \
		'.findings | map(.message | test("own timers")) == [true, false, false]' \
		'.findings[1].message | test("as code that retries does")' '.findings[2].message | test("lock on the database")'
}

# needs: sanitizers
# needs: !bpf_cookies
test_exit_is_no_stall() {
	OPTIONS=(--blocked 1ms)
	diagnose nothing stalls exit 0 300
	expect report '.processes[0].busy_max_ns > 12e6'
	diagnose blocked stalls exit 30 300
	expect_finding '.ns > 30e6 and .ns < 42e6' '.stack | index("nap") != null'
}

# No guest has steal time, so a file stands in for /proc/stat.
test_stolen_time_is_marked() {
	printf 'cpu 0\ncpu0 1 2 3 4 5 6 7 100 0 0\n' >stat
	mount --bind stat /proc/stat
	afterwards 'umount /proc/stat'
	epollcount -j -o report -- sh -c 'stalls on_cpu 110 1
		printf "cpu 0\ncpu0 1 2 3 4 5 6 7 108 0 0\n" 1<>stat; stalls on_cpu 110 1' >/dev/null
	expect report '.findings | map([.max_steal_ns, (.message | test("stolen by the hypervisor"))]) == [[0, false], [80e6, true]]'
}

# needs: sanitizers
# needs: !bpf_cookies
test_process_that_serves_one_client() {
	local shape
	for shape in 'connections 0 1' 'connections 1 1'; do
		# shellcheck disable=SC2086
		diagnose nothing one_client $shape
		expect report '.stalls | map([.count, .one_client]) == [[1, true]]'
	done
	for shape in 'connections 2 1' 'connections 1 8' listener; do
		# shellcheck disable=SC2086
		epollcount -j -o report -- one_client $shape
		expect report '.findings | map(.kind) == ["blocked", "slow"]'
	done
}

test_slow() {
	diagnose slow stalls often 40 700
	expect_finding '.count == 12 and .cause == "sleeping" and .wait_reason == "timer"' \
		'.share | . > 0.055 and . < 0.062' '.max_ns | . > 40e6 and . < 42e6' '.stack | index("nap") != null'
	diagnose nothing stalls often 40 900
	diagnose slow stalls repeatedly 11 10
	diagnose nothing stalls repeatedly 11 9
	diagnose slow stalls batches 20 10
	diagnose nothing stalls repeatedly 9 30
	diagnose nothing stalls repeatedly 40 -30
}

# beside_hog MS COUNT: a real-time task takes the CPU for that long, so many times.
beside_hog() {
	echo "loops tick $((300 + ($1 + 70) * $2)) 16 & for i in \$(seq $2); do sleep 0.05; chrt -f 50 busy spin $1; done; wait"
}

test_delayed() {
	diagnose delayed sh -c "$(beside_hog 130 1)"
	expect_finding '.count == 1 and .cause == "run_queue" and .held_by[0].comm == "busy" and (.ongoing | not)' \
		'.time.run_queue_ns == .total_ns and .total_ns > 110e6 and .total_ns < 140e6'
	diagnose nothing sh -c "$(beside_hog 85 1)"
	diagnose delayed sh -c "$(beside_hog 30 10)"
	expect_finding '.count == 10'
	diagnose nothing sh -c "$(beside_hog 30 9)"
}

test_no_waits() {
	local parent
	epollcount -j -o report -- loops only-poll 300
	expect report '.calls == 0' '.notes | map(.kind) == ["no_waits"]' '.notes[0].message | test("waits in poll")'
	sh -c 'loops tick 60000 50; true' &
	parent=$!
	sleep 0.1
	epollcount -p $parent -d 300ms >text
	expect_text text 'a child \(pid [0-9]+\) has an event loop: add --children'
	epollcount -j -p $parent --children -d 300ms >report
	expect report '.processes | map(.comm) == ["loops"]' '.notes == []'
}

test_no_waits_is_withdrawn_once_there_are_some() {
	epollcount -j -o lines 200ms -- sh -c 'sleep 0.3; loops tick 300 50'
	expect_lines lines 'first.notes | map(.kind) == ["no_waits"]' 'map(select(.calls > 0)) | all(.notes == [])'
}

test_children_that_are_born_later() {
	mkfifo go
	sh -c 'read -r _ <go; sh -c "waits fail 100; true"; sleep 60' &
	start_tool report epollcount -j -p $! --children
	local counter=$tool
	start_tool samples probesample record -j do_epoll_wait -p "$(jobs -p | sed -n 1p)" --children
	waits fail 7
	echo >go
	sleep 0.5
	stop_tool INT
	tool=$counter stop_tool INT
	expect report '.calls == 100'
	expect samples '.hits == 100'
}

test_more_groups_than_fit() {
	epollcount -j --blocked 1ms -o report -- loops many-stalls 2 1100
	expect report '.stalls | length == 1000' '.lost_by_cause.no_room_for_stall == 100'
}
