# shellcheck shell=bash
# needs: sanitizers
# slow: yes
# machine: counted
# Which thread is blamed for a loop that hung before the run.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/diagnose.sh
. "$TESTS/diagnose.sh"

is_asleep() {
	grep -q '^State:.S' "/proc/$1/status"
}

# start ARGUMENT...: leaves the process's id in `server`, and that of its loop's thread in `thread`.
start() {
	rm -f thread
	hung "$@" >thread &
	server=$!
	wait_until test -s thread
	thread=$(cat thread)
	wait_until is_asleep "$thread"
}

look() {
	epollcount -j -p "$server" -d 400ms >report
}

test_thread_is_found_by_its_stack() {
	start known-loop 1
	look
	expect report '.findings | map(.kind) == ["blocked"]'
	expect_finding ".tid == $thread and .wait_reason == \"socket\" and .candidates == null" \
		'.stack | index("read_from_backend") != null' '.began_before_run and .ongoing and .work_waited == null' \
		'.message | test("for an unknown time before")'
}

# needs: sanitizers
# needs: !bpf_cookies
# needs: arm64
test_thread_is_found_by_its_last_system_call() {
	start waiting 0
	kill -STOP $server
	wait_until is_stopped "$thread"
	look
	expect report ".findings | map([.kind, .tid, .cause]) == [[\"blocked\", $thread, \"stopped\"]]"
}

test_no_thread_is_blamed_without_evidence() {
	start own-loop 1
	look
	expect report '.findings | map(.kind) == ["blocked"]'
	expect_finding '.tid == null and .stack == null and .cause == null and .ns > 390e6' \
		'.candidates | length == 3 and .[0].running' \
		".candidates[] | select(.tid == $thread) | .stack | index(\"read_from_backend\") != null"
	epollcount -p $server -d 200ms >text
	expect_text text 'Nothing shows which thread' "thread $thread \(hung\), asleep in .*read_from_backend"
}

test_healthy_threads_are_not_hung() {
	start waiting 1
	look
	expect report '.findings == [] and .stalls == []'
	start spare
	look
	expect report '.findings == [] and .stalls == []'
}

test_loop_without_a_socket_is_stuck_only_on_evidence() {
	start no-socket 1
	wait_until is_asleep "$server"
	look
	expect report ".findings | map([.kind, .tid]) == [[\"blocked\", $thread]]"
	start no-socket 0
	look
	expect report '.findings == [] and .stalls == []' '.processes | map(.busy_ns) == [0]'
}
