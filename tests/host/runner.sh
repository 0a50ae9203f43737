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

# plan OPTION...: plans the tests of `some.sh` for two guests, and leaves the runs in `plan`.
plan() {
	printf '%s\n' 'new links !old !sanitizers' 'older !links old !sanitizers' >guests
	printf '%s\n' '100 vm/t/some/one new' '100 vm/t/some/two new' >durations
	awk -f "$TESTS/plan.awk" -v guests=guests -v durations=durations -v quick_guests='new older' "$@" \
		guests durations tests/vm/t/some.sh | grep -v ^first | sort >plan
}

test_each_need_is_one_run() {
	mkdir -p tests/vm/t
	printf '%s\n' '# needs: links' '# needs: any' '# machine: smp' '' 'test_one() {' 'test_two() {' \
		'# needs: !links' '# needs: links' 'test_both() {' '# needs: links old' 'test_unmet() {' >tests/vm/t/some.sh
	plan -v is_whole=1
	expect_equal "$(cat plan)" "$(printf '%s\n' 'nowhere|0|links old|||vm/t/some/unmet' 'shard|107|new|smp||vm/t/some/one' \
		'shard|109|new|smp||vm/t/some/two vm/t/some/both' 'shard|9|older|smp||vm/t/some/both' | sort)"
	plan -v suite=quick -v pattern=both
	expect_equal "$(cat plan)" 'shard|9|older|smp||vm/t/some/both'
	plan -v suite=rest -v pattern=both
	expect_equal "$(cat plan)" 'shard|9|new|smp||vm/t/some/both'
}

test_a_test_that_always_skips_fails_the_run() {
	mkdir -p tests/{vm/t,host} build
	cp -r "$TESTS/../tools" .
	cp "$TESTS"/{run.sh,plan.awk,durations} tests/
	touch tests/host/none.sh
	printf '%s\n' 'test_skips() {' 'test_runs() {' >tests/vm/t/some.sh
	printf '%s\n' 'QUICK_GUESTS=one ALL_GUESTS=one' 'capabilities_of() { true; }' \
		'boot_guest() { printf "%s\n" "skip vm/t/some/skips (why)" "ok vm/t/some/runs"; }' >tests/guests.sh
	ln -s "$BUILD/unit" build/
	BUILD=build ALL='' SUITE='' expect_status 1 tests/run.sh vm/t/
	expect_text out '^FAIL vm/t/some/skips runs nowhere' '^1 passed, 1 failed, 1 skipped$'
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
