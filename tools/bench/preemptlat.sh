# shellcheck shell=bash
# In the guest: what each engine adds to a round of a workload, beside the kernel's own tracer.
set -euo pipefail

TRACING=/sys/kernel/tracing
ROUNDS=50000

# The kernel finishes booting, attaching and freeing in the background.
settle() {
	sleep 1
}

under_tracer() {
	echo 0 >$TRACING/options/function-trace
	echo 1000 >$TRACING/osnoise/timerlat_period_us
	echo "$1" >$TRACING/current_tracer
	settle
	busy "$2" $ROUNDS
	echo nop >$TRACING/current_tracer
}

# compare WORKLOAD TRACER TARGET OPTION...; a target of 0 is none
compare() {
	local workload=$1 tracer=$2 target=$3 bare theirs ours
	shift 3
	settle
	bare=$(busy "$workload" $ROUNDS)
	ours=$(preemptlat "$@" -o report -- sh -c "sleep 1; busy $workload $ROUNDS")
	theirs=$(under_tracer "$tracer" "$workload")
	show_ratio "preemptlat $*, added to $workload's $bare instructions" $((ours - bare)) \
		"$tracer" $((theirs - bare)) "$target"
}
