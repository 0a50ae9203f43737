# shellcheck shell=bash
# needs: preempt_lazy !preempt_none
# slow: yes
# machine: counted
# boot: preempt=none
# The reported preemption model is the real one: from Linux 7.0, x86 ignores preempt=none.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_model_is_never_taken_from_an_ignored_argument() {
	local bare=(as_nobody --inh-caps '+bpf,+perfmon,+sys_nice' --ambient-caps '+bpf,+perfmon,+sys_nice')
	preemptlat -j -d 50ms >report
	expect report '.preemption_model == "lazy"'
	# Without CAP_SYS_ADMIN there is no debugfs to ask.
	"${bare[@]}" preemptlat -j -d 50ms >report
	expect report '.preemption_model == null'
	"${bare[@]}" epollcount -j -- true >report
	expect report '.backend == "fprobe"'
	mkdir /boot
	afterwards rm -r /boot
	cp /config "/boot/config-$(uname -r)"
	"${bare[@]}" preemptlat -j -d 50ms >report
	expect report '.preemption_model == "lazy"'
}
