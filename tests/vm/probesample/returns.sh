# shellcheck shell=bash
# needs: sanitizers
# needs: uprobe_links !uprobe_sessions
# needs: !bpf_cookies
# needs: arm64
# machine: smp
# --return in user code: every return is seen, and no program is harmed.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# record_returns 'FUNCTION OPTION...' MODE NUMBER...: leaves `report` and `samples`.
record_returns() {
	local arguments
	read -ra arguments <<<"$1"
	probesample record -j -x returns --return "${arguments[@]}" -- returns "${@:2}" >out
	expect_equal "$(sed '$d' out)" finished
	tail -n 1 out >report
	probesample script -j >samples
}

TRIPLES='all(.args | .retval == 3 * .arg0)'

test_longjmp() {
	record_returns 'work -a arg0,retval' longjmp 100
	expect report '.hits == 50 and .lost == 0' '.unwound + .unreturned == 50' '.sites[0].returns_by == "exits"'
	# arm64's stack does not show that the last call has ended.
	has arm64 || expect report '.unwound == 50'
	expect_lines samples 'map(.args.arg0) == [range(0; 100; 2)]' "$TRIPLES"
	probesample report -j >stacks
	expect stacks '.unwound >= 49'
}

# Greenlets are known by the name of their module.
# needs: any
test_unwound_calls_beside_greenlets_are_in_doubt() {
	cp /corpus/first.so _greenlet.cpython.so
	probesample record -j -x returns work --return -o data -- env LD_PRELOAD=./_greenlet.cpython.so returns longjmp 10 | tail -n 1 >report
	expect report '.unwound > 0' '.notes | map(.kind) - ["no_dwarf"] == ["greenlets"]'
}

test_other_stacks() {
	record_returns 'work -a arg0,retval' coroutines 100
	expect report '.hits == 100 and .unreturned == 2 and .unwound == 0 and .lost == 0'
	expect_lines samples 'map(.args.arg0) == [range(100)]' "$TRIPLES"
	record_returns 'work -a arg0,retval' altstack 100
	expect report '.hits == 200 and .unreturned == 0 and .unwound == 0 and .lost == 0'
	expect_lines samples "$TRIPLES"
}

test_deep_recursion() {
	record_returns 'work -a arg0,retval' recurse 1000
	expect report '.hits == 1000 and .unreturned == 0 and .lost == 0'
	expect_lines samples 'map(.args.arg0) == [range(1000)]' "$TRIPLES"
	record_returns 'work --uretprobe -a arg0,retval' recurse 200
	expect report '.hits == 64 and .lost_by_cause.missed_return == 136 and .unreturned == 0' \
		'.sites[0].returns_by == "uretprobe"' '.notes | any(.kind == "uretprobe")'
	expect_lines samples "$TRIPLES"
}

test_tail_calls() {
	record_returns 'pass_on -a arg0,retval -g' tail 30
	expect report '.sites | map(.returns_by) == ["exits"]'
	expect_lines samples 'map(.args.retval) == [range(30) | [3 * ., -. - 1000, .][. % 3]]' \
		'all(.stack[:3] == ["pass_on", "make_tail_calls", "main"])'
	record_returns 'dispatch -a arg0,retval' tail 30
	expect report '.hits == 30' '.sites[0].returns_by == "exits"'
	expect_lines samples 'all(.stack == ["dispatch", "make_tail_calls"])' \
		'map(select(.args.arg0 % 7 == 4)) | all(.args | .retval == 3 * .arg0)'
	record_returns parse tail 30
	expect report '.sites[0].returns_by == "exits"' '.lost == 0 and .unreturned == 0'
	expect_lines samples 'map(.args.retval) == [range(0; 210; 7)]'
	record_returns call_pointer tail 30
	expect report '.sites[0] | .returns_by == "callers" and (.unfollowed | test("indirect tail call"))' \
		'.lost == 0 and .unreturned == 0' '.notes | map(.kind) - ["no_dwarf"] == ["unfollowed_exit"]'
	expect_lines samples 'map(.args.retval) == [range(0; 90; 3)]'
}

