# shellcheck shell=bash
# kernels: 6.1 6.12
# machine: smp

# The runner stops the whole VM for half a second. If that comes while the kernel has interrupts
# off, nothing in the guest can tell: so it is the majority of three that counts.
test_hypervisor_is_not_blamed_on_code() {
	local _
	taskset 2 busy spin 60000 &
	start_tool report preemptlat -j -C 1 --period 50ms --threshold 300ms
	for _ in 1 2 3; do
		echo 'probekit-vm: freeze' >&9
		sleep 1
	done
	stop_tool
	expect report '.worst | map(select(.cause == "hypervisor_or_firmware" and .kind == "irq" and
		.comm == null and .stack == [])) | length >= 2'
}
