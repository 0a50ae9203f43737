# shellcheck shell=bash
# What a tracer adds to an empty epoll_wait, and to any other system call.
set -euo pipefail

# In the guest, in instructions.
compare_fentry() {
	local loop=(busy waits 2000) bare other empty ours ours_other full
	read -r bare other < <("${loop[@]}")
	read -r empty _ < <(empty_probe - - "${loop[@]}")
	read -r ours ours_other < <(epollcount --backend fentry --count-only -o /dev/null -- "${loop[@]}")
	show_ratio "epollcount --count-only on fentry, added to a wait's $bare instructions" \
		$((ours - bare)) 'an empty program' $((empty - bare)) 2
	read -r full ours_other < <(epollcount --backend fentry -o /dev/null -- "${loop[@]}")
	echo "  the default mode adds $((full - bare)), and to another call $((ours_other - other))"
}

# Its default mode's counts and histograms.
# shellcheck disable=SC2016
BPFTRACE_SCRIPT='
tracepoint:syscalls:sys_enter_epoll_wait /pid == $1/ { @calls[pid] = count(); @start[tid] = nsecs; }
tracepoint:syscalls:sys_exit_epoll_wait /@start[tid]/ {
	@waits[pid] = hist(nsecs - @start[tid]);
	@results[pid, args->ret] = count();
	delete(@start[tid]);
}'

# traced TRACER: runs the loop under it, aimed at that one process, and prints the loop's figures.
traced() {
	local loop tracer=''
	taskset -c 0 busy waits 200000 1 &
	loop=$!
	sleep 0.1
	case $1 in
	count) epollcount --backend tracepoint --count-only -p $loop & ;;
	default) epollcount --backend tracepoint -p $loop & ;;
	perf) perf stat -e syscalls:sys_enter_epoll_wait -p $loop & ;;
	syscount) syscount -L -p $loop & ;;
	bpftrace) bpftrace -e "$BPFTRACE_SCRIPT" $loop & ;;
	esac >"$BUILD/bench.out" 2>&1
	[ "$1" = bare ] || tracer=$!
	sleep 2
	[ -z "$tracer" ] || kill -0 "$tracer" || die "$1 failed: $(cat "$BUILD/bench.out")"
	kill -CONT $loop
	wait $loop
	[ -z "$tracer" ] || kill -TERM "$tracer" 2>/dev/null || true
	wait
}

# On this machine itself, in nanoseconds: the medians of five rounds, taken in turn.
compare_natively() {
	local -A wait_ns other_ns
	local tracers=(bare count default perf syscount bpftrace) tracer _
	for _ in 1 2 3 4 5; do
		for tracer in "${tracers[@]}"; do
			echo "$tracer $(traced "$tracer")"
		done
	done >"$BUILD/bench.rounds"
	for tracer in "${tracers[@]}"; do
		wait_ns[$tracer]=$(awk -v name="$tracer" '$1 == name { print $2 }' "$BUILD/bench.rounds" | sort -n | sed -n 3p)
		other_ns[$tracer]=$(awk -v name="$tracer" '$1 == name { print $3 }' "$BUILD/bench.rounds" | sort -n | sed -n 3p)
	done
	for tracer in "${tracers[@]:1}"; do
		wait_ns[$tracer]=$((wait_ns[$tracer] - wait_ns[bare]))
		echo "$tracer adds $((other_ns[$tracer] - other_ns[bare])) ns to another system call's ${other_ns[bare]}"
	done
	show_ratio "epollcount --count-only, added to a wait's ${wait_ns[bare]} ns" "${wait_ns[count]}" 'perf stat' "${wait_ns[perf]}" 1
	show_ratio 'epollcount' "${wait_ns[default]}" 'syscount -L' "${wait_ns[syscount]}" 0.7
	show_ratio 'epollcount' "${wait_ns[default]}" bpftrace "${wait_ns[bpftrace]}" 0.4
}

compare_startup() {
	local our_ms our_kb their_ms their_kb
	read -r our_ms our_kb < <(fastest epollcount --backend tracepoint -- true)
	# shellcheck disable=SC2016
	read -r their_ms their_kb < <(fastest bpftrace -e "${BPFTRACE_SCRIPT/'$1'/cpid}" -c /usr/bin/true)
	show_ratio 'epollcount -- true, milliseconds' "$our_ms" bpftrace "$their_ms" 0.25
	show_ratio 'epollcount -- true, kilobytes' "$our_kb" bpftrace "$their_kb" 0.25
}
