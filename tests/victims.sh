# shellcheck shell=bash
# What the tests of preemptlat's victims share.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# start_victim COMMAND...: its pid is in `stopped`, and what it prints goes to `timed`.
start_victim() {
	start_stopped "$@" >timed
}

# beside_victim SCRIPT OPTION...: lets the victim run beside the script, and waits for both.
beside_victim() {
	preemptlat -j "${@:2}" -- sh -c "kill -CONT $stopped; sleep 0.05; $1; until [ -s timed ]; do sleep 0.05; done" >report
}

# expect_worst_wait CONDITION...
# With PREEMPT_RT, a timer interrupt can come while the program for a threaded timer runs, and is missed.
expect_worst_wait() {
	local victim=".victims[] | select(.tid == $stopped)" own
	own=$(cat timed)
	note "worst wait, $(uname -r): ours $(gojq "$victim.max_ns" report) ns, its own $own"
	expect report "$victim | (.max_ns - $own | fabs) <= ([$own / 100, 50000] | max)" \
		"$victim | .pid == $stopped and .comm == \"victim\" and (.buckets | map(.count) | add) == .count" \
		'.lost == if .preemption_model == "rt" then .lost_by_cause.missed_event else 0 end' \
		"${@/#/$victim | }"
}
