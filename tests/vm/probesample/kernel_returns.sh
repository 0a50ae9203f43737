# shellcheck shell=bash
# needs: any
# needs: bpf_cookies !kprobe_links
# needs: !bpf_cookies
# needs: arm64
# slow: yes
# machine: smp
# --return in the kernel, where a kretprobe would run out of slots.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

start_unwatched_readers() {
	returns sleepers "$1" 1 >readers &
	wait_until grep -q asleep readers
}

# needs: any
# needs: kprobe_links !graph_fprobes
# needs: bpf_cookies !kprobe_links
# needs: !bpf_cookies
# needs: realtime
# needs: arm64
test_a_thousand_sleepers() {
	start_tool report probesample record -j vfs_read --return -f 'count == 1' -a retval,duration --comm watched
	start_unwatched_readers 100
	ln -s /usr/bin/returns watched
	./watched sleepers 1000 >/dev/null
	stop_tool INT
	expect report '.samples == 1000 and .lost == 0 and .unreturned == 0' '.sites[0].returns_by == "exits"'
	probesample script -j >samples
	expect_lines samples 'all(.args.retval == 1 and .stack[:2] == ["vfs_read", "ksys_read"])' \
		'map(select(.args.duration > 5e8)) | length > 100'
}

test_stack_at_an_exit() {
	probesample record do_epoll_wait --return -g -- waits fail 3 >/dev/null
	probesample script -j >samples
	expect_lines samples 'length == 3' 'all(.stack | .[0] == "do_epoll_wait" and (.[1] | test("epoll_p?wait"))
		and .[0] != .[1] and .[1] != .[2] and index("fail_waits"))'
}

# With an fexit program on it, a function's body runs on a lower stack pointer than its entry.
# needs: trampolines
# needs: trampolines !kprobe_links
# needs: !bpf_cookies
test_beside_a_trampoline() {
	start_tool counts epollcount --backend fentry
	probesample record -j do_epoll_wait --return -- waits fail 10 >report
	stop_tool INT
	expect report '.hits == 10 and .lost == 0 and .unreturned == 0'
}

# It ends in a jump to the file's own function, so its exits cannot be known.
test_indirect_tail_call() {
	local function
	function=$(awk '$3 ~ /^do_splice_(read|to)$/ { print $3 }' /proc/kallsyms)
	[ -n "$function" ] || skip 'this kernel has inlined do_splice_read'
	probesample record -j "$function" --return -a retval -g -- returns splicers 100 | tail -n 1 >report
	expect report '.hits == 100 and .lost == 0 and .unreturned == 0' \
		'(.sites[0].returns_by == "kretprobe") == (.notes | map(.kind) | index("kretprobe") != null)'
	note "$(gojq -c '.sites[0] | [.returns_by, .exits]' report)"
	probesample script -j >samples
	expect_lines samples 'all(.args.retval == 1)' \
		'map(select(.stack_cut_short | not).stack) | unique | length == 1 and (.[0] | .[0] == "'"$function"'" and index("splice_one_byte"))'
}

# Code whose address is hidden cannot be decoded.
test_kretprobe_counts_its_misses() {
	set_until_end /proc/sys/kernel/kptr_restrict 2
	probesample record -j vfs_read --return -f 'count == 1' -- returns sleepers 100 | tail -n 1 >report
	expect report '.sites[0].returns_by == "kretprobe"' '.notes | any(.kind == "kretprobe")' \
		'.lost_by_cause.missed_return > 50' '.matched + .lost_by_cause.missed_return + .unreturned == 100'
}

test_call_that_ends_with_its_thread() {
	probesample record -j do_group_exit --return -- true >report
	expect report '.hits == 0 and .unreturned == 1 and .lost == 0'
}
