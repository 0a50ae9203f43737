# shellcheck shell=bash
# needs: own_build
# machine: counted
# Probes in a module outlast its reload, or the run says that they did not.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

reload_kvm() {
	rmmod kvm_amd kvm
	insmod /modules/kvm.ko
	wait_until grep -q 'module kvm was loaded again' report.err
	insmod /modules/kvm-amd.ko
}

test_reload() {
	local option once
	load_kvm
	once=$(probesample record -j kvm_dev_ioctl --count-by comm -- busy guest 1 | tail -n 1 | gojq .hits)
	((once > 0))
	for option in '' --return; do
		start_tool report probesample record -j kvm_dev_ioctl $option --count-by comm
		busy guest 1 >/dev/null
		reload_kvm
		busy guest 1 >/dev/null
		busy guest 1 >/dev/null
		stop_tool INT
		expect report ".hits == 3 * $once and .lost == 1 and .lost_by_cause.module_reload == 1 and (.detached | not)"
	done
}

test_reload_under_a_variable() {
	load_kvm
	start_tool report probesample record -j -k /modules/kvm.ko kvm_create_vm --count-by halt_poll_ns
	reload_kvm
	wait $tool
	expect report '.detached and .lost_by_cause.module_reload == 1' '.notes | any(.message | test("variables may have moved"))'
}
