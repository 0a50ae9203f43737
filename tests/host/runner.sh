# shellcheck shell=bash
# needs: any
# slow: yes
# The VM runner must not let a broken guest pass.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/guests.sh
. "$TESTS/guests.sh"

boot() {
	echo "$1" >job
	shift
	boot_guest "$GUEST" "$@" job
}

test_output_and_status_pass_through() {
	expect_status 7 boot 'echo hello; exit 7'
	expect_equal "$(cat out)" hello
}

test_timeout() {
	expect_status 1 boot 'sleep 1000' --timeout 3
	expect_text err 'timeout'
}

test_each_test_has_its_own_timeout() {
	mkdir host
	cp "$TESTS"/{harness,checks}.sh .
	# shellcheck disable=SC2016
	printf '%s\n' '# timeout: 1' '. "$TESTS/checks.sh"' 'test_next() { true; }' \
		'test_hang() { afterwards "touch $TESTS/undone"; sleep 1000; }' \
		'test_sanitizer() { echo overflow >"${ASAN_OPTIONS##*=}.1"; }' >host/some.sh
	bash harness.sh host/some/{hang,sanitizer,next} >results
	expect_text results '^# timeout: still running after 1 s' '^FAIL host/some/hang' \
		'^FAIL host/some/sanitizer' '^ok host/some/next'
	[ -e undone ]
}

test_all_is_false_for_an_empty_list() {
	echo '{"none": [], "some": [1]}' >report
	expect report '.some | all(. == 1)' '.some | all(. == 2) | not' '.none | all(. == 1) | not'
}

test_missing_status() {
	expect_status 1 boot 'reboot -f'
	expect_text err 'no status'
}

test_kernel_warning() {
	expect_status 1 boot 'echo "<4>WARNING: CPU: 0 PID: 1 at test.c:1" >/dev/kmsg'
	expect_text err 'kernel warning: .*at test.c:1'
}

test_shell() {
	# What is typed before the shell is up gets lost.
	# shellcheck disable=SC2094
	{
		wait_until grep -qs 'bash.*# ' console
		echo 'epollcount --version; exit'
	} | timeout 120 "$TESTS/../tools/vm/boot.sh" --kernel "$GUEST" \
		--initramfs "$BUILD/initramfs.cpio" --shell >console
	expect_text console 'epollcount [0-9.]+ \(libbpf'
}

test_hanging_kvm_is_tried_once() {
	printf '#!/bin/sh\necho tried >>trials\nexec sleep 1000\n' >qemu-system-x86_64
	chmod +x qemu-system-x86_64
	export PATH=$PWD:$PATH PROBEKIT_CACHE=$PWD PROBEKIT_KVM_DEVICE=/dev/null
	export PROBEKIT_KVM_TRIAL_SECONDS=1
	expect_equal "$("$TESTS/../tools/vm/accel.sh" none; "$TESTS/../tools/vm/accel.sh" none)" $'tcg\ntcg'
	expect_equal "$(cat trials)" tried
}
