# shellcheck shell=bash
# needs: any
# needs: !task_throttling
# needs: !preempt_count
# needs: realtime
# needs: arm64
# machine: counted
# Stalls of a planted cause: their parts against the kernel's own accounts, and the cause named.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

CGROUP=/sys/fs/cgroup/stalled

# Leaves the `blocked` findings in `found`, each with the workload's own account as `truth`.
watch_stalls() {
	epollcount -j -o report -- sh -c "$1; true" >truths
	# shellcheck disable=SC2016
	gojq -c --slurpfile truths truths '[.findings[] | select(.kind == "blocked")] | sort_by(.pid)
		| to_entries[] | .value + {truth: $truths[.key]}' report >found
	expect report '.lost == 0'
	expect_lines found "length == $(wc -l <truths)" \
		'all((.time | add) / .ns | . > 0.99 and . < 1.01)' \
		'all(.ns / .truth.ns | . > 0.99 and . < 1.02)' \
		'all((.time.on_cpu_ns - .truth.cpu_ns | fabs) < .ns / 50)' \
		'all((.time.run_queue_ns + .time.throttled_ns - .truth.run_delay_ns | fabs) < .ns / 50)'
}

limit() {
	echo "+${1%%.*}" >/sys/fs/cgroup/cgroup.subtree_control
	afterwards "echo -${1%%.*} >/sys/fs/cgroup/cgroup.subtree_control"
	make_cgroup $CGROUP
	echo "$2" >"$CGROUP/$1"
}

test_each_part_and_a_mix() {
	watch_stalls 'stalls on_cpu 130 1; stalls run_queue 40 1; stalls timer 200 1; stalls stopped 200 1; stalls mix 25 1'
	expect_lines found 'map(.cause) == ["on_cpu", "run_queue", "sleeping", "stopped", "sleeping"]' \
		'all(.thread_name == "stalls" and .work_waited and .time.throttled_ns == 0)' \
		'.[0] | .cause == "on_cpu" and .on_cpu and (.stack | index("compute") != null)' \
		'.[0].message | test("split that work up")' \
		'.[1] | .cause == "run_queue" and (.held_by[:3] | all(.comm == "hog" and .ns > 20e6))' \
		'.[1].message | test("waiting for a CPU, which hog") and (test("split") | not)' \
		'.[2] | .cause == "sleeping" and .wait_reason == "timer" and .waker.interrupt == "timer"' \
		'.[3] | .cause == "stopped" and .waker.comm == "continuer" and (.message | test("SIGSTOP"))' \
		'.[3].time.stopped_ns | . > 195e6 and . < 205e6' \
		'.[4].time | .sleeping_ns > 199e6 and .sleeping_ns < 202e6 and .stopped_ns > 15e6 and .run_queue_ns > 40e6' \
		'.[4].stack | index("nap") != null'
}

# With --btf, as on a host that refuses tp_btf programs, the kernel stack is taken at every switch out.
# needs: any
# needs: !preempt_count
test_without_typed_tracepoints() {
	epollcount -j --btf /sys/kernel/btf/vmlinux -o report -- stalls futex 150 1 >/dev/null
	expect report '.findings | map([.wait_reason, .waker.comm, (.stack | index("wait_for_futex") != null)]) == [["futex", "holder", true]]'
}

test_throttled() {
	local throttled_us
	limit cpu.max '10000 100000'
	watch_stalls "echo \$\$ >$CGROUP/cgroup.procs; exec stalls on_cpu 60 1"
	throttled_us=$(awk '$1 == "throttled_usec" { print $2 }' $CGROUP/cpu.stat)
	expect found '.cause == "throttled" and .cgroup == "/stalled" and .time.run_queue_ns < .ns / 20' \
		'.message | test("would have taken 6[0-9.]+ms: raise the quota") and (test("split") | not)'
	# The cgroup may also have been throttled for one period outside the stall.
	expect found "$throttled_us * 1000 - .time.throttled_ns | . > -5e6 and . < 100e6"
}

