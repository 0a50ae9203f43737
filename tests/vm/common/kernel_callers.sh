# shellcheck shell=bash
# slow: yes
# machine: counted
# Kernel stacks have each caller once, whichever unwinder and mitigations the kernel has.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# The routine that clears a buffer is in assembly, and has no frame.
CLEARING_ZEROS='(rep_stos_alternative|__arch_clear_user) read_zero vfs_read'

# stacks_of FUNCTION OPTION...: leaves the distinct stacks of FUNCTION's samples in `stacks`.
stacks_of() {
	probesample record -j "${@:2}" -- failures rounds 1 1 >report 2>err
	probesample script -j 2>err | gojq -c "select(.name == \"$1\") | {stack, stack_cut_short}" | sort -u >stacks
}

expect_callers_of_vfs_write() {
	expect stacks '.stack_cut_short | not' '.stack | index("fail_in_rounds") != null' \
		'.stack | join(" ") | test("^vfs_write ksys_write (__(x64|arm64)_sys_write )?(x64_sys_call |do_syscall_64 |invoke_syscall)")'
}

# needs: frame_pointer_unwinder
# needs: retpolines
# needs: arm64
# needs: pointer_auth
test_entry_and_exit() {
	stacks_of vfs_write vfs_write -g
	expect_callers_of_vfs_write
	stacks_of vfs_write vfs_write -g --return
	expect_callers_of_vfs_write
	expect report '.sites[0].returns_by == "exits"'
}

# needs: frame_pointer_unwinder
# needs: arm64
test_caller_of_the_code_that_faulted() {
	local side site
	for side in '' --return; do
		probesample record -j handle_mm_fault $side --count-by kstack -- dd if=/dev/zero of=/dev/null bs=1M count=1 >report 2>err
		expect report ".counts[0] | .count >= 250 and (.key | join(\" \") | test(\" $CLEARING_ZEROS \"))"
	done
	for site in handle_mm_fault 'handle_mm_fault --return' 'handle_mm_fault --calls 1' 'kmem:mm_page_alloc -a comm'; do
		# shellcheck disable=SC2086
		probesample record -g $site -- dd if=/dev/zero of=/dev/null bs=1M count=1 >/dev/null 2>err
		probesample script -j 2>err | gojq -c '.stack | select(index("vfs_read")) | join(" ")' >stacks
		expect_lines stacks "map(select(test(\" $CLEARING_ZEROS \"))) | length >= 250" 'any(test("unknown.* vfs_read")) | not'
	done
}

# needs: frame_pointer_unwinder
# needs: pointer_auth
test_callers_beneath_an_interrupt_in_a_fault() {
	local site
	for site in hrtimer_interrupt timer:hrtimer_expire_entry; do
		probesample record -j $site --count-by comm,kstack -- dd if=/dev/zero of=/dev/null bs=150M count=1 >report 2>err
		gojq -c '.counts[].keys[1] | join(" ") | select(test("handle_mm_fault .* vfs_read"))' report >stacks
		expect_lines stacks "all(test(\" $CLEARING_ZEROS \"))"
	done
}

# A page fault's entry is no caller of the tick that came during that fault.
# needs: preemptirq_tracepoints
test_handler_has_only_its_own_entry() {
	# shellcheck disable=SC2016
	preemptlat -j --engine trace --threshold 2us --events -o report -- \
		sh -c 'for i in 1 2 3 4; do dd if=/dev/zero of=/dev/null bs=150M count=1; done' 2>err
	gojq -c 'select(.cause == "hardirq") | {stack, end_stack}' report >stacks
	expect_lines stacks 'any(.end_stack | index("asm_exc_page_fault"))' 'all(.stack | index("asm_exc_page_fault") | not)'
}

# The tracepoint is skipped, and the samples of user code carry nothing for a kernel stack.
# needs: any
test_user_calls_beside_a_tracepoint() {
	probesample record -x calls probed sched:sched_process_exit --calls 1 -g -- calls probed 3 >/dev/null 2>err
	probesample script -j >samples 2>err
	expect_lines samples 'map([.stack[0], .calls[0].function]) == [range(3) | ["probed", "probed"]]'
}

