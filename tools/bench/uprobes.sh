# shellcheck shell=bash
# On this machine itself: what it adds to a call of a user function to count it, or to time it.

CALLS=20000

# trace_calls TRACER PID: probes `function`.
trace_calls() {
	local busy=$BUILD/workloads/busy ours=(probesample record -p "$2" -x busy "$function")
	case $1 in
	count) exec "${ours[@]}" -f 0 -o "$BUILD/bench.data" ;;
	exact) exec "${ours[@]}" -f 0 -o "$BUILD/bench.data" --exact-address ;;
	exits) exec "${ours[@]}" --return --hist duration ;;
	uretprobe) exec "${ours[@]}" --uretprobe --hist duration ;;
	perf) exec perf stat -e "probekit_bench:$function" -p "$2" ;;
	bpftrace) exec bpftrace -p "$2" -e "uprobe:$busy:$function { @ = count(); }" ;;
	bpftrace-return) exec bpftrace -p "$2" -e "uprobe:$busy:$function { @start[tid] = nsecs; }
		uretprobe:$busy:$function { @ = hist(nsecs - @start[tid]); delete(@start, tid); }" ;;
	esac
}

# compare_hits FUNCTION FIGURE TARGET OTHER_TRACER...
compare_hits() (
	local function=$1 rank tracer
	perf probe -q -x "$BUILD/workloads/busy" -a "probekit_bench:$function=$function"
	trap 'perf probe -q -d "probekit_bench:*"' EXIT
	run_rounds trace_calls "probed $CALLS" count perf bpftrace "${@:4}"
	# A tracer that had not attached in time would seem to cost nothing.
	for tracer in count perf bpftrace "${@:4}"; do
		[ "$tracer" = bpftrace-return ] || grep -qw $((10 * CALLS)) <(tr -d , <"$BUILD/bench.$tracer.out") ||
			die "$tracer missed calls"
	done
	for rank in best median; do
		for tracer in bpftrace perf; do
			show_added "probesample, a hit on $function" count $tracer $tracer "$2" $rank "$3"
		done
		for tracer in "${@:4}"; do
			echo "  $tracer adds $(added_natively "$tracer" "$2" $rank)"
		done
	done
)

compare_uprobes() {
	compare_hits starts_stepped 1 0.333 exact
	compare_hits starts_with_push 2 1 exits uretprobe bpftrace-return
}
