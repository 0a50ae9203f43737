# shellcheck shell=bash
# needs: any
# needs: preempt_none
# machine: counted
# With default flags, preemptlat names the operation that held the CPU, and the user code behind it.

# shellcheck source=tests/operations.sh
. "$TESTS/operations.sh"

test_reading_a_file_of_proc() {
	preemptlat -j -- operations vmallocinfo 200 >report
	expect_leader 'read /proc/vmallocinfo' scrape
}

test_softirq_names_its_sender() {
	preemptlat -j -- operations udp 100 500 >report
	expect_leader 'NET_RX softirq' flood
	expect report '.worst | any(.function == "net_rx_action" and .cause == "hardirq") | not'
}

# needs: any
test_cgroup_and_no_user_stacks() {
	make_cgroup /sys/fs/cgroup/job
	start_tool report preemptlat -j --no-user-stacks --threshold 2ms --prom-file metrics
	in_cgroup /sys/fs/cgroup/job inject preempt 5000 2
	stop_tool TERM
	expect report '.worst[:2] | all(.cgroup == "/job" and .user_stack == null and .stack_problem == null)'
	expect_text metrics '^preemptlat_operation_cases_total\{operation="bpf",engine="canary"\} 2$'
}
