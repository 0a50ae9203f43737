# shellcheck shell=bash
# needs: sanitizers
# needs: !uprobe_links
# machine: counted
# Tracing a program neither changes its results nor blocks it.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# The program checks its own results, so its exit status shows any corruption.
record_nops() {
	probesample record -j -x /corpus/nops "$@" -- /corpus/nops >report
	probesample script -j >samples
}

# needs: sanitizers
# needs: nop_calls
# needs: !bpf_cookies
test_five_byte_nops() {
	record_nops straight -a value,limit -g
	expect report '.hits == 100' '.sites[0] | .address != .probe_address'
	expect_lines samples 'map(.args.value) == [range(1; 101)]' 'all(.args.limit == 77)' \
		'all(.stack[:3] == ["straight", "call_straight", "main"])'
	# The instruction after the nop is a loop's head, so the probe moves to the one before,
	# which has yet to store to memory or to set `rounds`.
	record_nops after_store -a rounds,limit -g
	expect_lines samples 'map(.args.rounds) == [range(1; 101)]' 'all(.args.limit == null)' \
		'all(.stack[:3] == ["after_store", "call_after_store", "main"])'
	record_nops after_write -a rounds,other,limit
	expect_lines samples 'map(.args.other) == [range(1; 101)]' 'all(.args | .rounds == null and .limit == 77)'
	record_nops 'entry_*' --return -a arg0,retval
	expect report '.sites | length == 4 and all(.hits == 100)'
	expect_lines samples 'all(.args | .retval == 4 * .arg0)'
	expect_refusal 3 'cannot probe after_branch .*5-byte nop' probesample record -x /corpus/nops after_branch -- true
}

# needs: sanitizers
# needs: nop_calls
# needs: !bpf_cookies
test_unwatched_copy_beside_a_nop() {
	start_tool report probesample record -j -x /corpus/nops 'after_*' --comm nobody
	/corpus/nops
	stop_tool INT
	expect report '.skipped_sites == 1'
	probesample report -j >stacks
	expect stacks '.skipped_sites == 1'
}

WRITE=1
REBUILD='./app && cat /corpus/rebuilt-second >app && ./app'

test_file_overwritten_in_place() {
	cp /corpus/rebuilt-first app
	probesample record -x ./app probed -a colour -g -- sh -c "$REBUILD" >text
	expect_text text '^1122334455667788$' '^note: ./app was opened for writing, so the probes came off before' 'hits: 2 '
	probesample script -j >samples
	expect_lines samples 'map([.args.colour, .stack[0]]) == [["GREEN", "probed"], ["GREEN", "probed"]]'
	probesample report -j >stacks
	expect stacks '.notes | map(.kind) == ["file_overwritten"]'
}

# needs: sanitizers
test_file_overwritten_while_the_output_is_stuck() {
	cp /corpus/rebuilt-first app
	mkfifo pipe
	exec 7<>pipe
	start_tool pipe probesample record -x ./app probed --live
	head -c 65536 /dev/zero >&7
	./app >/dev/null
	wait_until is_in_call $WRITE "$tool"
	timeout 2 sh -c "$REBUILD" >text
	expect_text text '^1122334455667788$'
}

test_file_overwritten_without_a_lease() {
	set_until_end /proc/sys/fs/leases-enable 0
	cp /corpus/rebuilt-first app
	probesample record -j -x ./app probed --count-by colour -o report -- \
		sh -c './app && cat /corpus/rebuilt-second >app && sleep 0.5 && ./app' >text
	expect_text text '^1122334455667788$'
	expect report '.detached' '.counts | map([.key, .count]) == [["GREEN", 2]]' \
		'.notes | map(.message) | all(test("came off just after"))'
}

# The program calls probed() twice.
# needs: sanitizers
test_new_date_is_no_write() {
	cp /corpus/rebuilt-first app
	probesample record -j -x ./app probed --count-by colour -o report -- \
		sh -c './app; touch -c -d 2020-01-01 app; sleep 0.3; ./app' >/dev/null
	expect report '.hits == 4' '.notes == []'
}

# needs: sanitizers
test_file_replaced() {
	cp /corpus/rebuilt-first app
	probesample record -j -x ./app probed -- sh -c './app >/dev/null; rm app; cp /corpus/rebuilt-second app; ./app >text' >report
	expect_text text '^1122334455667788$'
	expect report '.hits == 2 and (.detached | not)' '.notes | map(.kind) == ["file_replaced"]'
}

# At real-time priority, only a lock that epollcount holds can delay the loop.
# needs: any
# needs: !bpf_cookies
test_no_call_is_held_up() {
	local is_ignored findings
	for is_ignored in 0 1; do
		start_stopped chrt -f 50 crowd timed 100000 $is_ignored >longest
		kill -CONT "$stopped"
		epollcount -j -p "$stopped" -d 1200ms >report
		kill "$stopped"
		wait "$stopped"
		note "100,000 descriptors on $GUEST: the longest round took $(cat longest) us"
		[ "$(cat longest)" -lt 1000 ]
		expect report '.findings | map(.kind) - ["busy_poll"] == '"${findings:-[]}"
		findings='["spin"]'
	done
}
