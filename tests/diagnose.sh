# shellcheck shell=bash
# Assertions on epollcount's findings.

# Extra options for epollcount.
OPTIONS=()

# How long to look for a finding: until the command ends, unless a file sets this. A run that has
# no finding at all is repeated with the next duration.
DURATIONS=('')

# diagnose KIND|nothing COMMAND...: expects only that finding, on the fd that the command prints.
diagnose() {
	local kind=$1 duration
	shift
	if [ "$kind" = nothing ]; then
		epollcount -j "${OPTIONS[@]}" -o report -- "$@" >blamed
		expect report '.findings == []' '.calls > 0'
		return
	fi
	for duration in "${DURATIONS[@]}"; do
		epollcount -j "${OPTIONS[@]}" ${duration:+-d "$duration"} -o report -- "$@" >blamed
		grep -q '"findings":\[\]' report || break
	done
	expect report ".findings | map(.kind) == [\"$kind\"]"
	[ ! -s blamed ] || expect_finding ".fd == $(cat blamed)"
}

expect_finding() {
	expect report "${@/#/.findings[0] | }"
}
