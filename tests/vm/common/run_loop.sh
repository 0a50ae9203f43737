# shellcheck shell=bash
# needs: sanitizers
# machine: smp
# The shared run loop (targets, commands, intervals, refusals), mostly tested through epollcount.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

COUNT=(epollcount -j)
EACH_TOOL=(epollcount preemptlat 'probesample record -x calls probed')

# needs: sanitizers
# needs: trampolines preempt_none !graph_fprobes
test_watch_processes_and_threads() {
	local whole
	start_stopped waits stopped 10 5
	whole=$stopped
	start_stopped waits stopped 20 7
	start_tool report "${COUNT[@]}" -p "$whole" -t "$stopped"
	waits fail 1000
	kill -CONT "$whole" "$stopped"
	wait "$tool"
	expect report "[.processes[] | [.pid, .calls]] == [[$stopped, 20], [$whole, 15]]"
}

# needs: sanitizers
# needs: trampolines preempt_none !graph_fprobes
test_watch_cgroup_name_and_cpu() {
	make_cgroup /sys/fs/cgroup/app
	make_cgroup /sys/fs/cgroup/app/worker
	cp /usr/bin/waits a-name-beyond-the-limit
	start_tool report "${COUNT[@]}" -c /app --comm a-name-beyond-the-limit -C 1
	in_cgroup /sys/fs/cgroup/app/worker taskset 2 ./a-name-beyond-the-limit fail 1
	in_cgroup /sys/fs/cgroup/app taskset 2 ./a-name-beyond-the-limit fail 2
	in_cgroup /sys/fs/cgroup/app taskset 1 ./a-name-beyond-the-limit fail 10
	in_cgroup /sys/fs/cgroup/app taskset 2 waits fail 100
	taskset 2 ./a-name-beyond-the-limit fail 1000
	stop_tool INT
	expect report '.calls == 3'
}

is_noted() {
	grep -q "\"kind\":\"$1\"" report
}

# As when a service is restarted.
test_cgroup_that_is_made_anew() {
	local directory
	mkdir v1
	mount -t cgroup -o none,name=restarted none v1
	afterwards umount "$PWD/v1"
	for directory in /sys/fs/cgroup/app "$PWD/v1/app"; do
		make_cgroup "$directory"
		start_tool report "${COUNT[@]}" -c "$directory" 200ms
		in_cgroup "$directory" waits fail 3
		wait_until rmdir "$directory"
		wait_until is_noted cgroup_removed
		mkdir "$directory"
		wait_until is_noted cgroup_replaced
		in_cgroup "$directory" waits fail 40
		stop_tool INT
		expect_lines report 'map(.calls) | add == 43' 'map(.lost_by_cause.cgroup_replaced) | add == 1'
	done
}

# needs: sanitizers
# needs: trampolines preempt_none !graph_fprobes
test_command_and_descendants_only() {
	mkfifo ready finished
	{ cat ready && waits fail 1000 && echo >finished; } &
	"${COUNT[@]}" -o report -- sh -c 'echo >ready; (setsid waits children 3 2 &) | cat; cat finished'
	expect report '.calls == 6' '.command_status == 0'
}

# needs: sanitizers
# needs: trampolines preempt_none !graph_fprobes
test_ids_of_own_pid_namespace() {
	# shellcheck disable=SC2016
	unshare -pf --mount-proc "${COUNT[@]}" -- \
		sh -c 'echo $$ >pid; unshare -pf waits fail 3; exec waits fail 5' >report
	expect report '.calls == 8' ".processes[0].pid == $(cat pid)" '.processes[1].pid < 9'
}

test_command_status() {
	expect_status 5 "${COUNT[@]}" -- sh -c 'exit 7'
	expect out '.command_status == 7'
	expect_status 5 "${COUNT[@]}" -- no-such-program
	expect out '.command_status == 127'
	expect_text err 'cannot run no-such-program'
	expect_status 0 "${COUNT[@]}" -d 200ms -- sleep 100
	expect out '.command_status == 143'
}

test_intervals_and_fixed_keys() {
	"${COUNT[@]}" 200ms 3 >report
	expect_lines report 'length == 3' \
		'all(.type == "report" and .schema == 1 and .tool == "epollcount" and .host == "guest")' \
		'all(.time | fromdate > 0)' 'map(.duration_ns) | add >= 600000000'
	expect_refusal 1 'cannot write to /dev/full: No space' "${COUNT[@]}" -o /dev/full -- true
}

test_hostile_names_stay_text() {
	without_preemption epollcount --backend tracepoint -T -- waits hostile-name 2 >text
	expect_text text '^time: ' 'a\\x1b\[2J"\\x0a\\xff<b> +4 .* EBADF=4$'
	expect_no_text text $'\033'
	"${COUNT[@]}" -- waits hostile-name 2 >report
	expect report '.processes[0].comm == "a\u001b[2J\"\n\\xff<b>"'
}

# needs: sanitizers
# needs: trampolines preempt_none !graph_fprobes
test_refused_without_privileges() {
	local command
	for command in "${EACH_TOOL[@]}"; do
		# shellcheck disable=SC2086
		expect_refusal 3 'missing CAP_BPF and CAP_PERFMON: run as root' \
			as_nobody $command -- touch ran
	done
	[ ! -e ran ]
	expect_status 3 as_nobody epollcount --check -j
	expect out '.usable == false' '.checks[0] | .name == "privileges" and (.ok | not)'
	as_nobody --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon \
		"${COUNT[@]}" -- waits fail 4 >report
	expect report '.calls == 4'
}

# needs: sanitizers
# needs: trampolines preempt_none !graph_fprobes
test_refused_without_btf() {
	local command
	cp /sys/kernel/btf/vmlinux types
	hide /sys/kernel/btf
	for command in "${EACH_TOOL[@]}"; do
		# shellcheck disable=SC2086
		expect_refusal 3 'no BTF.*CONFIG_DEBUG_INFO_BTF=y.*--btf FILE' $command -- touch ran
	done
	[ ! -e ran ]
	epollcount --btf types -j -- waits fail 4 >report
	expect report '.calls == 4'
}

# As root, where a mistake would trace everything.
test_bad_usage_traces_nothing() {
	local arguments
	for arguments in '-p abc' '-c no/such/cgroup' '-d 5x' '-C 99'; do
		# shellcheck disable=SC2086
		expect_status 2 strace -o calls -e trace=bpf,perf_event_open epollcount $arguments
		expect_no_text calls 'bpf\(|perf_event_open\('
	done
}

test_check() {
	preemptlat --check -j >report
	expect report '.usable' '.checks | any(.name == "engine canary" and .ok)'
	probesample --check >text
	expect_text text 'usable: yes' 'counting global +yes'
	[ ! -e probesample.data ]
	hide /sys/bus/event_source/devices/kprobe
	probesample --check -j >report
	expect report '.usable' '.notes | map(.kind) == ["only_uprobes"]' '.checks | any(.name == "kprobes" and (.ok | not))'
	expect_status 3 probesample record --check do_epoll_wait
	hide /sys/bus/event_source/devices/uprobe
	expect_status 3 probesample --check
}
