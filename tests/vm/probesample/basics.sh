# shellcheck shell=bash
# machine: smp
# probesample's main jobs: kernel and user probes, filters, stacks and losses.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# BPF's fetch-and-add came in 5.12.
usual_counting() {
	has bpf_cookies && echo global || echo per-thread
}

# needs: any
# needs: bpf_cookies !kprobe_links
# needs: !bpf_cookies
# needs: realtime
test_every_second_call() {
	probesample record do_epoll_wait --every 2 -a arg0 -j -- waits fail 111 >report
	expect report '.hits == 111' '.matched == 111' '.samples == 56' '.lost == 0' \
		".counting == \"$(usual_counting)\"" \
		'.sites | length == 1 and (.[0] | .hits == 111 and .samples == 56)'
	probesample script -j >samples
	expect_lines samples 'map(.args.arg0) == [range(-1; -112; -2)]' \
		'all(.type == "sample" and .comm == "waits" and .pid == .tid)' \
		'all(.stack == ["do_epoll_wait"])' 'map(.time_ns) | . == sort'
	probesample report -j >stacks
	expect stacks '.samples == 56' '.stacks[0].count == 56' '.cut_short == false'
	expect_equal "$(stat -c %a probesample.data)" 600
}

# epfd is an int, so its register holds no negative number: BTF gives the type.
# needs: any
# needs: bpf_cookies !kprobe_links
# needs: !bpf_cookies
# needs: realtime
# needs: frame_pointer_unwinder
test_kernel_filter_and_stack() {
	probesample record do_epoll_wait -f 'arg0 < -50 && arg2 == 1' -g -j -- waits fail 100 >report
	expect report '.hits == 100' '.matched == 50' '.unknown == 0' '.samples == 50'
	probesample report -j >stacks
	expect stacks '.stacks | length == 1' '.stacks[0].stack_cut_short == false' \
		'.stacks[0].stack | .[:2] == ["do_epoll_wait", "__x64_sys_epoll_wait"]' \
		'.stacks[0].stack | join(" ") | test("entry_SYSCALL_64\\w* epoll_wait fail_waits main .* _start$")'
	probesample script >text
	expect_text text 'waits  pid: [0-9]+ .* arg0=-51 arg2=1$' '^ +fail_waits$'

	perf script -i probesample.data -F comm,ip,sym >text
	expect_equal "$(grep -c ' do_epoll_wait$' text) $(grep -c ' fail_waits$' text)" '50 50'
	perf report -i probesample.data --stdio >text
	expect_text text '^# Samples: 50 ' '100.00% +waits .* do_epoll_wait'
}

# needs: any
# needs: bpf_cookies !uprobe_links
# needs: !bpf_cookies
test_user_arguments() {
	probesample record -x calls probed -a arg1,arg2,arg4,arg5 -j \
		-f '(int)arg0 < -2 && 100 / ((u8)arg2 - 5) != 0' -- calls probed 8 >report
	expect report '.hits == 8' '.matched == 4' '.unknown == 1' '.samples == 4'
	probesample script -j >samples
	expect_lines samples 'map(.args.arg2) == [3, 4, 6, 7]' \
		'.[0].args == {arg1: "1152921504606846979", arg2: 3, arg4: 5, arg5: 6}'
	expect_status 0 probesample record -x calls probed -f 'arg0 < -2' -- true
	expect_text err 'write \(int\)arg0'
}

# needs: any
# needs: !bpf_cookies
test_every_across_threads() {
	probesample record -x calls probed --every 300 -j -- calls threads 4 1000 >report
	expect report '.hits == 4000' '.samples == if .counting == "global" then 14 else 16 end'
	probesample record -x calls probed --every 300 --counting per-thread -j -- \
		calls threads 4 1000 >report
	expect report '.counting == "per-thread"' '.hits == 4000' '.samples == 16'
}

# needs: any
# needs: bpf_cookies !uprobe_links
# needs: !bpf_cookies
# needs: realtime
test_malloc_callers() {
	probesample record -x libc.so.6 malloc -f 'arg0 > 50000' -g -- calls allocate 7 3 >/dev/null
	probesample report -j >stacks
	expect stacks '.samples == 10' '[.stacks[].count] == [7, 3]' \
		'.stacks[0].stack[:6] == ["malloc", "inner", "middle", "outer", "allocate", "main"]' \
		'.stacks[1].stack[:4] == ["malloc", "inner", "allocate", "main"]'
}

