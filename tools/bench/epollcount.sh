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

compare_fprobe() {
	local loop=(busy waits 2000) bare other ours ours_other backend
	read -r bare other < <("${loop[@]}")
	for backend in fprobe tracepoint; do
		read -r ours ours_other < <(epollcount --backend $backend -o /dev/null -- "${loop[@]}")
		echo "epollcount on $backend adds $((ours - bare)) to a wait's $bare instructions, and to another call $((ours_other - other))"
	done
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
	taskset -c 0 busy waits 50000 1 &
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

# added TRACER COLUMN RANK: that one of its sorted figures, less the bare loop's.
added() {
	local name figures=()
	for name in "$1" bare; do
		figures+=("$(awk -v name="$name" -v column="$2" '$1 == name { print $column }' \
			"$BUILD/bench.rounds" | sort -n | sed -n "$3p")")
	done
	echo $((figures[0] - figures[1]))
}

# On this machine itself, in nanoseconds: 15 rounds, taken in turn. A shared machine is noisy,
# so both the best and the median are given.
compare_natively() {
	local tracers=(bare count default perf syscount bpftrace) tracer rank _
	for _ in {1..15}; do
		for tracer in "${tracers[@]}"; do
			echo "$tracer $(traced "$tracer")"
		done
	done >"$BUILD/bench.rounds"
	for rank in 1:best 8:median; do
		show_ratio "epollcount --count-only, ${rank#*:}" "$(added count 2 "${rank%:*}")" 'perf stat' "$(added perf 2 "${rank%:*}")" 1
		show_ratio "epollcount, ${rank#*:}" "$(added default 2 "${rank%:*}")" 'syscount -L' "$(added syscount 2 "${rank%:*}")" 0.7
		show_ratio "epollcount, ${rank#*:}" "$(added default 2 "${rank%:*}")" bpftrace "$(added bpftrace 2 "${rank%:*}")" 0.4
		for tracer in "${tracers[@]:1}"; do
			echo "  to another system call, $tracer adds $(added "$tracer" 3 "${rank%:*}")"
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
