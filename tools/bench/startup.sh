# shellcheck shell=bash
# In the guest: the instructions that each tool takes to start and end, beside those of a release.
set -euo pipefail

# The nanoseconds for which the CPU has run any task but the idle one, kernel threads included.
busy_ns() {
	awk '$1 == "cpu0" { print $8 }' /proc/schedstat
}

# The pause takes in what the kernel frees in the background afterwards.
instructions_with_pause() {
	local before
	before=$(busy_ns)
	"$@" >output 2>&1 || { cat output >&2 && return 1; }
	sleep 1
	echo $(($(busy_ns) - before))
}

# compare_startup RELEASE TARGET TOOL ARGUMENT...
compare_startup() {
	local release=$1 target=$2 bare ours theirs
	shift 2
	bare=$(instructions_with_pause :)
	ours=$(instructions_with_pause "$@")
	theirs=$(instructions_with_pause "/release/$1" "${@:2}")
	show_ratio "$* on $(uname -r), millions of instructions" $(((ours - bare) / 1000000)) \
		"release $release" $(((theirs - bare) / 1000000)) "$target"
}

# compare_startups RELEASE TARGET
compare_startups() {
	# The kernel parses its own BTF for the first BPF program after a boot, and is still booting.
	epollcount --count-only -- true >/dev/null
	sleep 3
	compare_startup "$1" "$2" epollcount -- true
	compare_startup "$1" "$2" preemptlat -- true
	compare_startup "$1" "$2" probesample record do_epoll_wait -g -- true
	compare_startup "$1" 0 probesample record -x /usr/bin/busy main -- true
	compare_startup "$1" 0 epollcount -d 10ms
}