# `calls`, built with -mbranch-protection=standard: each function signs its return address.
# needs: pointer_auth
test_signed_return_addresses() {
	local way
	for way in '-x libc.so.6 malloc -f arg0>70000 -g' '-x libc.so.6 malloc -f arg0>70000 --call-graph fp' \
		'-x signed_calls inner -g' '-x signed_calls inner --return -g'; do
		# shellcheck disable=SC2086
		probesample record $way -- signed_calls allocate 2 0 >/dev/null
		probesample script -j >samples
		expect_lines samples 'length == 2' 'all(.stack - ["malloc"] | .[:5] == ["inner", "middle", "outer", "allocate", "main"])'
	done
	probesample record -x signed_calls middle --return -- signed_calls allocate 2 0 >/dev/null
	probesample script -j >samples
	expect_lines samples 'all(.stack == ["middle", "outer"])'
	probesample record -x signed_calls outer --calls 2 -- signed_calls allocate 2 0 >/dev/null
	probesample script -j >samples
	expect_lines samples 'all(.calls | map([.function, .via]) | .[-2:] == [["middle", null], ["inner", null]])'
}

test_malloc_in_a_real_program() {
	probesample record -x libc.so.6 malloc -g -j -- bash -c 'true' >report
	expect report '.samples > 100' '.samples == .hits'
	probesample report -j >stacks
	expect stacks '.stacks | all(.stack[0] == "malloc" and .stack[-1] == "_start")' \
		'.stacks | any(.stack[1] == "xmalloc" and (.stack | index("initialize_shell_variables")))'
	probesample report -n 1 >text
	expect_text text '^[0-9.]+%  samples: [0-9]+$' '^ +xmalloc$'
}

# needs: any
# needs: bpf_cookies !uprobe_links
test_signal_frames_and_deep_stacks() {
	probesample record -x calls probed -g -- sh -c 'calls signal; calls recurse 500' >/dev/null
	probesample script -j >samples
	expect_lines samples \
		'.[0] | .stack[:3] == ["probed", "call_probed", "handler"] and .stack[-1] == "_start"' \
		'.[0] | (.stack | index("call_in_handler")) and (.stack_cut_short | not)' \
		'.[1] | .stack_cut_short and (.stack[2:] | unique == ["recurse"] and length > 50)'
}

has_samples() {
	probesample script -j >samples 2>/dev/null
	[ "$(wc -l <samples)" -eq "$1" ]
}

test_killed_recorder_keeps_symbols() {
	cp /usr/bin/calls gone
	start_tool report probesample record -x ./gone probed -g -a arg4
	./gone probed 25
	wait_until has_samples 25
	stop_tool KILL || true
	rm gone
	chmod 644 probesample.data
	expect_status 0 as_nobody probesample report -j
	expect out '.samples == 25' '.cut_short' '.hits == null' \
		'.stacks[0].stack[:3] == ["probed", "call_probed", "main"]'
	expect_text err 'was cut short'
	expect_equal "$(perf script -i probesample.data -G -F comm | wc -l)" 25
}

# needs: any
# needs: !uprobe_links
test_running_process_with_deleted_file() {
	cp /usr/bin/calls gone
	start_stopped ./gone stopped 30 1000
	ln gone other
	rm gone
	start_tool report probesample record -x gone probed -g -j -p "$stopped"
	./other probed 5
	kill -CONT "$stopped"
	wait "$tool"
	expect report '.hits == 30' '.samples == 30'
	probesample report -j >stacks
	expect stacks '.stacks[0].stack[:2] == ["probed", "call_probed"]'
}

# needs: any
# needs: !bpf_cookies
test_full_buffer_is_counted() {
	start_tool report probesample record -x calls probed -g --buffer 128K -j
	kill -STOP "$tool"
	calls probed 200
	kill -CONT "$tool"
	stop_tool INT
	expect report '.hits == 200' '.lost > 100' '.samples + .lost == 200' \
		'.lost_by_cause.buffer_full == .lost'
	expect_status 0 probesample script
	expect_text err "$(gojq .lost report) samples or hits were lost"
}

test_own_writes_are_not_sampled() {
	probesample record vfs_write -d 500ms >/dev/null
	probesample script -j >samples
	expect_lines samples 'any(.comm == "probesample") | not'
	probesample record vfs_write -j -- sh -c 'echo one >a; echo two >b' >report
	expect report '.hits == 2'
	[ -s probesample.data.old ]
}

# needs: any
# needs: ftrace_switch
test_refused_without_kprobes() {
	expect_refusal 2 'no function no_such_thing in the kernel' probesample record no_such_thing
	expect_refusal 2 'the arguments are epfd, events, maxevents, t' probesample record do_epoll_wait -a arg4
	expect_refusal 3 'cannot probe do_int3' probesample record do_int3 -d 1
	if has ftrace_switch; then
		set_until_end /proc/sys/kernel/ftrace_enabled 0
		expect_refusal 3 'sysctl kernel.ftrace_enabled=1' probesample record do_epoll_wait -d 1
	fi
	hide /sys/bus/event_source/devices
	expect_refusal 3 'no kprobes.*CONFIG_KPROBE_EVENTS=y' probesample record do_epoll_wait -d 1
	expect_refusal 3 'no uprobes.*CONFIG_UPROBE_EVENTS=y' probesample record -x calls probed -d 1
	[ ! -e probesample.data ]
}
