# shellcheck shell=bash
# machine: counted
# The tools on kernels that are set up, or named, as Debian's are not.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# As in a pod: a CPU cgroup has no real-time runtime unless it is given some.
# needs: rt_groups
test_cpu_cgroup_refuses_the_canary() {
	local pod=/sys/fs/cgroup/pod
	use_preemption_model voluntary
	echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
	afterwards 'echo -cpu >/sys/fs/cgroup/cgroup.subtree_control'
	make_cgroup $pod
	expect_refusal 3 'SCHED_FIFO is refused' in_cgroup $pod preemptlat --engine canary -- true
	busy spin 60000 &
	expect_status 0 in_cgroup $pod preemptlat -j -- inject preempt 10000 3
	expect_text err 'using the passive engine.* SCHED_FIFO is refused'
	expect out '.engine == "passive"' '.notes | map(.kind) == ["fallback"]' \
		'.worst[:3] | all(.operation == "bpf" and .cgroup == "/pod" and .ns > 1e6 and .ns < 10.05e6)'
}

# needs: !preemptirq_tracepoints
test_canary_without_its_capability() {
	expect_status 0 setpriv --bounding-set -sys_nice preemptlat -j -- true
	expect out '.engine == "passive"' '.notes | map(.kind) == ["fallback"] and (.[0].message | test("CAP_SYS_NICE"))'
	preemptlat -j --engine passive -- true >report
	expect report '.notes == []'
}

# RHEL 9 calls itself 5.14 whatever it has backported. The deadlock that chunks avoid is in 5.19 to 6.4.
# needs: uprobe_links
# needs: bpf_cookies !uprobe_links
# needs: !bpf_cookies
test_workaround_does_not_go_by_the_release() {
	local wanted=false
	if has bpf_cookies && ! has uprobe_links; then wanted=true; fi
	start_tool report setarch --uname-2.6 preemptlat
	bpftool -j map dump name preemptl.rodata >settings
	expect settings "[.. | .copies_in_chunks? | values] == [$wanted]"
}

# RHEL 8 has the interrupt entries of Linux 4.18, and no __traceiter_ functions.
# needs: !bpf_cookies
test_names_of_an_older_kernel() {
	local command
	sed 's/ asm_sysvec_/ /; s/ asm_common_/ common_/; / __traceiter_/d' /proc/kallsyms >names
	mount --bind names /proc/kallsyms
	afterwards umount /proc/kallsyms
	for command in preemptlat epollcount 'probesample record do_epoll_wait -g'; do
		# shellcheck disable=SC2086
		expect_status 3 $command -- touch ran
		expect_text err 'no asm_sysvec_apic_timer_interrupt, .*5.10 or later'
	done
	[ ! -e ran ]
	expect_refusal 3 'no __traceiter_ functions' probesample record sched:sched_switch -- true
	expect_status 3 preemptlat --check
	expect_text out 'interrupt entries +no'
	probesample record -j -x calls probed -- calls probed 3 >report
	expect report '.hits == 3'
}

test_fields_of_an_older_kernel() {
	copy_btf_without self_exec_id
	expect_refusal 3 'task_struct has no self_exec_id' epollcount --btf types -- true
}
