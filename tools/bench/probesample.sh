# shellcheck shell=bash
# In the guest: instructions that a probe adds to a call. One CPU runs the recorder too.
set -euo pipefail

ROUNDS=10000
USER_LOOP=(busy call "$ROUNDS" 0)
KERNEL_LOOP=(busy call "$ROUNDS" 1)

# added BARE COMMAND...: the loop's figure is the first thing printed.
added() {
	local bare=$1
	shift
	"$@" >output 2>errors || { cat errors >&2 && false; }
	echo $(($(head -n 1 output) - bare))
}

define_perf_probes() {
	echo 'p:probe/wait do_epoll_wait epfd=%di:s32' >/sys/kernel/tracing/kprobe_events
	perf probe -q -x /usr/bin/busy -a 'probe:victim=victim'
}

compare_rejected() {
	local bare ours theirs
	define_perf_probes
	bare=$("${USER_LOOP[@]}")
	ours=$(added "$bare" probesample record -x busy victim -f 'arg0 == 123456789' -- "${USER_LOOP[@]}")
	theirs=$(added "$bare" empty_probe /usr/bin/busy victim "${USER_LOOP[@]}")
	show_ratio 'probesample, a rejected uprobe hit' "$ours" 'an empty program' "$theirs" 1.1
	bare=$("${KERNEL_LOOP[@]}")
	ours=$(added "$bare" probesample record do_epoll_wait -f 'epfd == 7' -- "${KERNEL_LOOP[@]}")
	theirs=$(added "$bare" perf record -q -e probe:wait --filter 'epfd == 7' -- "${KERNEL_LOOP[@]}")
	show_ratio 'probesample, a rejected kprobe hit' "$ours" "perf's filter" "$theirs" 1
}

# compare_stacks KIND PERF_EVENT 'PROBESAMPLE ARGUMENTS' LOOP...
compare_stacks() {
	local kind=$1 event=$2 arguments bare ours theirs kept
	read -ra arguments <<<"$3"
	shift 3
	bare=$("$@")
	# The recorder goes first and its buffer is small, so that all its work falls within the loop
	# and no sample is lost.
	ours=$(added "$bare" probesample record "${arguments[@]}" -g --buffer 8M -j -- chrt -i 0 "$@")
	kept=$(tail -n 1 output | gojq .samples)
	theirs=$(added "$bare" perf record -q -N -B -m 8M -e "$event" \
		--call-graph dwarf,16384 -- chrt -i 0 "$@")
	kept+=" and $(perf script -G -F tid | wc -l)"
	rm perf.data
	show_ratio "probesample, a $kind sample with its stack ($kept of $ROUNDS kept)" "$ours" \
		'perf record --call-graph dwarf' "$theirs" 1
}

compare_kept() {
	define_perf_probes
	compare_stacks uprobe probe:victim '-x busy victim' "${USER_LOOP[@]}"
	compare_stacks kprobe probe:wait do_epoll_wait "${KERNEL_LOOP[@]}"
}

# Milliseconds of a whole run: with the mappings there before it, and with them made during it.
time_with_mappings() {
	local start
	busy keep-code "$1" 1000 >mapped &
	until [ -s mapped ]; do sleep 0.1; done
	start=${EPOCHREALTIME/./}
	probesample record -x busy victim -g -p $! -d 0.001 >/dev/null 2>&1
	kill $!
	rm mapped
	probesample record -x busy victim -g -- chrt -i 0 busy keep-code "$1" 0 >/dev/null 2>&1
	echo $(((${EPOCHREALTIME/./} - start) / 1000))
}

compare_mappings() {
	local bare
	# The first run also fills the kernel's caches.
	time_with_mappings 0 >/dev/null
	bare=$(time_with_mappings 0)
	show_ratio 'probesample, milliseconds added by 10,000 mappings' $(($(time_with_mappings 10000) - bare)) \
		2,500 $(($(time_with_mappings 2500) - bare)) 4.4
}

# under_bpftrace PROGRAM COMMAND...
under_bpftrace() {
	local tracer
	bpftrace -e "$1 BEGIN { printf(\"ready\\n\"); }" >traced 2>&1 &
	tracer=$!
	until grep -q ready traced; do kill -0 $tracer && sleep 0.5; done
	sleep 1
	"${@:2}"
	kill -TERM $tracer
	wait $tracer
}

