#!/usr/bin/env bash
# harness.sh NAME...: runs tests, in a guest or on the host. vm/FILE/TEST is the function
# test_TEST in vm/FILE.sh. Each gets an empty folder, and fails at its first failing command.

TESTS=$(cd "$(dirname "$0")" && pwd)
export SKIPPED=77
# The first descriptor that tests leave alone: it reaches the runner directly.
exec 9>&1

run_test() (
	set -eEuo pipefail
	trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed with $?: $BASH_COMMAND" >&2' ERR
	# shellcheck source=/dev/null
	. "$TESTS/${1%/*}.sh"
	trap finish EXIT
	"test_${1##*/}"
)

for name; do
	folder=$(mktemp -d)
	chmod 777 "$folder"
	cd "$folder" || exit
	started=$SECONDS
	run_test "$name" >"$folder.log" 2>&1
	status=$?
	case $status in
	0) echo "ok $name ($((SECONDS - started)) s)" ;;
	"$SKIPPED") echo "skip $name ($(tail -n 1 "$folder.log"))" ;;
	*)
		tail -n 40 "$folder.log" | cut -c1-4000 | sed 's/^/# /'
		echo "FAIL $name"
		;;
	esac
	cd / && rm -rf "$folder" "$folder.log"
done
