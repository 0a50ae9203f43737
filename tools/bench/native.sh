# shellcheck shell=bash
# Times a loop of `busy` on this machine itself, in nanoseconds, under one tracer after another.
# A shared machine is noisy, so there are many rounds, and both the best and the median are given.

# can_run_natively CHECK_COMMAND...
can_run_natively() {
	# bpftrace needs tracefs, and listing its events makes perf mount that.
	"$@" >/dev/null 2>&1 && perf list tracepoint >/dev/null && [ -e /sys/kernel/tracing/available_events ] && return
	say "skipping the native benchmarks of $1: they need root and tracefs"
	false
}

# traced FUNCTION TRACER LOOP_ARGUMENT...: the function aims that tracer at the loop's one process.
traced() {
	local loop tracer=''
	taskset -c 0 busy "${@:3}" &
	loop=$!
	sleep 0.1
	if [ "$2" != bare ]; then
		"$1" "$2" $loop >"$BUILD/bench.$2.out" 2>&1 &
		tracer=$!
		sleep 2
		kill -0 $tracer || { kill -KILL $loop; die "$2 failed: $(cat "$BUILD/bench.$2.out")"; }
	fi
	kill -CONT $loop
	wait $loop
	[ -z "$tracer" ] || kill -INT $tracer 2>/dev/null || true
	wait
}

# run_rounds FUNCTION 'LOOP_ARGUMENT...' TRACER...
run_rounds() {
	local loop tracer figures _
	read -ra loop <<<"$2"
	for _ in {1..15}; do
		for tracer in bare "${@:3}"; do
			figures=$(traced "$1" "$tracer" "${loop[@]}")
			echo "$tracer $figures"
		done
	done >"$BUILD/bench.rounds"
}

# added_natively TRACER FIGURE best|median: the loop's first or second figure, less the bare loop's.
added_natively() {
	local name figures=()
	local -A ranks=([best]=1 [median]=8)
	for name in "$1" bare; do
		figures+=("$(awk -v name="$name" -v figure="$2" '$1 == name { print $(figure + 1) }' \
			"$BUILD/bench.rounds" | sort -n | sed -n "${ranks[$3]}p")")
	done
	echo $((figures[0] - figures[1]))
}

# show_added WHAT TRACER PEER_NAME PEER FIGURE RANK TARGET
show_added() {
	show_ratio "$1, $6" "$(added_natively "$2" "$5" "$6")" "$3" "$(added_natively "$4" "$5" "$6")" "$7"
}
