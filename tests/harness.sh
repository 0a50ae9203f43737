#!/usr/bin/env bash
# harness.sh NAME...: runs tests, in a guest or on the host. PATH/TEST is the function
# test_TEST in PATH.sh. Each gets an empty directory and a time limit, and fails at its first
# failing command.

TESTS=$(cd "$(dirname "$0")" && pwd)
export SKIPPED=77
DEFAULT_SECONDS=240
# The first descriptor that tests leave alone: it reaches the runner directly.
exec 9>&1

run_test() {
	set +m -eEuo pipefail
	trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed with $?: $BASH_COMMAND" >&2' ERR
	# shellcheck source=/dev/null
	. "$TESTS/${1%/*}.sh"
	trap finish EXIT
	trap 'exit 1' TERM
	"test_${1##*/}"
}

# A file's "# timeout:" line, and the time that a long stress run asks for.
seconds_for() {
	local own
	own=$(sed -n 's/^# timeout: *//p' "$TESTS/${1%/*}.sh")
	echo $((${own:-$DEFAULT_SECONDS} + ${STRESS_SECONDS:-0}))
}

# end_late GROUP SECONDS: SIGTERM first, so that the test can undo its changes to the guest.
end_late() {
	sleep "$2"
	touch "$directory.late"
	kill -TERM -- "-$1"
	kill -CONT -- "-$1"
	sleep 10
	kill -KILL -- "-$1"
}

# Job control gives the test a process group of its own, so all that it started ends with it.
run_in_time() {
	local seconds status watchdog
	seconds=$(seconds_for "$1")
	set -m
	run_test "$1" </dev/null >"$directory.log" 2>&1 &
	group=$!
	end_late "$group" "$seconds" >/dev/null 9>&- &
	watchdog=$!
	set +m
	groups=("-$group" "-$watchdog")
	wait "$group"
	status=$?
	kill -KILL -- "${groups[@]}"
	wait "$watchdog"
	if [ -e "$directory.late" ]; then
		echo "timeout: still running after $seconds s" >>"$directory.log"
		status=1
	fi
	# A sanitizer's report fails the test, whatever that made of the tool's status.
	! cat "$directory".sanitizer.* >>"$directory.log" || status=1
	return "$status"
} 2>/dev/null

groups=()
trap 'kill -TERM -- "${groups[@]}"; exit 1' INT TERM
for name; do
	directory=$(mktemp -d)
	chmod 777 "$directory"
	cd "$directory" || exit
	export ASAN_OPTIONS=detect_leaks=0:log_path=$directory.sanitizer
	export UBSAN_OPTIONS=print_stacktrace=1:log_path=$directory.sanitizer
	run_in_time "$name"
	case $? in
	0) echo "ok $name" ;;
	"$SKIPPED") echo "skip $name ($(tail -n 1 "$directory.log"))" ;;
	*)
		tail -n 40 "$directory.log" | cut -c1-4000 | sed 's/^/# /'
		echo "FAIL $name"
		;;
	esac
	cd / && rm -rf "$directory" "$directory".*
done
