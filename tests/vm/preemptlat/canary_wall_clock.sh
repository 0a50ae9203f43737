# shellcheck shell=bash
# slow: yes
# machine: smp
# The canary's idle_exit and hypervisor causes, which need a guest on the wall clock (no -icount).

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_idle_exit() {
	preemptlat -j -C 1 --kind irq --threshold 10us --period 5ms --events -d 2 >events
	expect_lines events 'last.preempt == null' \
		'map(select(.cause == "idle_exit")) | length > 0 and all(.stack == [] and .pid == null)'
}

# The runner stops the whole VM for half a second. If the kernel has interrupts off just then, the
# guest cannot tell that from an irq-off section, so three of five tries are enough.
test_hypervisor_is_not_blamed_on_code() {
	local _
	taskset 2 busy spin 60000 &
	start_tool report preemptlat -j -C 1 --period 50ms --threshold 300ms
	for _ in 1 2 3 4 5; do
		echo 'probekit-vm: freeze' >&9
		sleep 1.2
	done
	stop_tool TERM
	expect report '.worst | map(select(.cause == "hypervisor_or_firmware" and .kind == "irq" and
		.comm == null and .stack == [])) | length >= 3' \
		'.verdict | any(test("^The hypervisor or firmware cost most: .* CPU 1 lost .* steal time was"))'
}
