# shellcheck shell=bash
# needs: !bpf_cookies
# slow: yes
# machine: smp
# boot: maxcpus=1 four_cpus lockdown=integrity
# The tools under kernel lockdown. It cannot be undone, so these tests have a boot of their own.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_sparse_cpus_under_integrity() {
	echo 1 >/sys/devices/system/cpu/cpu2/online
	expect_equal "$(cat /sys/devices/system/cpu/online)" 0,2
	preemptlat -j --period 10ms -d 500ms >report
	expect report '.preempt.cpus | map(.cpu) == [0, 2] and all(.count > 0)'
	epollcount -j -C 2 -- sh -c 'taskset 4 waits fail 5; taskset 1 waits fail 50' >report
	expect report '.calls == 5'
	probesample record do_epoll_wait -g -- sh -c 'taskset 4 waits fail 1; taskset 1 waits fail 1' >/dev/null
	probesample script -j >samples
	expect_lines samples 'map(.cpu) == [2, 0]'
	expect_refusal 2 'CPU 1 is not online; this host has 0,2' epollcount -C 1
}

test_confidentiality_is_refused() {
	local command
	echo confidentiality >/sys/kernel/security/lockdown
	for command in preemptlat epollcount 'probesample record -x calls probed'; do
		# shellcheck disable=SC2086
		expect_refusal 3 'lockdown \(confidentiality\) forbids tracing' $command -- true
	done
}
