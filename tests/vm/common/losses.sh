# shellcheck shell=bash
# slow: yes
# machine: counted
# Each cause of loss that takes a flood to bring about is counted exactly.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# while_stopped COMMAND...: the tool frees and reads nothing meanwhile.
while_stopped() {
	kill -STOP "$tool"
	"$@"
	kill -CONT "$tool"
	stop_tool INT
}

test_no_room_for_process() {
	start_tool report epollcount -j --count-only --by epoll
	while_stopped sh -c 'waits many-loops 4096; waits children 4200 1'
	expect report '.calls == 4096 + 4200' '.lost_by_cause.no_room_for_process > 100' \
		'(.processes | map(.calls) | add) + .lost_by_cause.no_room_for_process == .calls'
}

test_no_room_for_result() {
	without_preemption epollcount -j --backend tracepoint -- waits every-errno 17 1000 >report
	expect report '.calls == 17000' '.lost_by_cause.no_room_for_result == 17000 - 16384' \
		'.processes[0].errors | add == 16384'
}

test_no_room_for_finding() {
	epollcount -j --blocked 1ms -- loops many-stalls 2 1050 >report
	expect report '.findings | length == 1000' '.lost_by_cause.no_room_for_finding == 50'
}

test_unreadable_timeout() {
	epollcount -j -- waits lost-timespec >report
	expect report '.calls == 1' '.lost == 1 and .lost_by_cause.unreadable_timeout == 1'
}

test_inconclusive_look() {
	start_tool report epollcount -j
	prlimit --pid "$tool" --nofile=3
	loops writable 700 >/dev/null
	stop_tool INT
	expect report '.findings == []' '.lost_by_cause.inconclusive_look > 0' '.notes | any(.kind == "inconclusive_look")'
}

test_earlier_waits_need_no_descriptors() {
	local _
	for _ in $(seq 150); do
		waits block 0 &
	done
	wait_until is_in_call 232 $!
	prlimit --nofile=80 epollcount -j -d 300ms >report
	expect report '.lost == 0' '.processes | length == 150 and all(.wait_ns > 290e6)'
}

test_too_few_descriptors_are_refused() {
	local limit status
	for limit in $(seq 20 6 80); do
		status=0
		prlimit --nofile="$limit" epollcount -j -- loops stall 150 0 >report 2>err || status=$?
		[ $status -ne 0 ] || break
		expect_equal $status 3
	done
	expect report '.findings[0].stack | index("query_database") != null'
}

test_symbol_record() {
	start_tool report preemptlat -j --period 100ms --no-user-stacks
	while_stopped programs alternate 600 0
	expect report '.lost_by_cause.symbol_record > 100'
}

test_no_room_for_key() {
	probesample record -j -x calls probed --count-by arg0 -- calls probed 10300 >report
	expect report '.counts | length == 10240' '.lost == 60 and .lost_by_cause.no_room_for_key == 60'
}

# bpftool fills the thread_matches map, which is cheaper than starting 32,768 threads.
test_no_room_for_thread() {
	local id
	start_tool report probesample record -j -x calls probed --every 2 --counting per-thread
	id=$(bpftool -j map list | gojq '.[] | select(.name == "thread_matches").id')
	awk -v id="$id" 'BEGIN { for (i = 0; i < 32768; i++)
		print "map update id", id, "key", i % 256, int(i / 256), "0 0 0 0 0 0 value 0 0 0 0 0 0 0 0" }' >filling
	bpftool batch file filling
	calls probed 7
	stop_tool INT
	expect report '.hits == 7 and .samples == 0' '.lost_by_cause.no_room_for_thread == 7'
}

# The kernel skips kprobe programs during a bpf() map command: see bpf_disable_instrumentation().
# needs: counted_skips
# needs: !counted_skips
test_missed_hit() {
	start_tool report probesample record -j htab_map_update_elem --comm bpftool
	bpftool map create /sys/fs/bpf/some type hash key 1 value 1 entries 1 name some
	afterwards rm /sys/fs/bpf/some
	bpftool map update pinned /sys/fs/bpf/some key 0 value 0
	stop_tool INT
	if has counted_skips; then
		expect report '.hits == 0' '.lost_by_cause.missed_hit == 1' '.notes | all(.kind != "uncounted_skips")'
	else
		expect report '.hits == 0' '.notes | any(.kind == "uncounted_skips")'
	fi
}

test_unreturned_calls_in_every_output() {
	start_tool report probesample record -j do_epoll_wait --return
	waits block 0 &
	wait_until is_in_call 232 $!
	stop_tool INT
	expect_status 0 probesample report -j
	expect out '.unreturned == 1'
	expect_text err '1 calls were not seen to return'
	start_tool report probesample record do_epoll_wait --return --hist duration --prom-file x.prom
	waits block 0 &
	wait_until is_in_call 232 $!
	stop_tool INT
	expect_text x.prom '^probesample_unreturned\{probe="x"\} 1$'
}
