# shellcheck shell=bash
# needs: !bpf_cookies
# slow: yes
# machine: counted
# Each tool works alone, in a root file system that has only /proc, /sys and /dev.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# alone TOOL ARGUMENT...
alone() {
	rm -f root/{preemptlat,epollcount,probesample}
	cp "/usr/bin/$1" root/
	exec chroot root "/$1" "${@:2}"
}

test_main_jobs() {
	local directory
	for directory in proc sys dev; do
		mkdir -p root/$directory
		mount --bind /$directory root/$directory
		afterwards umount "$PWD/root/$directory"
	done
	start_tool report alone preemptlat -j --threshold 3ms
	inject preempt 5000 3
	stop_tool INT
	expect report '.sites[0] | .count == 3 and (.function | endswith("_inject_preempt"))'

	start_tool report alone epollcount -j
	loops stall 150 0
	stop_tool INT
	expect report '.calls == 2' '.findings[0].stack | index("query_database") != null'

	start_stopped calls stopped 2 0
	start_tool report alone probesample record -x calls probed -g -p "$stopped"
	kill -CONT "$stopped"
	wait "$tool"
	(alone probesample report -j) >stacks
	expect stacks '.stacks[0] | .count == 2 and .stack[:2] == ["probed", "call_probed"]'
}
