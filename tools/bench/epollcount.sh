# shellcheck shell=bash
# What a tracer adds to an empty epoll_wait, to any other system call, and to a task switch.
set -euo pipefail

# In the guest, in instructions.
compare_fentry() {
	local loop=(busy waits 2000) bare other empty ours ours_other full
	read -r bare other < <("${loop[@]}")
	read -r empty _ < <(empty_probe - wait "${loop[@]}")
	read -r ours ours_other < <(epollcount --backend fentry --count-only -o /dev/null -- "${loop[@]}")
	show_ratio "epollcount --count-only on fentry, added to a wait's $bare instructions" \
		$((ours - bare)) 'an empty program' $((empty - bare)) 2
	read -r full ours_other < <(epollcount --backend fentry -o /dev/null -- "${loop[@]}")
	echo "  the default mode adds $((full - bare)), and to another call $((ours_other - other))"
}

compare_fprobe() {
	local loop=(busy waits 2000) bare other ours ours_other backend empty
	read -r bare other < <("${loop[@]}")
	for backend in fprobe tracepoint; do
		read -r ours ours_other < <(epollcount --backend $backend -o /dev/null -- "${loop[@]}")
		echo "epollcount on $backend adds $((ours - bare)) to a wait's $bare instructions, and to another call $((ours_other - other))"
	done
	read -r _ empty < <(empty_probe - entry,exit "${loop[@]}")
	show_ratio 'epollcount on tracepoint, added to another call' $((ours_other - other)) \
		'an empty pair of programs' $((empty - other)) 1.25
}

# switch_cost WAY [TRACER...]: the tracer watches the whole guest.
switch_cost() {
	local tracer
	[ $# -eq 1 ] || { "${@:2}" >/dev/null 2>&1 & tracer=$!; }
	sleep 5
	switches "$1" 200
	[ $# -eq 1 ] || { kill $tracer && wait $tracer; } || [ $? -eq 143 ]
}

compare_switches() {
	local way bare ours empty counting theirs
	bare=$(switch_cost yield)
	ours=$(switch_cost yield epollcount --comm nobody)
	empty=$(empty_probe - switch switches yield 200)
	show_ratio "added to an unwatched thread's switch of $bare instructions" $((ours - bare)) \
		'an empty program' $((empty - bare)) 2
	bare=$(switch_cost read)
	ours=$(switch_cost read epollcount --comm nobody)
	empty=$(empty_probe - switch,wakeup switches read 200)
	show_ratio "the same with its wake-up, of $bare" $((ours - bare)) 'an empty program on each' $((empty - bare)) 2
	# The difference from --no-diagnosis leaves out what the waits themselves cost.
	for way in wait handler; do
		bare=$(switch_cost $way)
		counting=$(switch_cost $way epollcount --no-diagnosis)
		ours=$(switch_cost $way epollcount)
		theirs=$(switch_cost $way offcputime)
		show_ratio "added to a watched thread's sleep in its $way, of $bare" $((ours - counting)) \
			offcputime $((theirs - bare)) 1
	done
}

# Its default mode's counts and histograms.
# shellcheck disable=SC2016
BPFTRACE_SCRIPT='
tracepoint:syscalls:sys_enter_epoll_wait /pid == $1/ { @calls[pid] = count(); @start[tid] = nsecs; }
tracepoint:syscalls:sys_exit_epoll_wait /@start[tid]/ {
	@waits[pid] = hist(nsecs - @start[tid]);
	@results[pid, args.ret] = count();
	delete(@start, tid);
}'

# trace_waits TRACER PID
trace_waits() {
	case $1 in
	count) exec epollcount --backend tracepoint --count-only -p "$2" ;;
	default) exec epollcount --backend tracepoint -p "$2" ;;
	empty) exec empty_probe - entry,exit tail -f --pid "$2" /dev/null ;;
	perf) exec perf stat -e syscalls:sys_enter_epoll_wait -p "$2" ;;
	syscount) exec syscount -L -p "$2" ;;
	bpftrace) exec bpftrace -e "$BPFTRACE_SCRIPT" "$2" ;;
	esac
}

compare_natively() {
	local tracers=(count default empty perf syscount bpftrace) tracer rank
	run_rounds trace_waits 'waits 50000 1' "${tracers[@]}"
	for rank in best median; do
		show_added "epollcount --count-only" count 'perf stat' perf 1 $rank 1
		show_added epollcount default 'syscount -L' syscount 1 $rank 0.7
		show_added epollcount default bpftrace bpftrace 1 $rank 0.5
		show_added "epollcount, to another call" default 'an empty pair of programs' empty 2 $rank 1.25
		for tracer in "${tracers[@]}"; do
			echo "  to another system call, $tracer adds $(added_natively "$tracer" 2 $rank)"
		done
	done
}

compare_startup() {
	local our_ms our_kb their_ms their_kb
	read -r our_ms our_kb < <(fastest epollcount --backend tracepoint -- true)
	# shellcheck disable=SC2016
	read -r their_ms their_kb < <(fastest bpftrace -e "${BPFTRACE_SCRIPT/'$1'/cpid}" -c /usr/bin/true)
	show_ratio 'epollcount -- true, milliseconds' "$our_ms" bpftrace "$their_ms" 0.25
	show_ratio 'epollcount -- true, kilobytes' "$our_kb" bpftrace "$their_kb" 0.25
}
