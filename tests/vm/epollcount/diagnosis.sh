# shellcheck shell=bash
# needs: sanitizers
# slow: yes
# machine: counted
# epollcount's findings for loops that use a whole CPU.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/diagnose.sh
. "$TESTS/diagnose.sh"

# Three windows: one for a symptom, one for its event capture, and one for a second finding to show.
OPTIONS=(-d 800ms)
# The run time, in milliseconds, of a workload that epollcount ends.
ENDLESS=90000

# needs: sanitizers
# needs: trampolines preempt_none !graph_fprobes
test_spins() {
	diagnose spin loops hangup "$ENDLESS"
	expect_finding '.cause == "hangup"' '.mask | test("EPOLLHUP")' '.fd_type == "tcp"' \
		'.peer | test("^127.0.0.1:[0-9]+$")' '.rate > 200'
	diagnose spin loops writable "$ENDLESS"
	expect_finding '.cause == "writable" and .mask == "EPOLLOUT" and .fd_type == "unix"'
	diagnose spin loops fd_limit "$ENDLESS"
	expect_finding '.cause == "fd_limit"' '.message | test("tcp listener on 127.0.0.1:.*limit on open files")'
	diagnose spin loops rearmed "$ENDLESS"
	expect_finding '.cause == "rearmed" and .fd_type == "eventfd"'
	diagnose spin loops unaccepted "$ENDLESS"
	expect_finding '.cause == "unaccepted" and .fd_type == "tcp" and .descriptors == 1'
	diagnose spin loops unread "$ENDLESS"
	expect_finding '.cause == "unread" and .fd_type == "pipe" and .mask == "EPOLLIN"'
}

# needs: sanitizers
# needs: trampolines preempt_none !graph_fprobes
test_loops_that_feed_themselves() {
	local kind types=(eventfd pipe unix)
	diagnose spin self_feeding error_queue "$ENDLESS"
	expect_finding '.cause == "error_queue" and .mask == "EPOLLERR" and .fd_type == "udp"' \
		'.message | test("MSG_ERRQUEUE") and (test("close") | not)'
	diagnose spin self_feeding expired_timer "$ENDLESS"
	expect_finding '.cause == "expired_timer" and .fd_type == "timerfd" and .rate > 200'
	diagnose spin self_feeding end_of_file "$ENDLESS" 1
	expect_finding '.cause == "end_of_file" and .fd_type == "unix" and .mask == null'
	diagnose spin self_feeding end_of_file "$ENDLESS" 1000
	expect_finding '.cause == "end_of_file"'
	for kind in 0 1 2; do
		diagnose spin self_feeding self_wakeup "$ENDLESS" $kind
		expect_finding '.cause == "self_wakeup"' ".fd_type == \"${types[kind]}\""
	done
}

test_loop_that_tries_to_read_is_not_told_to() {
	diagnose spin loops rearm-and-read "$ENDLESS"
	expect_finding '.cause == "rearmed"' '.message | test("ask for EPOLLOUT only") and (test("read") | not)'
	diagnose spin loops failing-read "$ENDLESS"
	expect_finding '.cause == "unread"' '.message | test("fail with EINVAL") and (test("read it") | not)'
}

test_reads_that_are_no_calls_on_the_fd() {
	local unix=0 tcp=1 pipe=2 eventfd=3 type
	for type in $unix $tcp $pipe; do
		diagnose nothing unseen_io served "$type"
		expect report '.lost_by_cause.inconclusive_look == 0'
	done
	diagnose nothing unseen_io served $unix 1
	diagnose nothing unseen_io served $eventfd
	expect report '.lost_by_cause.inconclusive_look > 0'
	diagnose spin unseen_io ignored $tcp
	expect_finding '.cause == "unread"'
}

test_loops_that_do_not_feed_themselves() {
	diagnose nothing self_feeding chunks "$ENDLESS"
	diagnose nothing self_feeding expired_timer "$ENDLESS" 500
	diagnose nothing self_feeding short-connections "$ENDLESS"
}

test_spin_among_thousands() {
	local shape ready batch
	for shape in 5000:1 10000:64 1000:1024; do
		IFS=: read -r ready batch <<<"$shape"
		diagnose spin crowd ignored "$ready" "$batch"
		expect_finding ".descriptors == $ready" ".message | test(\"among $ready such\")" '.cause == "unread"'
	done
}

# More descriptors are served than an event capture has room to track.
test_spin_beside_thousands_that_are_served() {
	diagnose spin crowd mostly-served 6000 64
	expect_finding '.descriptors == 1'
	diagnose saturated crowd served 6000 64
}

test_spin_that_fills_batches_is_not_saturation() {
	diagnose spin loops writable "$ENDLESS" 12
	expect_finding '.message | test("among 12 such")'
}

# needs: sanitizers
# needs: trampolines preempt_none !graph_fprobes
test_stale_fd() {
	local reuses
	for reuses in 0 1; do
		diagnose stale_fd loops stale "$ENDLESS" $reuses
		expect_finding '.fd_type == "pipe" and (.path | startswith("pipe:["))' \
			'.duplicate_pid == .pid and .duplicate_fd == .fd + 3'
	done
}

test_busy_server_is_healthy_until_it_saturates() {
	diagnose nothing loops flat-out "$ENDLESS" 7
	diagnose saturated loops flat-out "$ENDLESS" 20
	expect_finding '.share == 1'
}

test_timeout_rounded_down() {
	diagnose busy_poll loops rounded "$ENDLESS"
	expect_finding '.rate > 1000 and .cause == "rounded_timeout"' '.message | test("round timeouts up")'
}

test_loop_that_never_blocks_is_not_told_to_round() {
	diagnose busy_poll loops tick "$ENDLESS" 0
	expect_finding '.cause == null' '.message | test("keeps queueing itself") and (test("round") | not)'
}

test_fail_on_finding_and_text() {
	expect_status 4 epollcount --fail-on-finding -- loops writable 500
	expect_text out '^spin: loops \(pid [0-9]+\) spins on fd 4 \(unix\), which comes back with EPOLLOUT'
	expect_status 0 epollcount --fail-on-finding -- loops tick 300 100
}

test_no_deep_look_without_a_symptom() {
	strace -o calls -e trace=bpf,openat,perf_event_open epollcount -- loops tick 1000 50 >/dev/null
	expect_no_text calls 'perf_event_open'
	[ "$(grep -c 'name="sys_exit"' calls)" -le 1 ]
}
