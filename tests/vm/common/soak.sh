# shellcheck shell=bash
# needs: preemptirq_tracepoints
# slow: yes
# machine: smp
# timeout: 400
# No tool leaks memory or descriptors while processes, threads and BPF programs come and go.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

SECONDS_PER_PHASE=$((${STRESS_SECONDS:-3} / 3))
# A leak of 150 bytes for each of a round's 900 tasks is more than this.
ALLOWED_KB=128

load() {
	local end=$((SECONDS + SECONDS_PER_PHASE))
	while [ $SECONDS -lt $end ]; do
		waits children 300 1
		waits brief-threads 600 1
		loops stall 150 1
		loops writable 700
		workers processes 700 0
		programs alternate 2 0
		redis-benchmark -h 127.0.0.1 -q -n 200 -c 4 -t set
		echo >>rounds
	done >/dev/null
}

# Anonymous memory in kB, and open descriptors, once the tools have let go of what has exited.
usage_of() {
	local pid
	sleep 4
	for pid; do
		echo "$(resident_kb "$pid") $(lasting_descriptors "$pid")"
	done | xargs
}

test_memory_stays_flat() {
	local tools=() early middle late i
	redis-server --bind 127.0.0.1 --save '' >/dev/null &
	wait_until redis-cli ping
	start_tool stalls preemptlat -j --engine canary --period 10ms --threshold 50ms --prom-file a.prom 1
	tools+=("$tool")
	start_tool waits epollcount -j --by thread --prom-file b.prom -o /dev/null 250ms
	tools+=("$tool")
	# A short run would still be finding callees.
	start_tool samples probesample record -j do_epoll_wait -g ${STRESS_SECONDS:+--calls=2} --max-rate 100
	tools+=("$tool")
	load
	SECONDS_PER_PHASE=1 load
	read -ra early < <(usage_of "${tools[@]}")
	load
	read -ra middle < <(usage_of "${tools[@]}")
	load
	read -ra late < <(usage_of "${tools[@]}")
	for tool in "${tools[@]}"; do stop_tool TERM; done
	note "$(wc -l <rounds) rounds: kB and descriptors went from ${early[*]} to ${middle[*]} and ${late[*]}"
	for i in 0 2 4; do
		[ "${early[i]}" -gt 0 ]
		# A new peak of the heap shows in one phase, and a leak in both.
		((middle[i] <= early[i] + ALLOWED_KB || late[i] <= middle[i] + ALLOWED_KB))
		[ "${late[i + 1]}" -le "${early[i + 1]}" ]
	done
	# epollcount's reports take megabytes here, which it gives back after each.
	((late[2] <= early[2] + 2 * ALLOWED_KB))
	expect_text b.prom '^epollcount_findings_total\{kind="spin"\} [1-9]'
	expect samples '.samples > 100'
}
