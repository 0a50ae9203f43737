# shellcheck shell=bash
# kernels: 6.1 6.12 newest
# slow: 6.1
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
