# shellcheck shell=bash
# kernels: trace
# machine: smp
# All three at once, while processes, threads and BPF programs come and go.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

load() {
	while [ ! -e stop ]; do
		waits children 20 5
		waits brief-threads 50 2
		loops stall 150 1
		loops writable 700
		workers processes 700 0
		programs alternate 2 0
		redis-benchmark -h 127.0.0.1 -q -n 200 -c 4 -t set
		echo >>rounds
	done >/dev/null
}

# Anonymous memory in kB, and open descriptors.
usage_of() {
	local pid descriptors
	for pid; do
		descriptors=("/proc/$pid/fd"/*)
		echo "$(awk '/^RssAnon:/ { print $2 }' "/proc/$pid/status") ${#descriptors[@]}"
	done | xargs
}

test_memory_stays_flat() {
	local seconds=${STRESS_SECONDS:-30} tools=() early late loader i
	redis-server --bind 127.0.0.1 --save '' >/dev/null &
	wait_until redis-cli ping
	start_tool stalls preemptlat -j --engine canary --period 10ms --threshold 5ms --prom-file a.prom 5
	tools+=("$tool")
	start_tool waits epollcount -j --by thread --prom-file b.prom -o /dev/null 5
	tools+=("$tool")
	start_tool samples probesample record -j do_epoll_wait -g --max-rate 100
	tools+=("$tool")
	load &
	loader=$!
	sleep $((seconds / 2))
	read -ra early < <(usage_of "${tools[@]}")
	sleep $((seconds / 2))
	read -ra late < <(usage_of "${tools[@]}")
	touch stop
	wait $loader
	for tool in "${tools[@]}"; do stop_tool TERM; done
	note "$seconds s, $(wc -l <rounds) rounds: kB and descriptors went from ${early[*]} to ${late[*]}"
	for i in 0 2 4; do
		[ "${late[i]}" -le $((early[i] + 2000)) ]
		# probesample holds the files that were mapped in the last seconds.
		[ "${late[i + 1]}" -le $((early[i + 1] + 60)) ]
	done
	expect_text b.prom '^epollcount_findings_total\{kind="spin"\} [1-9]'
	expect samples '.samples > 100'
}
