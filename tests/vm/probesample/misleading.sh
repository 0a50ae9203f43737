# shellcheck shell=bash
# needs: sanitizers
# machine: counted
# Counts and values that would be wrong if they were taken as the machine has them.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# count BUILD 'MODE NUMBER...' FUNCTION OPTION...: leaves `report` and `err`.
count() {
	local arguments
	read -ra arguments <<<"$2"
	probesample record -j -x "/corpus/misleading-$1" "${@:3}" -- "/corpus/misleading-$1" "${arguments[@]}" >report 2>err
}

test_counts_are_right_or_marked() {
	local build
	for build in gcc clang; do
		count $build 'loops 1000' t_triple t_clear t_report --count-by probe --prom-file loops.prom
		expect report '.sites | all(.count_caveat or .hits == 1000) and any(.hits < 1000)' \
			'.notes | any(.kind == "count_caveat")'
		expect_text loops.prom '^probesample_sites_with_count_caveat.* [1-9]'
	done
	count gcc 'folded 7 1' t_on_close --return
	expect report '.hits == 8' '.sites[0] | .count_caveat == "shared_code" and .shares_code_with == "t_on_open"'
	probesample report >text
	expect_text text 't_on_close has the same code as t_on_open'
}

test_dropped_result() {
	count clang 'dropped 300' t_unread t_read --return --count-by probe,retval
	expect report '.counts | map(.keys) | sort == [["t_read", 1], ["t_unread", null]]' '.notes | any(.kind == "dropped_result")'
}

test_sequence_numbers_wrap() {
	count gcc values t_acknowledge -f 'next - oldest > 10' --count-by 'next - oldest'
	expect report '.counts | map(.key) == [21]'
}

test_a_name_has_one_meaning() {
	count gcc values t_signal t_tick --count-by pid
	expect report ".counts | map([.key, .count]) == [[$(sed -n 's/^pid //p' err), 2]]" '.notes | any(.kind == "ambiguous_name")'
	count gcc values t_signal --count-by pid
	expect report '.counts | map(.key) == [-5]' '.notes == []'
	probesample record -j 'sched:sched_process_*' --count-by probe,pid -- sh -c 'cat /dev/null; :' >report 2>err
	expect report '.counts | any(.keys[0] | test("wait")) and all(.keys[1] | type == "number" and . > 1)'
}

# needs: sanitizers
# needs: !bpf_cookies
test_strings_that_look_alike() {
	count gcc values t_greet --count-by first,second --prom-file keys.prom
	expect report '.counts | length == 9 and all(.count == 1)'
	expect_equal "$(grep -c '^probesample_matches_total.* 1$' keys.prom)" 9
	count gcc values t_greet -a first
	probesample script -j >samples
	expect_lines samples '.[2:7] | map(.args.first) == [0, "", null, "?", "NULL"]'
	expect_equal "$(probesample script | sed -n '3,7s/.*first=//p' | tr '\n' ' ')" 'NULL "" ? "?" "NULL" '
	probesample report -j --by first >groups
	expect groups '.groups | length == 9'
}

test_minus_one_is_no_errno() {
	count gcc values t_refuse --return -a 'retval,errno(retval)'
	probesample script -j >samples
	expect_lines samples 'map(.args["errno(retval)"]) == [-1, "ENOENT"]'
}

# needs: sanitizers
# needs: !bpf_cookies
# needs: arm64
test_errno_of_the_c_library() {
	probesample record -j -x libc.so.6 open listen --return -f '(int)retval < 0' --count-by 'errno((int)retval)' -- origins fail >report 2>err
	expect report '.counts | map(.key) | sort == ["EBADF", "ENOENT"]'
	probesample record -x libc.so.6 fgetc getaddrinfo --return -a 'why=errno((int)retval)' -- origins eof >/dev/null 2>err
	probesample script -j >samples
	expect_lines samples 'map(.args.why) == [null, "EISDIR", null]'
}
