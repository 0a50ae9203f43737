# shellcheck shell=bash
# needs: sanitizers
# needs: arm64
# machine: counted
# --calls names the origin of an error only where the code shows it.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_lookalikes_are_not_blamed() {
	probesample record -x origins 't_*' --calls 1 -f 'retval < 0' -- origins fail >/dev/null 2>err
	probesample script -j >samples
	expect_lines samples 'map([.name, .error_origin, .error_decided_by, .error_candidates]) == [
		["t_after_tolerated_open", "listen", null, []],
		["t_after_cache_miss", "t_after_cache_miss", "is_invalid", []],
		["t_before_rollback", "write_row", null, []],
		["t_own_before_rollback", "t_own_before_rollback", "is_invalid", []],
		["t_through_stack", "write_row", null, []],
		["t_either", "t_either", null, ["read_left", "read_right"]]]' \
		'.[1:] | map(.error_may_be_deeper) == [false, false, false, false, true]'
	probesample script >text
	expect_text text ' \?   read_left = -5$' 'traced as far as t_either.*read_left, read_right' 'because of what is_invalid returned'
	probesample report -j >merged
	expect merged '.errors | map(select(.may_be_deeper > 0 and .retval == -5) | [.origin, .candidates]) == [["t_either", ["read_left", "read_right"]]]'
}

test_errors_by_way_of_memory_have_candidates() {
	probesample record -x origins 's_*' --calls 1 -f 'retval < 0' -- origins memory >/dev/null 2>err
	probesample script -j >samples
	expect_lines samples 'map([.error_origin, .error_candidates]) == [
		["s_overwritten", ["write_row", "read_disk"]],
		["s_out_parameter", ["read_disk"]],
		["s_retried_by_memory", ["write_row"]]]' 'all(.error_may_be_deeper)'
	probesample script >text
	expect_text text ' \?   read_disk$'
}

# A search that doubles with each level would not end within the test's time.
test_error_that_is_handed_down() {
	probesample record -x origins deep --calls 32 -- origins descend 30 50 >/dev/null
	probesample script -j >samples
	expect_lines samples 'length == 50' 'all(.error_origin == "deep" and .error_candidates == [] and (.calls | length == 32))'
}
