# shellcheck shell=bash
# slow: yes
# machine: counted
# What preemptlat cannot keep of its victims, it counts.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# Ids that are equal modulo the number of sets share one set, of 16 slots.
test_victim_without_room() {
	local i
	start_tool report preemptlat -j --engine passive --comm sleep
	for ((i = 0; i < 18; i++)); do
		echo $((10000 + i * 512)) >/proc/sys/kernel/ns_last_pid
		sleep 1000 &
	done
	read -rt 0.2 <> <(:) || true
	stop_tool TERM
	expect report '.lost_by_cause.victim_without_room >= 2'
}

test_wait_without_room() {
	start_tool report preemptlat -j --engine passive --comm switches --events --threshold 0
	kill -STOP "$tool"
	switches yield 1000 >/dev/null
	kill -TERM "$tool"
	stop_tool CONT
	expect_lines report 'last.lost_by_cause.wait_without_room > 1000' 'last.waits.count >= 20000' \
		'(map(select(.kind == "wait")) | length) + last.lost_by_cause.wait_without_room == last.waits.over_threshold'
}

# The thread's totals still fit when single events no longer do.
test_exit_beside_a_flood_of_events() {
	start_tool report preemptlat -j --engine passive --comm switches --threshold 0
	kill -STOP "$tool"
	while :; do :; done &
	chrt -f 1 bash -c 'for ((i = 0; i < 3000; i++)); do read -rt 0.00005 || true; done <> <(:)'
	kill $!
	switches yield 1000 >/dev/null
	kill -TERM "$tool"
	stop_tool CONT
	expect_lines report 'last.lost_by_cause.case_without_room > 0' 'last.victims | map(.count) | add >= 20000'
}
