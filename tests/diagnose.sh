# shellcheck shell=bash
# Assertions on epollcount's findings.

# Extra options for epollcount.
OPTIONS=()

# diagnose KIND|nothing COMMAND...: expects only that finding, on the fd that the command prints.
diagnose() {
	local kind=$1
	shift
	epollcount -j "${OPTIONS[@]}" -o report -- "$@" >blamed
	if [ "$kind" = nothing ]; then
		expect report '.findings == []' '.calls > 0'
		return
	fi
	expect report ".findings | map(.kind) == [\"$kind\"]"
	[ ! -s blamed ] || expect_finding ".fd == $(cat blamed)"
}

expect_finding() {
	expect report "${@/#/.findings[0] | }"
}
