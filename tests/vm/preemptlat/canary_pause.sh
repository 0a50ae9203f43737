# shellcheck shell=bash
# needs: any
# needs: !bpf_cookies
# needs: realtime
# slow: yes
# machine: counted
# Time that preemptlat spends stopped or frozen is reported as unmeasured, never as a delay.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

CANARY=(preemptlat --engine canary -j)

# pause_by STOP RESUME: two commands.
pause_by() {
	start_tool report "${PREFIX[@]}" "${CANARY[@]}" --fail-above 50ms
	sleep 0.1
	eval "$1"
	sleep 2
	eval "$2"
	sleep 0.1
	inject preempt 5000 1
	stop_tool INT
	expect report '.unmeasured_ns | . > 1.9e9 and . < 2.2e9' '.lost_by_cause.unmeasured > 1900' \
		'.notes | any(.kind == "paused")' '.worst[0].ns < 6e6' \
		'.worst | map(select(any(.stack[]; test("inject_preempt")))) | length == 1'
}

# The tool takes over the shell's process, and so its place in the cgroup.
exec_in_cgroup() {
	echo "$BASHPID" >"$1/cgroup.procs"
	shift
	exec "$@"
}

test_a_pause_is_unmeasured_time() {
	local PREFIX=()
	# shellcheck disable=SC2016
	pause_by 'kill -STOP $tool' 'kill -CONT $tool'
	make_cgroup /sys/fs/cgroup/paused
	PREFIX=(exec_in_cgroup /sys/fs/cgroup/paused)
	pause_by 'echo 1 >/sys/fs/cgroup/paused/cgroup.freeze' 'echo 0 >/sys/fs/cgroup/paused/cgroup.freeze'
}

# needs: v1_freezer
# needs: v1_freezer !bpf_cookies
test_the_old_freezer_is_a_pause_too() {
	local PREFIX=(exec_in_cgroup v1/paused)
	mkdir v1
	mount -t cgroup -o freezer none v1
	afterwards umount "$PWD/v1"
	make_cgroup "$PWD/v1/paused"
	pause_by 'echo FROZEN >v1/paused/freezer.state' 'echo THAWED >v1/paused/freezer.state'
}