# needs: sanitizers
# needs: !bpf_cookies
test_interposed_tail_call() {
	# The library is known if a watched process has it mapped, and not if the command adds it later.
	start_stopped env LD_PRELOAD=/corpus/interposer.so returns stopped-tail 30
	start_tool report probesample record -j -x returns parse --return -p $stopped
	kill -CONT $stopped
	wait $tool
	expect report '.hits == 30 and .lost == 0'
	probesample record -j -x returns parse --return -- env LD_PRELOAD=/corpus/interposer.so returns tail 30 | sed 1d >report
	expect report '.hits == 0 and .lost_by_cause.missed_return == 30 and .unwound == 0'
}

# needs: sanitizers
# needs: arm64
test_loop_at_the_entry() {
	record_returns count_down loop 20 5
	expect report '.hits == 20 and .unwound == 0 and .unreturned == 0'
	probesample record -x returns count_down -- returns loop 20 5 >text
	expect_text text 'hits: 100 ' 'head of a loop' '^note: The hits of 1 of the 1 sites may not be one for each call'
}

test_tail_call_back_to_the_entry() {
	local option
	for option in '' --uretprobe; do
		record_returns "try_again -a arg0,arg1,retval $option" retry 20
		expect report '.hits == 20 and .unwound == 0 and .unreturned == 0 and .lost == 0'
		expect_lines samples 'map([.args[]]) == [range(20) | [., 0, 3 * (. / 2 | floor) + . % 2]]'
	done
	# A new call that takes the place of an unwound one is no such return to the entry.
	record_returns 'try_again -a arg0' retry 21 1
	expect report '.hits == 11 and .unwound == 10'
	expect_lines samples 'map(.args.arg0) == [range(21) | select(. % 4 < 2)]'
}

test_functions_that_read_their_return_address() {
	local option
	for option in --return --uretprobe; do
		probesample record -j -x libc.so.6 dlsym $option -- returns callers 0 | tail -n 1 >report
		expect report '.hits == 1 and .command_status == 0' '.sites | all(.returns_by != "uretprobe")'
	done
	! has arm64 || return 0
	record_returns find_caller callers 21
	expect report '.hits == 21 and .lost == 0 and .unwound == 0' '.sites | all(.returns_by == "callers")' \
		'.notes | any(.kind == "unfollowed_exit")'
}

# needs: sanitizers
test_too_many_open_calls() {
	record_returns 'work -f 0' recurse 17000
	expect report '.hits == 16384 and .lost_by_cause.no_room_for_call == 616 and .unreturned == 0'
}

test_bystanders_keep_their_return_addresses() {
	local whom
	cp /usr/bin/returns app
	ln app watched
	for whom in '--comm watched' '-- sh wait_and_run'; do
		echo 'echo : tracing >&2; read -r _ <go; ./watched look 500000' >wait_and_run
		rm -f go && mkfifo go
		# shellcheck disable=SC2086
		start_tool report probesample record -j -o data -x ./app where_to --uretprobe $whom
		./app look >unwatched
		expect_text unwatched 'return address kept'
		if [[ $whom == --comm* ]]; then
			./watched look 500000 >/dev/null
			stop_tool INT
		else
			echo >go
			wait $tool
		fi
		tail -n 1 report >last
		expect last '.hits == 1' '.sites[0].returns_by == "uretprobe"'
	done
}

# A child that no import gives away still gets its probes, and the gap is counted.
test_unforeseen_child() {
	probesample record -j -x returns where_to -- returns look 500000 2 | tail -n 1 >report
	expect report '.hits == 2 and .lost_by_cause.late_process == 1' '.notes | any(.kind == "late_process")'
}

# A uretprobe would take a word that the PLT has pushed for the return address.
# needs: sanitizers
# needs: !bpf_cookies
test_lazy_binding() {
	local option
	for option in --return --uretprobe; do
		probesample record -j -x ld-linux-x86-64.so.2 --debug-file /corpus/ld.debug '_dl_runtime_resolve*' $option -- \
			returns tail 3 >out
		expect_text out '^finished$'
		tail -n 1 out >report
		expect report '.command_status == 0 and .hits + .lost + .unreturned > 0' '.sites | all(.returns_by != "uretprobe")'
	done
}