# Each tracer watches the whole guest, and the hit is getppid's, number 110.
compare_tracepoints() {
	local loop=(questions getppid "$ROUNDS") bare ours job kind
	local -A probes=([tracepoint]=tracepoint:raw_syscalls:sys_enter [rawtracepoint]=rawtracepoint:sys_enter)
	local -A numbers=([tracepoint]=args.id [rawtracepoint]=arg1) filters=([rejected]='== 999' [counted]='== 110')
	bare=$("${loop[@]}")
	for job in rejected counted; do
		probesample record raw_syscalls:sys_enter -f "id ${filters[$job]}" --count-by id >/dev/null 2>ready &
		until grep -q tracing ready; do sleep 0.5; done
		ours=$(($("${loop[@]}") - bare))
		kill -TERM $!
		wait $!
		rm ready
		for kind in tracepoint rawtracepoint; do
			show_ratio "probesample, a tracepoint hit that is $job" "$ours" "bpftrace's $kind" \
				"$(added "$bare" under_bpftrace "${probes[$kind]} /${numbers[$kind]} ${filters[$job]}/ { @[${numbers[$kind]}] = count(); }" "${loop[@]}")" 1
		done
	done
}

milliseconds_of() {
	local start=${EPOCHREALTIME/./}
	"$@" >/dev/null 2>&1
	echo $(((${EPOCHREALTIME/./} - start) / 1000))
}

# Milliseconds in the system calls that make the links, and in those that close them.
compare_attaching() {
	local record=(probesample record -j __x64_sys_mount --calls 12) hooked attaching detaching
	strace -f -T -e trace=bpf,close -o calls "${record[@]}" -- true >report 2>/dev/null
	awk -v hooked="$(gojq .call_trace.hooked_functions report)" '
		{ time = substr($NF, 2) * 1000 }
		/BPF_LINK_CREATE/ && $(NF - 1) > 0 { attaching += time; is_link[$(NF - 1)] = 1 }
		match($2, /^close[(][0-9]+/) && is_link[fd = substr($2, 7, RLENGTH - 6)] { detaching += time; is_link[fd] = 0 }
		END { print hooked, int(attaching), int(detaching) }' calls >figures
	read -r hooked attaching detaching <figures
	show_ratio "probesample --calls, milliseconds to attach $hooked functions" "$attaching" 'a second' 1000 1
	show_ratio 'the same, to detach them' "$detaching" 'a second' 1000 1
	show_ratio 'the whole run, with decoding' "$(milliseconds_of "${record[@]}" -- true)" 'two functions' \
		"$(milliseconds_of "${record[@]}" --max-functions 2 -- true)" 0
}

# getppid() calls one function that can be hooked, __task_pid_nr_ns().
compare_callees() {
	local loop=(questions getppid "$ROUNDS") tracing=/sys/kernel/tracing callee=__task_pid_nr_ns bare outside root within
	bare=$("${loop[@]}")
	outside=$(added "$bare" probesample record __x64_sys_sync --calls 1 --also $callee -- "${loop[@]}")
	root=$(added "$bare" probesample record __do_sys_getppid --calls 1 --max-functions 1 --also vfs_statfs -f 'retval < 0' -- "${loop[@]}")
	within=$(added "$bare" probesample record __do_sys_getppid --calls 1 -f 'retval < 0' -- "${loop[@]}")
	echo $callee >$tracing/set_ftrace_filter
	echo function_graph >$tracing/current_tracer
	show_ratio 'probesample --calls, a hooked call outside any sampled one' "$outside" function_graph "$(added "$bare" "${loop[@]}")" 1
	show_ratio 'the same, within one' $((within - root)) function_graph "$(added "$bare" "${loop[@]}")" 0
}

# beside RECORD_OPTION...: the instructions of a call in a process that the run does not watch.
beside() {
	rm -f ready
	probesample record -x busy victim -f 0 "$@" >/dev/null 2>ready &
	until grep -qs tracing ready; do sleep 0.5; done
	"${USER_LOOP[@]}"
	kill -TERM $!
	wait $! || true
}

compare_unwatched() {
	local bare watched
	bare=$("${USER_LOOP[@]}")
	ln -s /usr/bin/busy watched
	mkfifo never
	./watched probed 1 &
	watched=$!
	show_ratio 'probesample, a call in an unwatched process, beside -p' "$(beside -p $watched)" 'no tracer' "$bare" 1
	show_ratio 'the same, beside a command that forks' \
		"$(beside -- sh -c 'busy call 1 0; echo tracing >&2; read -r _ <>never')" 'no tracer' "$bare" 1
	show_ratio 'the same, beside --comm' "$(beside --comm watched)" 'no tracer' "$bare" 1
	show_ratio 'the same, with --patch-all' "$(beside --comm watched --patch-all)" 'no tracer' "$bare" 0
	kill -KILL $watched
}

# Each of the command's processes waits for its probe.
compare_forking() {
	# shellcheck disable=SC2016
	local script=(sh -c 'for i in $(seq 100); do busy call 1 0; done') record=(probesample record -x libc.so.6 getppid)
	show_ratio 'probesample, milliseconds of a command that starts 100 processes' \
		"$(milliseconds_of "${record[@]}" -- "${script[@]}")" --patch-all \
		"$(milliseconds_of "${record[@]}" --patch-all -- "${script[@]}")" 0
}