# tcp_rcv_established(), whose return --calls hooks, reaches tcp_send_ack() by tail calls.
# needs: graph_fprobes
test_trampoline_is_no_caller() {
	redis-server --bind 127.0.0.1 --save '' >/dev/null &
	wait_until redis-cli ping 2>/dev/null
	probesample record tcp_v4_do_rcv tcp_send_ack -g --calls 2 -- redis-cli ping >/dev/null 2>err
	probesample script -j >samples 2>err
	expect_lines samples 'map(select(.name == "tcp_send_ack")) | all(.stack_cut_short or (.stack | index("tcp_v4_do_rcv")))' \
		'any(.[].stack[]; test("ftrace_stub|return_to_handler")) | not'
}

# So many functions take a kprobe link. Where __x64_sys_write jumps to ksys_write, that returns into
# the link's trampoline.
# needs: graph_fprobes
# needs: kprobe_links !graph_fprobes
# needs: pointer_auth
test_through_a_link() {
	local functions=('vfs_[r-w]*' 'ksys_*' '__*64_sys_write') falls_back
	stacks_of vfs_write "${functions[@]}" -g
	expect_callers_of_vfs_write
	expect report '.sites | length >= 32' '.notes | any(.kind == "single_probes") | not'
	stacks_of vfs_write "${functions[@]}" -g --return
	expect_callers_of_vfs_write
	has link_stacks && falls_back=false || falls_back=true
	expect report ".notes | any(.kind == \"single_probes\") == $falls_back"
	probesample script -j >samples 2>err
	expect_lines samples 'any(.[].stack[]; test("return_to_handler|trampoline|perf_callchain")) | not'
	stacks_of ksys_write "${functions[@]}" --return
	expect stacks '.stack | .[0] == "ksys_write" and (.[1:] | any(test("sys_write|syscall|sys_call") | not) | not)'
}

# In this kernel, the compiler has left trace_rcu_utilization() a function of its own.
# needs: pointer_auth
test_tracepoint_wrappers_are_no_callers() {
	probesample record rcu:rcu_utilization -g -- sleep 0.01 >/dev/null
	probesample script -j >samples
	expect_lines samples 'any(.stack[:2] == ["rcu_note_context_switch", "__schedule"])' 'all(.stack[0] | test("trace") | not)'
	# shellcheck disable=SC2016
	preemptlat -j --engine passive --threshold 1ms -- \
		sh -c 'victim realtime 9000 1000 & sleep 0.1; kill -CONT $!; inject preempt 3000 3; kill $!' >report
	expect report '[.worst[] | select(.kind == "preempt")] | all(.end_stack[0] == "__schedule")'
}

# Timers land all over the small functions that spin, and so also in prologues and epilogues.
# needs: frame_pointer_unwinder
# needs: pointer_auth
test_preemptlat_in_a_prologue() {
	# shellcheck disable=SC2016
	preemptlat -j --engine canary --threshold 2ms -- sh -c 'for us in 4000 4037 4074 4111; do inject preempt $us 10; done' >report
	gojq -c '.worst[] | select(.operation == "bpf" and .ns > 2.9e6).stack | map(sub("^bpf_prog_[0-9a-f]{16}_"; "")) | join(" ")' report >stacks
	expect_lines stacks 'length >= 40' 'any(test("^(read_tsc|arch_counter|ktime_get)"))' \
		'all(test("^(((((((read_tsc|(arch_counter_get_cntvct )?arch_counter_read) )?ktime_get_mono_fast_ns )?bpf_ktime_get_ns )?spin_0 )?spin_1 )?spin_2 )?spin_3 spin_4 inject_preempt "))'
}

# needs: frame_pointer_unwinder
# needs: arm64
# needs: pointer_auth
test_epollcount_in_a_frameless_function() {
	epollcount -j -o report -- stalls zeros 150 1 >/dev/null
	expect report ".findings[0].kernel_stack | join(\" \") | test(\"^$CLEARING_ZEROS \")"
}

# needs: frame_pointer_unwinder
# needs: arm64
test_epollcount_asleep_in_a_fault() {
	local untyped
	for untyped in '' --btf=/sys/kernel/btf/vmlinux; do
		epollcount -j $untyped -o report -- stalls kernel_fault 150 1 >/dev/null
		expect report ".findings[0].kernel_stack | join(\" \") | test(\"handle_userfault .* $CLEARING_ZEROS \")"
	done
}
