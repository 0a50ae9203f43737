# shellcheck shell=bash
# needs: bpf_cookies !uprobe_links
# slow: yes
# machine: smp
# All three tools under faults: SIGKILL, blocked output, few privileges and hostile names.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

EACH_TOOL=('preemptlat --period 10ms' epollcount 'probesample record -x calls probed -g')
# Commands that write to standard output all the time.
TALKERS=('preemptlat --period 10ms -j 10ms' 'epollcount -j 10ms' 'probesample record -x calls probed --live -j')

# No BPF program, link or map, no kprobe and no preemptlat thread remains.
nothing_is_left() {
	[ -z "$(bpftool prog list)$(bpftool link list)$(bpftool map list | grep -v 'libbpf\|pid_iter\|^[[:space:]]')" ] &&
		! grep -q . /sys/kernel/debug/kprobes/list && ! grep -qs preemptlat /proc/[0-9]*/task/*/comm
}

# strace kills the tool at its Nth bpf() or perf_event_open(): while loading, attaching or running.
test_sigkill_at_any_moment() {
	local command calls total nth
	for command in "${EACH_TOOL[@]}" 'probesample record do_epoll_wait --return'; do
		for calls in bpf perf_event_open; do
			[[ $calls == bpf || $command == *probed* ]] || continue
			# shellcheck disable=SC2086
			strace -o traced -e trace=$calls $command -d 100ms >/dev/null 2>&1
			total=$(grep -c "^$calls" traced || true)
			# The number of bpf() calls at the end varies from run to run.
			[ $calls != bpf ] || total=$((total - 10))
			for nth in $(seq "$total" -$((total / 2 + 1)) 1); do
				# shellcheck disable=SC2086
				expect_status 137 strace -o traced -e trace=$calls -e "inject=$calls:signal=KILL:when=$nth" $command -d 1
			done
		done
		# shellcheck disable=SC2086
		start_tool report $command
		stop_tool KILL || true
		wait_until nothing_is_left
	done
	calls probed 1
}

test_closed_pipe() {
	local command
	calls probed 1000000 1000 &
	for command in "${TALKERS[@]}"; do
		# shellcheck disable=SC2086
		{ $command 2>err || echo $? >status; } | head -n 1 >/dev/null
		expect_equal "$(cat status)" 1
		expect_text err 'cannot write to standard output: Broken pipe'
	done
}

test_full_disk() {
	local command
	for command in 'preemptlat --period 10ms' epollcount 'probesample record vfs_read --hist count'; do
		# shellcheck disable=SC2086
		expect_refusal 1 'cannot write to /dev/full: No space' $command -o /dev/full -- true
	done
}

test_metrics_outlast_a_full_disk() {
	mkdir small
	mount -t tmpfs -o size=64k none small
	afterwards umount "$PWD/small"
	start_tool report epollcount --prom-file small/x.prom 100ms
	wait_until test -s small/x.prom
	wait_until sh -c 'cat /dev/zero >>small/ballast; grep -q "No space left.*trying again" report.err'
	waits fail 7
	expect_text small/x.prom '^epollcount_last_report_timestamp_seconds [0-9.]+$'
	rm small/ballast
	stop_tool TERM
	expect_text small/x.prom '^epollcount_calls_total\{comm="waits"\} 7$'
}

is_blocked_on_pipe() {
	grep -qs pipe_write "/proc/$1/wchan"
}

# with_stalled_reader WORK COMMAND...: nobody reads the tool's output while WORK runs.
with_stalled_reader() {
	rm -f pipe && mkfifo pipe
	exec 7<>pipe
	# shellcheck disable=SC2086
	start_tool pipe $2
	head -c 65536 /dev/zero | tr '\0' '\n' >&7 &
	calls probed 50
	wait_until is_blocked_on_pipe "$tool"
	eval "$1"
	cat pipe >report 7<&- &
	exec 7<&-
	stop_tool INT
	wait $!
}

test_stalled_reader() {
	with_stalled_reader 'waits children 20 50' 'epollcount -j 10ms'
	expect_lines report 'map(.calls) | add == 1000' 'map(.lost) | add == 0'
	with_stalled_reader 'calls probed 5000' 'probesample record -x calls probed --live -j --buffer 128K'
	expect_lines report '(map(select(.type == "sample")) | length) + last.lost == 5050' 'last.lost > 0'
	with_stalled_reader 'inject preempt 30000 3' 'preemptlat --period 10ms --threshold 15ms -j 10ms'
	expect_lines report '[.[].worst[] | select(.function // "" | endswith("_inject_preempt"))] | length >= 3'
}

test_target_execs_and_exits() {
	local target
	mkfifo go
	sh -c 'read -r _ <go; exec waits fail 6' &
	target=$!
	start_tool counts epollcount -j -p $target
	start_tool samples probesample record -j do_epoll_wait -g -p $target
	echo >go
	wait
	expect counts '.processes | map([.comm, .calls]) == [["waits", 6]]'
	expect_text samples.err 'every watched task has exited'
	probesample report -j >stacks
	expect stacks '.stacks[0] | .count == 6 and (.stack | index("fail_waits"))'
}

test_unreadable_spin_is_not_saturation() {
	loops writable 600000 12 >/dev/null &
	expect_status 0 as_nobody --inh-caps '+bpf,+perfmon' --ambient-caps '+bpf,+perfmon' epollcount -j -d 2
	expect out '.lost_by_cause.unreadable_loop > 0' '.processes | any(.full_batches > 100)' '.findings == []'
}

test_only_bpf_and_perfmon() {
	local bare=(as_nobody --inh-caps '+bpf,+perfmon' --ambient-caps '+bpf,+perfmon')
	loops writable 600000 >/dev/null &
	expect_status 0 "${bare[@]}" epollcount -j -d 1
	expect out '.calls > 0 and .lost_by_cause.unreadable_loop > 0'
	expect_text err 'cannot look into pid [0-9]+.*--check'
	expect_status 0 "${bare[@]}" epollcount --check
	expect_text out 'descriptors and stacks +no +missing CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH'
	expect_status 0 "${bare[@]/%perfmon/perfmon,+dac_read_search}" epollcount --check
	expect_text out 'descriptors and stacks +no +missing CAP_SYS_PTRACE, '
	expect_status 3 "${bare[@]}" preemptlat --check --engine canary
	expect_status 0 "${bare[@]}" preemptlat --check
	expect_text out 'engine: passive' 'engine canary +no .*CAP_SYS_NICE' 'kernel symbols +no .*CAP_SYSLOG'
	expect_status 3 "${bare[@]}" probesample --check
	expect_text out 'kprobes +no .*CAP_SYS_ADMIN.*perf_event_paranoid is 3' 'uprobes +no .*CAP_SYS_ADMIN'
	set_until_end /proc/sys/kernel/perf_event_paranoid 2
	"${bare[@]}" probesample record do_epoll_wait -j --comm waits -- waits fail 3 >report
	expect report '.samples == 3'
}

test_kptr_restrict() {
	set_until_end /proc/sys/kernel/kptr_restrict 2
	expect_status 0 preemptlat -j --period 10ms --threshold 15ms -- inject preempt 30000 1
	expect_text err kptr_restrict
	expect out '.over_threshold > 0' '[.worst[].stack[]] | all(. == "[unknown]" or startswith("bpf_prog_"))'
	epollcount -j -- waits fail 3 >report
	expect report '.calls == 3'
}

test_own_pid_namespace() {
	local inside=(unshare -pf --mount-proc)
	calls probed 1000000 10000 &
	"${inside[@]}" probesample record -x calls probed -g -d 1 >/dev/null
	probesample script -j >samples
	expect_lines samples 'length > 0 and all(.pid == null and .stack[0] == "probed")'
	"${inside[@]}" probesample record -x calls probed -g -- calls probed 1 >/dev/null
	probesample script -j >samples
	expect_lines samples 'length == 1' '.[0] | .pid < 9 and .stack[:2] == ["probed", "call_probed"]'
	"${inside[@]}" preemptlat -j --period 10ms --threshold 15ms -- inject preempt 30000 1 >report
	expect report '.worst | any(.comm == "inject" and .pid < 9)'
	"${inside[@]}" epollcount -j -- loops stall 400 0 >report
	expect report '.findings | any(.tid < 9 and (.stack | index("query_database")))'
	expect_refusal 3 'belongs to another PID namespace' unshare -pf epollcount -- true
}

test_hostile_names_in_every_output() {
	local name=$'a\033[2J"\n\xff<b>\\' shown='a.x1b\[2J".x0a.xff<b>' format
	cp /usr/bin/inject "$name"
	preemptlat --period 10ms --threshold 15ms -- "./$name" preempt 30000 1 >text
	expect_text text "$shown"
	probesample record do_epoll_wait -- waits hostile-name 1 >/dev/null
	for format in text folded; do
		probesample report --by comm --format $format >>text
	done
	probesample report --format perf-script >>text
	probesample script >>text
	cp /usr/bin/loops "$name"
	epollcount --prom-file x.prom -- "./$name" stall 400 0 >>text
	expect_equal "$(grep -c "$shown" text | awk '{ print ($1 >= 7) }')" 1
	expect_text x.prom '^epollcount_calls_total\{comm="a\\\\x1b\[2J\\"\\\\x0a\\\\xff<b>\\\\"\} 2$'
	cat x.prom >>text
	expect_no_text text $'\033|\xff'
}

test_intervals_of_an_aggregate_add_up() {
	probesample record -x calls probed --hist '(u8)arg2' --count-by 'arg1 & 1' --interval 50ms -j \
		--prom-file calls.prom -- calls probed 256 1000 >report
	expect_lines report 'length > 3' 'map(.hits) | add == 256' '[.[].counts[].count] | add == 256'
	expect_text calls.prom '^probesample_value_bucket\{probe="calls",key="1",le="15"\} 8$' \
		'^probesample_value_sum\{probe="calls",key="1"\} 16384$' '^probesample_hits_total\{probe="calls"\} 256$'
	expect_refusal 2 'takes no pids' probesample record do_epoll_wait --count-by pid --prom-file x.prom
	probesample record -x calls probed --count-by '(u8)arg2' --prom-file calls.prom -- calls probed 256 >/dev/null
	expect_text calls.prom 'key="\[other\]"\} 156$'
}
