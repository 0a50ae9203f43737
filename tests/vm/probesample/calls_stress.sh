# shellcheck shell=bash
# needs: graph_fprobes
# slow: yes
# machine: smp
# timeout: 400
# --calls on hot kernel paths under load and CPU hotplug. The runner fails on any kernel warning.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_hackbench_and_hotplug() {
	local online=/sys/devices/system/cpu/cpu1/online end load
	afterwards "echo 1 >$online"
	start_tool report probesample record -j ksys_write ksys_read --calls 10 --also unix_stream_sendmsg --comm hackbench --max-rate 50
	end=$((SECONDS + ${STRESS_SECONDS:-10}))
	while [ $SECONDS -lt $end ]; do hackbench -g 1 -f 4 -l 20 >/dev/null; done &
	load=$!
	while [ $SECONDS -lt $end ]; do
		echo 0 >$online
		sleep 1
		echo 1 >$online
		sleep 1
	done
	wait $load
	stop_tool INT
	probesample script -j >samples 2>err
	note "$(gojq -c '{hits, samples, call_trace, lost: (.lost_by_cause | with_entries(select(.value > 0)))}' report)"
	expect report '.samples > 20' '.lost == (.lost_by_cause | add)' \
		".lost_by_cause.missed_callee_exit == $(gojq -s '[.[].calls[]? | select(.unseen == "lost_exit")] | length' samples)" \
		".lost_by_cause.no_room_for_tree == $(gojq -s 'map(select(.calls | length == 0)) | length' samples)"
	# shellcheck disable=SC2016
	expect_lines samples 'map(select(.calls | length > 0)) | all(.calls[0] as $root | .calls | map(select(.duration_ns and .count == 1)) |
			all(.start_ns + .duration_ns <= $root.start_ns + $root.duration_ns))' \
		'any(.[].calls[]?; .function == "unix_stream_sendmsg" and .retval == 100)' \
		'any(.[].calls[]?; .function | test("^(sysvec|hrtimer_interrupt|handle_softirqs)")) | not'
}
