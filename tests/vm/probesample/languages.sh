# shellcheck shell=bash
# needs: any
# needs: !uprobe_links
# slow: test-all
# machine: smp
# --return through C++ exceptions, Rust panics and Go's moving stacks.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

export LD_LIBRARY_PATH=/languages

# record_in PROGRAM 'FUNCTION OPTION...' ARGUMENT...: the program must print what it does untraced.
record_in() {
	local program=/languages/$1 arguments
	[ -x "$program" ] || skip "$1 is built by make test-all, and only Go's for arm64"
	read -ra arguments <<<"$2"
	probesample record -j -x "$program" "${arguments[@]}" -- "$program" "${@:3}" >out
	expect_equal "$(sed '$d' out)" "$untraced"
	tail -n 1 out >report
	probesample script -j >samples
}

test_exceptions() {
	local untraced='caught 50, mutex free' function
	for function in compare sort_pair; do
		record_in throws "$function --return -a duration" 100 0
		expect report '.hits == 50 and .unwound == 50 and .unreturned == 0 and .lost == 0' \
			'.sites[0].returns_by == "exits"'
	done
	record_in throws 'try_sorting --return -a retval' 100 0
	expect_lines samples 'map(.args.retval) == [range(100) | if . % 2 == 1 then -. else . end]'
	record_in throws 'end_thread --return' 100 0
	expect report '.hits == 0 and .unwound == 1'
	probesample record -j -x libc.so.6 qsort --return -- /languages/throws 100 0 | tail -n 1 >report
	expect report '.hits == 50 and .unwound == 50 and .command_status == 0'
}

# On arm64, thrower() returns by retaa, which the kernel will not probe.
# needs: any
# needs: !uprobe_links
# needs: pointer_auth
test_exceptions_past_exits_that_cannot_be_probed() {
	local untraced='sum 1404 caught 6'
	LD_LIBRARY_PATH=$PWD
	cp /languages/torture-libraries/lib[gms]*.so.? .
	record_in torture 'dispatch --return -a number,retval' only
	expect report '.hits == 27 and .unwound + .unreturned == 3 and .lost == 0' '.sites[0].returns_by == "callers"'
	expect_lines samples 'all(.args | .retval == 3 * .number)'
	record_in torture 'thrower --return -a number,retval' only
	expect report '.hits == 27 and .unwound + .unreturned == 3 and .lost == 0' '.sites[0].returns_by == "exits"'
	expect_lines samples 'all(.args | .retval == if .number % 10 == 4 then -22 else .number end)'
	record_in torture 'thrower --calls 1 -f retval<0' only
	expect_lines samples 'length == 3 and all(.error_origin == "leaf")'
	record_in torture 'dispatch --calls 1' only
	expect report '.hits == 27'
	probesample list -j -x /languages/torture dispatch thrower --return >listing
	expect listing '.sites | map([.name, .returns_by]) | sort == [["dispatch", "callers"], ["thrower", "exits"]]'
}

test_unwatched_exceptions() {
	local option
	[ -x /languages/throws ] || skip 'it is built by make test-all, for x86-64'
	for option in --return --uretprobe; do
		start_tool report probesample record -x /languages/throws compare $option --comm other --patch-all
		/languages/throws 100 0 >out
		stop_tool INT
		expect_text out '^caught 50, mutex free$'
	done
}

test_rust_panics() {
	local untraced='caught 50, sum 1225'
	record_in panics 'halve --return -a arg0,retval'
	expect report '.hits == 50 and .unwound == 50 and .unreturned == 0 and .lost == 0'
	expect_lines samples 'map(.args.retval) == [range(50)]'
}

# needs: any
# needs: !uprobe_links
# needs: arm64
test_go_server() {
	local untraced='90 right answers' option
	ip link set lo up
	for option in '' --exact-address; do
		record_in server "main.handle -a id $option"
		expect_lines samples 'map(.args.id) | sort == [range(100)]'
	done
	record_in server 'main.handle --return -a id,retval -g'
	expect report '.hits == 90 and .unwound == 10 and .unreturned == 0 and .lost == 0'
	expect_lines samples 'all(.args.retval == 1000 + .args.id and .stack[:2] == ["main.handle", "main.serve"])'
	record_in server 'main.descend --return -a depth,retval'
	expect report '.hits == 1000 and .unwound == 0 and .unreturned == 0'
	expect_lines samples 'all(.args.retval == .args.depth + 1)'
	# Five instructions check the stack, and the sixth starts a sequence that preemption restarts.
	! has arm64 || expect_equal $(($(gojq -r '.sites[0] | "\(.probe_address) - \(.address)"' report))) 24
	record_in server 'main.fill --return -a id,after(*result)'
	expect_lines samples 'length == 100' 'all(.args["after(*result)"] == 1000 + .args.id)'
	start_tool report probesample record -x /languages/server main.handle --return --comm other
	expect_equal "$(/languages/server)" "$untraced"
	stop_tool INT
	expect_refusal 2 'would crash a Go program' probesample record -x /languages/server main.handle --uretprobe
}

# needs: uprobe_links
test_calls_through_exceptions() {
	local untraced='caught 50, mutex free'
	record_in throws 'try_sorting --calls 2' 100 0
	expect_lines samples 'map(.calls[0].retval) == [range(100) | if . % 2 == 1 then -. else . end]' \
		'map(.calls[] | select(.function | startswith("sort_pair")) | .unseen) == [range(50) | null, "lost_exit"]'
	expect report ".lost_by_cause.missed_callee_exit == $(gojq -s '[.[].calls[] | select(.unseen == "lost_exit")] | length' samples)"
}

# needs: uprobe_links
# needs: arm64
test_calls_in_go() {
	local untraced='90 right answers'
	ip link set lo up
	record_in server 'main.handle --calls 3'
	expect report '.hits == 90 and .unwound == 10 and .lost == 0'
	expect_lines samples 'all(.calls | map([.depth, .function]) == [[0, "main.handle"], [1, "main.fill"], [2, "main.descend"], [3, "main.descend"]])'
}
