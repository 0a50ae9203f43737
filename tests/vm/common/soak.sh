# shellcheck shell=bash
# needs: preemptirq_tracepoints
# slow: yes
# machine: counted
# timeout: 400
# No tool leaks memory or descriptors while processes, threads and BPF programs come and go.
# `make soak` runs this for longer, on two CPUs. The short form has no time to outlast host noise: a
# chance stall makes a tool read that program's symbols, once.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

SECONDS_PER_PHASE=$((${STRESS_SECONDS:-0} / 3))
FEWEST_ROUNDS=2
# A leak of 75 bytes for each of a phase's 1,800 tasks is more than this.
ALLOWED_KB=128
# The tools remember a BPF program for 30 s after it was unloaded.
SETTLING_SECONDS=32
# Only injected sections may pass preemptlat's threshold: host noise would pass it in any program.
THRESHOLD_MS=$((SECONDS_PER_PHASE ? 500 : 50))

round() {
	waits children 300 1
	waits brief-threads 600 1
	loops stall 150 1
	loops writable 700
	workers processes 700 0
	programs alternate 2 0
	programs distinct 600
	inject preempt $((THRESHOLD_MS * 1200)) 1
	redis-cli -r 100 set key value
	echo >>rounds
}

# phase PID...: load, and then each tool's anonymous memory in kB and open descriptors.
phase() {
	local end=$((SECONDS + SECONDS_PER_PHASE)) count pid
	for ((count = 0; count < FEWEST_ROUNDS || SECONDS < end; count++)); do
		round >/dev/null
	done
	sleep $SETTLING_SECONDS
	for pid; do
		echo "$(resident_kb "$pid") $(lasting_descriptors "$pid")"
	done | xargs >>usage
}

test_memory_stays_flat() {
	local tools=() early middle late i rate=${STRESS_SECONDS:+100}
	redis-server --bind 127.0.0.1 --save '' --enable-debug-command yes >/dev/null &
	wait_until redis-cli ping 2>/dev/null
	start_tool stalls preemptlat -j --engine canary --period 10ms --threshold ${THRESHOLD_MS}ms --prom-file a.prom 1
	tools+=("$tool")
	start_tool waits epollcount -j --by thread --prom-file b.prom -o /dev/null 250ms
	tools+=("$tool")
	# The short form must sample most tasks to show a leak. The long one's recording must fit in memory.
	# --calls takes about 160 kB more, once, within its first ten rounds: later than the short form's warm-up.
	start_tool samples probesample record -j do_epoll_wait -g ${STRESS_SECONDS:+--calls=2} --max-rate "${rate:-1000}"
	tools+=("$tool")
	# Two stalls, so that epollcount has read redis and its allocator before a chance one comes.
	redis-cli debug sleep 0.15
	redis-cli debug populate 100000
	for i in warm-up first second; do
		phase "${tools[@]}"
	done
	for tool in "${tools[@]}"; do stop_tool TERM; done
	{ read -ra early && read -ra middle && read -ra late; } <usage
	note "$(wc -l <rounds) rounds: kB and descriptors went from ${early[*]} to ${middle[*]} and ${late[*]}"
	for i in 0 2 4; do
		[ "${early[i]}" -gt 0 ]
		[ "${middle[i]}" -le $((early[i] + ALLOWED_KB)) ]
		[ "${late[i]}" -le $((middle[i] + ALLOWED_KB)) ]
		[ "${late[i + 1]}" -le "${early[i + 1]}" ]
	done
	expect_lines stalls "map(.over_threshold) | add >= $(wc -l <rounds)"
	expect_text b.prom '^epollcount_findings_total\{kind="spin"\} [1-9]'
	expect samples '.samples > 100'
	[ -z "${STRESS_SECONDS:-}" ] || expect samples '.call_trace.calls > .samples'
}
