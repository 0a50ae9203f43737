# shellcheck shell=bash
# needs: sanitizers
# needs: !bpf_cookies
# needs: arm64
# machine: counted
# --calls in user code.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

SHAPE='def shape: [.calls[] | select(.function | startswith("t_")) | [.depth, .function, .retval]];'

# trace 'FUNCTION OPTION...' MODE NUMBER...: leaves `report` and `samples`.
trace() {
	local arguments
	read -ra arguments <<<"$1"
	probesample record -j -x callees "${arguments[@]}" -- callees "${@:2}" >report
	probesample script -j >samples
}

test_tree_and_origin() {
	trace 't_request --calls 4' serve 12 3000
	expect report '.samples == 13 and .lost == 0' '.call_trace.overhead_per_call_ns > 0'
	expect_lines samples "$SHAPE"'.[11] | shape == [[0, "t_request", 7], [1, "t_load", 2], [2, "t_lookup", 2], [1, "t_plugin", 5],
			[2, "t_lookup", 4], [1, "t_wait", 0], [1, "t_unlock", -2], [1, "t_finish", 7]]' \
		'.[0].calls | any(.function == "t_plugin" and .duration_ns == null)' \
		'.[11].calls | map(select(.marked).function)[:3] == ["t_request", "t_wait", "usleep"]' \
		'.[11].calls[] | select(.function == "usleep") | (.object | test("libc")) and .duration_ns > 3e6 and .duration_ns < 4e6' \
		'.[11].calls[2].tail_call and .[11].error_origin == null' \
		'last | .error_origin == "t_lookup" and (.error_may_be_deeper | not)'
	probesample script >text
	expect_text text ' !     t_lookup = -2$' '  t_unlock = -2$' 'The error comes from t_lookup\.$' "of this is the probes' own cost"
	probesample report -j >merged
	expect merged '.errors | map([.origin, .count]) == [["t_lookup", 1]]' \
		'.calls[0] | .function == "t_request" and .calls == 13 and .total_ns > 36e6 and .own_ns < 1e6'
	probesample report --format folded >stacks
	expect_equal "$(awk '{ sum += $NF } END { print sum }' stacks)" "$(gojq '.calls[0].total_ns' merged)"
	trace 't_request --calls 4 -f retval<0' serve 2 0
	expect report '.hits == 3 and .samples == 1'
}

test_recursion_and_longjmp() {
	trace 't_recurse --calls 3 -f levels==5' recurse 9
	expect_lines samples "$SHAPE"'map(shape) == [[range(4) | [., "t_recurse", 5 - .]]]'
	# Six calls have paid for their hooks, although the tree has three of them.
	expect samples ".overhead_ns >= 6 * $(gojq .call_trace.overhead_per_call_ns report) and .overhead_ns < .args.duration"
	trace 't_catch --calls 2' unwind 3
	expect report '.samples == 3' '.lost_by_cause.missed_callee_exit >= 3'
	expect_lines samples "$SHAPE"'all(shape == [[0, "t_catch", 7], [1, "t_throw", null], [1, "t_lookup", 8]])'
}

# A tree that is too large keeps its counts, and its slow call at the end.
test_large_trees() {
	trace 't_batch --calls 2' batch 3000 200000
	expect report '.lost == 0'
	expect_lines samples '[.[0].calls[] | select(.function == "t_finish") | .count] | add == 3000' \
		'.[0].calls | map(select(.marked).function)[:2] == ["t_batch", "t_wait"]'
	trace 't_cycle --calls 1' cycle 200
	expect_lines samples '.[0].calls | (.[1:] | map(.count) | add) + .[0].dropped_calls == 3200'
	expect report ".lost_by_cause.no_room_in_tree == $(gojq '.calls[0].dropped_calls' samples)"
}

# needs: any
test_too_many_trees() {
	trace 't_meet --calls 1' crowd 600
	expect report '.samples == 600' '.lost_by_cause.no_room_for_tree == 88'
}

# needs: any
test_running_redis() {
	redis-server --bind 127.0.0.1 --save '' --enable-debug-command yes >/dev/null &
	afterwards "kill $!"
	stopped=$!
	wait_until redis-cli ping
	start_tool report probesample record -j -p $stopped -x redis-server call --calls 3 -f 'duration > 50ms'
	for _ in 1 2 3; do
		redis-cli set key value
		redis-cli debug sleep 0.2
		sleep 2
	done >/dev/null
	stop_tool INT
	probesample script -j >samples
	expect_lines samples 'length == 3' 'last.calls | map(select(.marked))[:3] |
		map(.function) == ["call", "debugCommand", "nanosleep"] and all(.duration_ns > 2e8 and .duration_ns < 2.2e8)'
	expect_equal "$(redis-cli get key)" value
}

# Each round calls 16 functions, whose hooks would make it a thousand times slower.
# needs: any
# needs: !bpf_cookies
test_hot_hooks_are_dropped() {
	trace 't_cycle --calls 1' cycle 300000
	expect report '.samples == 1' '.notes | any(.kind == "hot_hooks")'
	expect samples '.args.duration < 1e9'
	trace 't_cycle --calls 1 --keep-hot' cycle 10000
	expect report '.notes | any(.kind == "hot_hooks") | not'
	expect samples '(.calls[1:] | map(.count // 1) | add) + .calls[0].dropped_calls == 160000'
}

# A child's hooks are closed as it ends, so there is no limit to those that come and go.
# needs: any
test_many_children() {
	probesample record -j -x family serve_request --calls 2 -- family serve 160 >report
	probesample script -j >samples
	expect_lines samples 'length == 160' 'all(.calls | map(.function) == ["serve_request", "work"])'
}
