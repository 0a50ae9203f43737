# shellcheck shell=bash
# needs: any
# needs: preempt_none
# slow: yes
# machine: smp
# Each engine, with victims, under heavy load and CPU hotplug. Tracing these hooks has crashed kernels under such
# load; the runner fails on any kernel warning or hang.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

PPOLL=271

repeat() {
	while [ ! -e stop ]; do
		"$@" >/dev/null 2>>load.err || echo "$*" >>failures
		echo "$1" >>rounds
	done
}

toggle_last_cpu() {
	echo 0 >"$last_cpu/online"
	sleep 1
	echo 1 >"$last_cpu/online"
	sleep 2
}

has_served_client() {
	redis-cli info commandstats | grep -q 'cmdstat_ping:calls=[0-9]\{3\}'
}

has_run_each_load() {
	[ -e rounds ] && [ "$(sort -u rounds | wc -l)" -eq ${#loads[@]} ]
}

bpf_programs() {
	grep -c '\[bpf\]' /proc/kallsyms || true
}

programs_are_gone() {
	[ "$(bpf_programs)" -eq 0 ]
}

# A report of many victims takes megabytes while it is written. So each reading waits until the
# tool is idle, and the lowest of several counts.
lasting_kb() {
	local _
	for _ in 1 2 3 4 5 6; do
		wait_until is_in_call $PPOLL "$tool"
		resident_kb "$tool"
		sleep 0.4
	done | sort -n | sed -n 1p
}

survive() {
	local engine=$1 seconds=${STRESS_SECONDS:-20} loads=() early late allowed descriptors last_cpu client
	last_cpu=/sys/devices/system/cpu/cpu$(($(nproc) - 1))
	afterwards "echo 1 >$last_cpu/online"
	redis-server --bind 127.0.0.1 --save '' >/dev/null &
	wait_until redis-cli ping
	# One client for the whole run. Each start of one runs code in a dozen libraries, and the symbols
	# of each, megabytes in all, would be read whenever an event first fell in it.
	redis-benchmark -h 127.0.0.1 -q -l -n 200 -c 4 -t ping_inline >/dev/null &
	client=$!
	wait_until has_served_client
	start_tool report preemptlat --engine "$engine" -j --victims --threshold 2ms --period 10ms 2
	repeat hackbench -g 1 -f 4 -l 20 &
	loads+=($!)
	repeat toggle_last_cpu &
	loads+=($!)
	repeat preemptlat --engine "$engine" --threshold 2ms --period 10ms -d 200ms &
	loads+=($!)
	wait_until has_run_each_load
	sleep $((seconds / 2))
	early=$(lasting_kb)
	descriptors=$(lasting_descriptors "$tool")
	sleep $((seconds / 2))
	late=$(lasting_kb)
	expect_equal "$(lasting_descriptors "$tool")" "$descriptors"
	kill $client
	touch stop
	wait "${loads[@]}"
	stop_tool TERM
	# Each site and operation takes up to 2 kB, in the interval's table and in the run's. The rest is for
	# the symbols of programs that have their first event late.
	allowed=$((2048 + 4 * $(gojq -s 'last | (.run_sites + .run_operations) | length' report)))
	note "$engine, $seconds s: $(sort rounds | uniq -c | xargs); $early then $late kB, of $allowed more allowed;" \
		"$(gojq -sc '{count: (map(.preempt.count) | add), lost: ([.[].lost_by_cause | to_entries[] | select(.value > 0)]
			| group_by(.key) | map({(.[0].key): (map(.value) | add)}) | add)}' report)"
	[ ! -e failures ] || fail "$(cat failures load.err)"
	[ "$late" -le $((early + allowed)) ]
	expect_lines report 'length > 3' 'all(.lost == (.lost_by_cause | add))' \
		'(map(.over_threshold) | add) ==
			([.[].causes[].count] | add) + (map(.lost_by_cause.case_without_room) | add)' \
		'map(.preempt.cpus | last.count) | add > 100' '[.[].victims[]] | any(.comm == "hackbench" and .held_by != null)' \
		"[.[].victims[]] | all(.max_ns < $seconds * 1e9 / 2)"
	wait_until programs_are_gone
}

# needs: preemptirq_tracepoints
test_trace_engine() {
	survive trace
}

test_canary_engine() {
	survive canary
}

test_passive_engine() {
	survive passive
}

# The time that a CPU spends offline is no section, and its canary comes back with it.
# needs: preemptirq_tracepoints
test_offline_time_is_not_counted() {
	local engine online=/sys/devices/system/cpu/cpu1/online
	afterwards "echo 1 >$online"
	for engine in trace canary passive; do
		preemptlat --engine $engine -j -C 1 --period 10ms 1 -- \
			sh -c "echo 0 >$online; sleep 3; echo 1 >$online; sleep 2" >report
		expect_lines report 'all(.preempt.max_ns < 2.5e9 and .irq.max_ns < 2.5e9)' \
			'any(.preempt.count == 0)' '.[-3:] | any(.preempt.count > 0)'
	done
}
