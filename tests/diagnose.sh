# shellcheck shell=bash
# Assertions on epollcount's findings.

# Extra options for epollcount.
OPTIONS=()

# The run time, in milliseconds, of a workload that epollcount ends.
# shellcheck disable=SC2034
ENDLESS=90000

# expect_only KIND: that finding and no other, on the fd that the command printed.
expect_only() {
	expect report ".findings | map(.kind) == [\"$1\"]"
	[ ! -s blamed ] || expect_finding ".fd == $(cat blamed)"
}

# diagnose KIND|nothing COMMAND...: for a command that ends by itself.
diagnose() {
	local kind=$1
	shift
	epollcount -j "${OPTIONS[@]}" -o report -- "$@" >blamed
	if [ "$kind" = nothing ]; then
		expect report '.findings == []' '.calls > 0'
	else
		expect_only "$kind"
	fi
}

# diagnose_endless KIND COMMAND...: on the wall clock, where a busy host can make one event capture
# take seconds. So a run that ends before any finding gets more time. A wrong finding fails at once.
diagnose_endless() {
	local kind=$1 duration
	shift
	for duration in 1500ms 20s; do
		epollcount -j "${OPTIONS[@]}" -d $duration -o report -- "$@" >blamed
		grep -q '"findings":\[\]' report || break
	done
	expect_only "$kind"
}

expect_finding() {
	expect report "${@/#/.findings[0] | }"
}
