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

# switch_costs [TRACER...]: a round of two switches between ordinary processes; and between real-time
# threads, a switch by a yield and one with its wake-up. A third task waits meanwhile, which costs us more.
switch_costs() {
	local tracer round waiter
	[ $# -eq 0 ] || { "$@" >/dev/null 2>&1 & tracer=$!; }
	sleep 5
	round=$(busy ping-pong 20000)
	busy spin 60000 &
	waiter=$!
	echo "$(switches yield 200) $(switches read 200) $round"
	kill $waiter
	[ $# -eq 0 ] || { kill $tracer && wait $tracer; } || [ $? -eq 143 ]
}

compare_switches() {
	local ways=('a yield' 'a switch with its wake-up' 'a round of ping-pong') bare theirs ours options i
	read -ra bare < <(switch_costs)
	read -ra theirs < <(switch_costs runqslower)
	for options in '--engine canary --victims' '--engine passive'; do
		# shellcheck disable=SC2086
		read -ra ours < <(switch_costs preemptlat $options)
		for i in "${!ways[@]}"; do
			show_ratio "preemptlat $options on $(uname -r), added to ${ways[i]} of ${bare[i]}" \
				$((ours[i] - bare[i])) runqslower $((theirs[i] - bare[i])) 1
		done
	done
}
