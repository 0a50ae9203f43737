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
