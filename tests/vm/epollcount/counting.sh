# shellcheck shell=bash
# needs: graph_fprobes
# needs: trampolines preempt_none !graph_fprobes
# machine: smp
# epollcount's counts under preemption, missed exits and backend fallback, and against strace.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

ALL_BACKENDS=$(backends | xargs)
BACKENDS=$(exact_backends | xargs)
EPOLL_WAIT=232 PAUSE=34

test_competing_threads() {
	epollcount -j -- waits threads 4 20000 >report
	expect report '.lost == 0' '.processes[0] | .calls == 80000 and .errors == {EBADF: 80000}'
}

# Under full preemption, a task preempted in an fentry program makes other tasks skip it.
# needs: graph_fprobes
# needs: trampolines preempt_none !graph_fprobes
# needs: realtime
test_exact_under_full_preemption() {
	has realtime || use_preemption_model full
	hide /sys/kernel/debug
	epollcount -j -- waits threads 4 20000 >report
	expect report '.backend != "fentry"' '.calls == 80000' '.lost == 0'
	epollcount --backend fentry -j -- waits threads 4 20000 >report
	expect report '.calls + .lost_by_cause.missed_entry == 80000'
}

# A tracer that attaches to the same function makes a sleeping task skip our exit program.
# needs: trampoline_links
# needs: trampolines !trampoline_links
test_missed_exits_are_lost() {
	local again never
	start_tool report epollcount --backend fentry -j
	waits block 3 &
	again=$!
	waits block 0 &
	never=$!
	wait_until is_in_call $EPOLL_WAIT $again
	wait_until is_in_call $EPOLL_WAIT $never
	epollcount --backend fentry -- true >/dev/null
	# One at a time: where hooks can be preempted, the second exit might be skipped.
	kill -USR1 $again
	wait_until is_in_call $PAUSE $again
	kill -USR1 $never
	wait_until is_in_call $PAUSE $never
	stop_tool TERM
	# From Linux 7.3, sleepers keep their exit programs.
	if has trampoline_links; then
		expect report '.calls == 5' '.lost == 0' '[.processes[].errors] == [{EINTR: 1, EBADF: 3}, {EINTR: 1}]'
		return
	fi
	expect report '.calls == 5' '.lost == 2' '.lost_by_cause.missed_exit == 2' \
		'[.processes[].errors] == [{EBADF: 3}, {}]'
}

test_open_waits_are_not_lost() {
	local before
	waits block 2 &
	before=$!
	wait_until is_in_call $EPOLL_WAIT $before
	start_tool report epollcount -j --backend "$(awk '{ print $NF }' <<<"$BACKENDS")"
	kill -USR1 $before
	waits block 0 &
	wait_until is_in_call $EPOLL_WAIT $!
	wait_until is_in_call $PAUSE $before
	stop_tool TERM
	expect report '.calls == 3' '.lost == 0' '[.processes[].errors] == [{EBADF: 2}, {}]'
}

# strace makes the kernel answer as one does whose policy forbids fentry programs.
# needs: trampolines preempt_none !graph_fprobes
test_falls_back_when_fentry_is_refused() {
	local first
	use_preemption_model voluntary
	strace -o calls -e trace=bpf epollcount -j -- true >report
	expect report '.backend == "fentry"'
	first=$(grep '^bpf' calls | grep -n 'attach_type=BPF_TRACE_FENTRY' | sed -n '1s/:.*//p')
	# libbpf tries twice.
	expect_status 0 strace -o calls -e trace=bpf -e "inject=bpf:error=EPERM:when=$first..$((first + 1))" \
		epollcount -j -- waits fail 100
	expect out '.backend != "fentry"' '.calls == 100'
}

# With kernel.ftrace_enabled=0, fentry and fprobe programs attach but never run.
# needs: ftrace_switch !graph_fprobes
# needs: ftrace_switch graph_fprobes
test_falls_back_without_ftrace() {
	start_tool report epollcount --backend "$(awk '{ print $(NF - 1) }' <<<"$ALL_BACKENDS")"
	set_until_end /proc/sys/kernel/ftrace_enabled 0
	expect_status 3 stop_tool TERM
	expect_status 0 epollcount -j -- waits fail 100
	expect out '.backend == "tracepoint"' '.calls == 100'
	expect_equal "$(cat err)" ''
	expect_refusal 3 'fentry.*--backend tracepoint' epollcount --backend fentry -- true
	epollcount --check -j >report
	expect report '.backend == "tracepoint"' '.checks[] | select(.name == "backend fentry") | .ok | not'
	# ftrace keeps stale flags for hooks detached while it was off, and would warn of them
	# later.
	echo 1 >/proc/sys/kernel/ftrace_enabled
	epollcount --backend fentry -- true >/dev/null
}

# needs: any
test_intervals_add_up() {
	epollcount -j 50ms -- waits children 600 10 >report
	expect_lines report 'length > 2' 'map(.calls) | add == 6000' 'map(.lost) | add == 0' \
		'[.[].processes[].errors.EBADF] | add == 6000' \
		'[.[].processes[].pid] | unique | length == 600' 'last.command_status == 0'
}

redis_answers() {
	redis-cli ping >/dev/null 2>&1
}

# Both epollcount and strace see redis-server from its exec to its exit.
test_redis_agrees_with_strace() {
	local backend calls
	for backend in $BACKENDS; do
		epollcount --backend "$backend" -j -o report -- \
			strace -f -c -U calls,name -o counts -e 'trace=/^epoll_p?wait' \
			redis-server --bind 127.0.0.1 --save '' --logfile log &
		wait_until redis_answers
		redis-benchmark -h 127.0.0.1 -q -n 500 -c 4 -t set,get >/dev/null
		redis-cli shutdown nosave
		wait $!
		calls=$(awk '$2 == "total" { print $1 }' counts)
		note "redis-server, $backend: strace counts $calls, epollcount $(gojq .calls report)"
		expect report '.lost == 0' ".calls == $calls" '.calls > 200' \
			'.processes[0] | .comm == "redis-server" and .events >= 1000'
	done
}