# needs: task_throttling
# needs: !task_throttling
test_work_that_is_too_long_even_without_the_wait() {
	limit cpu.max '25000 100000'
	watch_stalls "stalls run_queue 130 1; (echo 0 >$CGROUP/cgroup.procs; exec stalls on_cpu 130 1)"
	expect_lines found 'map(.cause) == ["run_queue", "throttled"]' 'all(.own_ns / .truth.cpu_ns | . > 0.95 and . < 1.05)' \
		'all(.stack | index("compute") != null)' \
		'all(.message | test("would have taken 1[34][0-9]ms: split that work up") and (test("raise|priority") | not))'
	epollcount --events -d 800ms -o text -- sh -c "echo \$\$ >$CGROUP/cgroup.procs; exec stalls on_cpu 90000 1"
	expect_text text '^ +compute$' 'cause: throttled .*where: .*compute'
	tr -s '\n ' ' ' <text >unwrapped
	expect_text unwrapped 'With no quota, the stall would have taken [0-9]+ms so far'
	wait_until grep -qx 'populated 0' $CGROUP/cgroup.events
}

test_wait_reasons() {
	local reasons='futex child socket pipe poll epoll signal io_uring file_lock page_fault mmap_lock'
	watch_stalls "for reason in $reasons; do stalls \$reason 150 1; done"
	# shellcheck disable=SC2016
	expect_lines found "map(.wait_reason) | join(\" \") == \"$reasons\"" 'all(.cause == "sleeping")' \
		'all(. as $stall | .stack | index("wait_for_" + $stall.wait_reason) != null)' \
		'all(.kernel_stack | length > 2)' \
		'map(select(.waker.comm == "holder") | .wait_reason) | join(" ") == "futex child socket pipe file_lock page_fault mmap_lock"'
}

# The kernel marks a task that waits in vfork as frozen.
test_spawn_is_no_stop() {
	watch_stalls 'stalls spawn 150 1'
	expect found '.cause == "sleeping" and .wait_reason == "child" and .time.stopped_ns == 0'
}

test_memory_high() {
	limit memory.high 8M
	watch_stalls "echo \$\$ >$CGROUP/cgroup.procs; exec stalls memory_high 300 1"
	expect found '.wait_reason == "memory_high" and .cgroup == "/stalled"' '.message | test("raise memory.high")' \
		'.stack | index("wait_for_memory_high") != null'
}

test_frozen() {
	make_cgroup $CGROUP
	watch_stalls "(echo 0 >$CGROUP/cgroup.procs; exec stalls on_cpu 150 1) &
		sleep 0.12; echo 1 >$CGROUP/cgroup.freeze; sleep 0.4; echo 0 >$CGROUP/cgroup.freeze; wait"
	expect found '.cause == "stopped"' '.time.stopped_ns | . > 395e6 and . < 420e6'
}

# needs: task_throttling
# needs: !task_throttling
test_redis_under_a_quota() {
	limit cpu.max 'max 100000'
	in_cgroup $CGROUP redis-server --bind 127.0.0.1 --save '' --pidfile "$PWD/pid" >/dev/null &
	wait_until redis-cli ping >/dev/null 2>&1
	redis-benchmark -q -n 10000000 -c 4 -P 16 -t incr >/dev/null 2>&1 &
	echo '10000 100000' >$CGROUP/cpu.max
	epollcount -j -p "$(cat pid)" -d 2.5s >report
	redis-cli shutdown nosave
	wait_until grep -qx 'populated 0' $CGROUP/cgroup.events
	expect report '.findings | all(.cause == "throttled" and (.message | test("raise the quota")))'
}

# Once in the wait, and once in a handler that needs only 1 ms.
# needs: task_throttling
# needs: !task_throttling
test_quota_that_another_thread_uses_up() {
	limit cpu.max '10000 100000'
	epollcount -j -o report -- sh -c "echo \$\$ >$CGROUP/cgroup.procs; exec stalls quota 1500 0"
	expect report '.findings | map([.kind, .cause, .cgroup]) == [["delayed", "throttled", "/stalled"]]' \
		'.findings[0] | .count >= 10 and .total_ns / .count > 60e6 and .total_ns / .count < 100e6'
	epollcount -j -o report -- sh -c "echo \$\$ >$CGROUP/cgroup.procs; exec stalls quota 2500 1"
	expect report '.findings | all(.cause == "throttled" and (.message | test("raise the quota")))'
}
