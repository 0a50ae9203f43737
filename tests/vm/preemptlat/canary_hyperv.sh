# shellcheck shell=bash
# slow: yes
# machine: counted
# preemptlat with Hyper-V's interrupt vectors, as far as an emulator can imitate them.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

CANARY=(preemptlat --engine canary -j)

# strace makes the kernel refuse the timer vector's tracepoints, which Hyper-V's timer lacks.
test_timer_interrupt_without_tracepoints() {
	local nth
	strace -o calls -e trace=bpf "${CANARY[@]}" -- true >/dev/null
	nth=$(grep '^bpf' calls | grep -n 'name="local_timer_exit"' | cut -d: -f1)
	busy spin 60000 &
	strace -o calls -e trace=bpf -e "inject=bpf:error=ENOENT:when=$nth" \
		"${CANARY[@]}" --threshold 2ms -- inject hardirq 20000 2 >report
	expect_no_text calls local_timer_entry
	expect report '.worst[:2] | length == 2 and all(.cause == "hardirq" and .function == "hrtimer_wakeup")'
}

# No emulator has Hyper-V, so this shows only that the vector is hooked where VMBus seems to be.
# needs: hyperv
test_vmbus_vector_is_hooked() {
	mkdir -p buses/vmbus buses/event_source
	mount --bind /sys/bus/event_source buses/event_source
	afterwards umount "$PWD/buses/event_source"
	mount --rbind buses /sys/bus
	afterwards umount -l /sys/bus
	start_tool report "${CANARY[@]}"
	expect_text /sys/kernel/debug/kprobes/list ' k +__sysvec_hyperv_callback' ' r +__sysvec_hyperv_callback'
	stop_tool INT
	expect report '.notes == []'
}
