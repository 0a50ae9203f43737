# shellcheck shell=bash
# needs: any
# needs: !bpf_cookies
# needs: arm64
# slow: yes
# machine: smp
# A uprobe that is moved to an emulated instruction sees what it would at its site.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# expect_same_when_exact RECORD_ARGUMENT...: leaves the default run's `report`.
expect_same_when_exact() {
	local option
	for option in --exact-address ''; do
		probesample record -j $option "$@" | tail -n 1 >report
		gojq -c '[.lost, (.sites[] | [.address, .hits, .matched, .unknown])]' report >"counts$option"
		probesample script -j | gojq -c '[.address, .args, .stack, .source]' >"samples$option"
	done
	diff counts--exact-address counts
	diff samples--exact-address samples
	expect report '.hits > 0 and .lost == 0'
}

# needs: any
test_corpus() {
	local answers program moved=0 values
	for answers in /corpus/*.gdb; do
		program=${answers%.gdb}
		for values in 0 'amount,large,pair.low,mixed.count,block.words[3],a,f,g,h,tiny,fixed,colour,item->level'; do
			expect_same_when_exact -x "$program" 't_*' -a "$values" -g -- "$program"
			moved=$((moved + $(gojq '[.sites[] | select(.address != .probe_address and .hits > 0)] | length' report)))
		done
	done
	note "$moved probes had moved"
	[ "$moved" -gt 10 ]
}

# Without address randomisation, even pointers are the same from run to run.
test_libc() {
	local values functions='_IO_[ds]*'
	# Older kernels take too long to detach thousands of probes.
	! has uprobe_links || functions='*'
	set_until_end /proc/sys/kernel/randomize_va_space 0
	for values in 0 arg0,arg1; do
		expect_same_when_exact -x libc.so.6 "$functions" -a $values -g -- returns tail 20
		[ $values != 0 ] || expect report '.sites | any(.hits > 0 and .address != .probe_address)'
	done
}

test_fault_before_the_probe() {
	probesample record -j -x returns peek -- returns fault 100 | tail -n 1 >report
	expect report '.hits == 90 and .lost_by_cause.faulted_call == 10' '.sites[0].stepped == false'
	probesample record -j -x returns peek -f 'arg0 == 0' -- returns fault 100 | tail -n 1 >report
	expect report '.hits == 100 and .matched == 10 and .lost == 0' '.sites[0].stepped'
}
