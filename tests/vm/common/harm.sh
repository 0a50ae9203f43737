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
	start_tool report probesample record -j -x /corpus/nops 'after_*' --comm nobody --patch-all
	/corpus/nops
	stop_tool INT
	expect report '.skipped_sites == 1'
	probesample report -j >stacks
	expect stacks '.skipped_sites == 1'
}

# record_fragile 'FUNCTION OPTION...' MODE NUMBER...
record_fragile() {
	local arguments
	read -ra arguments <<<"$1"
	expect_status 0 timeout 60 probesample record -j -x fragile "${arguments[@]}" -- fragile "${@:2}"
	expect_equal "$(sed '$d' out)" finished
	tail -n 1 out >report
}

# Each round sleeps until a signal comes, and forks.
# needs: sanitizers
# needs: !bpf_cookies
# needs: pointer_auth
test_system_call_instruction() {
	record_fragile 'bare_call --exact-address' calls 5
	expect report '.hits == 15' '.sites[0] | .count_caveat == "after_system_call" and .address != .probe_address'
}

# needs: sanitizers
# needs: arm64
test_restartable_sequence() {
	local inside=restartable+5
	! has arm64 || inside=restartable+8
	record_fragile $inside count 10
	expect report '.hits == 10' '.sites[0] | .probe_address > .address'
}

# needs: arm64
test_exclusive_pair() {
	record_fragile increment+4 count 10
	expect report '.hits >= 10' '.sites[0] | .probe_address > .address'
}

# needs: sanitizers
# needs: !bpf_cookies
# needs: arm64
test_command_that_copies_its_code() {
	record_fragile handle copy 5
	expect report '.hits == 0' '.notes | map(.kind) - ["no_dwarf"] == ["code_copied"]'
	# This recorder ends before the copied breakpoint is reached.
	expect_status 0 probesample record -x fragile handle -d 0.3 -- sh -c 'fragile copy 5 1000000 >result & wait'
	wait_until test -s result
}

# needs: sanitizers
test_process_that_has_copied_its_code() {
	start_stopped fragile copy 20 -1
	probesample record -j -x fragile handle -d 10ms >report
	expect report '.notes | map(.kind) - ["no_dwarf"] == ["code_copied"]'
	probesample record -j -x fragile handle -d 10ms -p $stopped >report
	expect report '.notes | map(.kind) - ["no_dwarf"] == ["code_copied"]'
	start_tool report probesample record -x libc.so.6 getppid -g -p $stopped
	kill -CONT $stopped
	wait $tool
	probesample script -j >samples
	expect_lines samples 'length == 20 and all(.stack[:4] == ["getppid", "handle", "serve", "serve_from_copy"])'
}

# needs: sanitizers
test_programs_known_to_copy_their_code() {
	local program
	for program in /corpus/like-{bolt,clickhouse,hugetlbfs,node}; do
		expect_refusal 2 'copies its own code .*name the processes' probesample record -x "$program" probed -d 1
		expect_refusal 2 'copies its own code' probesample record -x "$program" probed -- "$program" --use-largepages=on
		probesample record -j -x "$program" probed --count-by probe -o report -- \
			env NODE_OPTIONS=--use-largepages=silent "$program" >/dev/null
		expect report '.hits == 0 and .command_status == 0' '.notes | any(.kind == "code_copied")'
	done
	probesample record -j -x /corpus/like-node probed --count-by probe -o report -- /corpus/like-node >/dev/null
	expect report '.hits == 2'
}

WRITE=1
REBUILD='./app && cat /corpus/rebuilt-second >app && ./app'

test_file_overwritten_in_place() {
	cp /corpus/rebuilt-first app
	probesample record -x ./app probed -a colour -g -- sh -c "$REBUILD" >text
	expect_text text '^1122334455667788$' '^note: ./app was overwritten, so the probes came off before' 'hits: 2 '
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

test_file_overwritten_while_the_recorder_is_stopped() {
	cp /corpus/rebuilt-first app
	start_tool report probesample record -j -x ./app probed
	kill -STOP $tool
	timeout 2 sh -c "$REBUILD" >text
	expect_text text '^1122334455667788$'
	kill -CONT $tool
	wait $tool
	expect report '.hits == 2 and .detached'
}

# needs: sanitizers
test_file_overwritten_without_permission_events() {
	local record=(probesample record -j -x ./app probed --count-by colour -o report)
	set_until_end /proc/sys/fs/fanotify/max_user_groups 0
	cp /corpus/rebuilt-first app
	"${record[@]}" -- sh -c "$REBUILD" >text
	expect_text text '^1122334455667788$'
	expect report '.detached and .hits == 2' '.notes | map(.message) | all(test("was opened for writing"))'
	set_until_end /proc/sys/fs/leases-enable 0
	cp /corpus/rebuilt-first app
	"${record[@]}" -- \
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
		sh -c './app; touch -c -d 2020-01-01 app; : >>app; sleep 0.3; ./app' >/dev/null
	expect report '.hits == 4' '.notes == []'
}

test_truncation() {
	cp /corpus/rebuilt-first app
	probesample record -j -x ./app probed --count-by colour -o report -- sh -c 'truncate -s 0 app && sleep 0.3'
	expect report '.command_status == 0 and .detached'
}

holds_nothing_deleted() {
	! find "/proc/$tool/fd" -type l -exec readlink {} ';' | grep -q '/job.*(deleted)'
}

# needs: sanitizers
test_deleted_programs_are_let_go() {
	local _
	mkdir mounted && mount -t tmpfs none mounted
	start_tool report probesample record -x libc.so.6 usleep -g
	for _ in 1 2 3; do
		cp /usr/bin/callees mounted/job
		mounted/job serve 3 0
		rm mounted/job
	done
	wait_until holds_nothing_deleted
	wait_until umount mounted
	stop_tool INT
	probesample script -j >samples
	expect_lines samples 'map(select(.comm == "job" and .stack[1] == "serve")) | length == 9 and all(.frames[1].line > 0)'
}

# needs: sanitizers
test_closed_output_spares_the_command() {
	{ probesample record -x family work --live -- sh -c 'sleep 0.5; family work 1; sleep 1; echo >survived' || true; } | true
	[ -s survived ]
}

# needs: sanitizers
test_outputs_are_private() {
	umask 022
	SUDO_UID=65534 SUDO_GID=65534 probesample record -x family work -g -- family work 1 >/dev/null
	SUDO_UID=65534 SUDO_GID=65534 probesample record -x family work --count-by arg0 -o counts -- family work 1
	probesample report --format html -o page.html
	epollcount -o loops -- true
	expect_equal "$(stat -c %a:%u probesample.data counts page.html loops | xargs)" '600:65534 600:65534 600:0 600:0'
}

# needs: sanitizers
test_file_replaced() {
	cp /corpus/rebuilt-first app
	probesample record -j -x ./app probed -- sh -c './app >/dev/null; rm app; cp /corpus/rebuilt-second app; ./app >text' >report
	expect_text text '^1122334455667788$'
	expect report '.hits == 2 and (.detached | not)' '.notes | map(.kind) | sort == ["file_replaced", "other_file"]'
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
