# shellcheck shell=bash
# needs: sanitizers
# machine: counted
# probesample with DWARF: copies, values and filters.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# sample PROGRAM FUNCTION OPTION...: leaves `report` and `samples`.
sample() {
	probesample record -j -x "/corpus/$1" "${@:2}" -- "/corpus/$1" >report
	probesample script -j >samples
}

# needs: sanitizers
# needs: bpf_cookies !uprobe_links
# needs: !bpf_cookies
test_five_inlined_copies() {
	sample five consume -a len -g
	expect report '.sites | length == 5 and all(.kind == "inlined" and .hits == 1)' \
		'[.sites[] | select(.args.len | not).function] == ["optimised_out"]'
	expect_lines samples 'map(.args.len) == [7, 108, 10, 42, null]' \
		'.[2].stack[:3] == ["consume", "shifted", "main"]'
	sample five consume -f 'len > 1000'
	expect report '.hits == 5' '.samples == 0' '.unknown == 1'
	sample five consume -f '!defined(len) || len == 108'
	expect report '.matched == 2' '.unknown == 0'
}

test_values_agree_with_gdb() {
	local answers build
	for answers in /corpus/*.gdb; do
		build=$(basename "$answers" .gdb)
		sample "$build" 't_*' -a 'amount,large,pair.low,pair.high,mixed.count,block.words[3],a,b,c,d,e,f,g,h,tiny,fixed'
		cp samples numbers
		sample "$build" 't_*' -a item,colour,unused
		gojq -n --rawfile gdb "$answers" --slurpfile report report --slurpfile numbers numbers \
			--slurpfile others samples -f "$TESTS/vm/probesample/compare_with_gdb.jq" >result
		note "$build: $(gojq -c . result)"
		expect result '.calls_differ == []' '.values_differ == []' '.gdb_read > 60' \
			'.both_read >= 0.95 * .gdb_read'
	done
}

# needs: sanitizers
# needs: !bpf_cookies
test_members_strings_and_enums() {
	local build
	for build in pie shapes-clang-O2-dwarf4 shapes-gcc-O2-dwarf4 shapes-gcc-lto; do
		sample $build t_item -a 'colour, item->name, item->flag, item->level, item->wide,
			item->grid[1][1], item->next->colour, item->next->label, *item->name, calls_made'
		expect_lines samples \
			'.[0].args | [.[]] | sort == (["GREEN", "/etc/first.conf", 1, 9, 737894400291, -5,
				"BLUE", "tag", 47, 0] | sort)' \
			'.[2].args | .colour == "BLUE" and .["item->level"] == -7 and .calls_made == 2 and
				.["item->next->colour"] == null and .["item->next->label"] == null'
	done
}

# expect_matches MATCHED UNKNOWN FILTER
expect_matches() {
	sample pie t_item -f "$3"
	expect report ".matched == $1 and .unknown == $2"
}

# needs: sanitizers
# needs: !bpf_cookies
test_filters() {
	expect_matches 2 0 'item->name == "last one" && colour == BLUE'
	expect_matches 1 0 'item->name ~ "/etc/*.c[a-z]n?" && comm == "pie" && comm !~ "x*"'
	expect_matches 1 2 'item->next->level < -6'
	expect_matches 3 0 'item->next->level < -6 || item->flag == 0'
	# shellcheck disable=SC2016
	expect_matches 2 0 'item->label[item->flag + 2] == '"'g'"' && pid == $tid && cpu == 0'
	expect_lines samples '.[0].args == {"item->label[item->flag + 2]": 103}'
}

test_lines_files_and_offsets() {
	local line
	line=$(grep -n 'the line that a test probes' "$TESTS/corpus/shapes.c" | cut -d: -f1)
	sample shapes-gcc-O0 "shapes.c:$line" -a doubled,colour
	expect_lines samples 'map(.args.doubled) == [18, -14, -14]' ".[0].source | endswith(\":$line\")"
	sample pie t_twin -a amount,large
	expect_lines samples '.[:2] | map(.args) == [{amount: -3, large: null}, {amount: null, large: -3000}]'
	sample pie t_twin@other.c -a arg0
	expect_lines samples 'map(.args.arg0) == [-3000, 0, 3000]'
	expect_refusal 2 'not known to start an instruction' probesample list -x /corpus/shapes-gcc-O0 t_item+2
	sample shapes-gcc-O0 t_item+11 -a colour
	expect_lines samples 'map(.args.colour) == ["GREEN", "BLUE", "BLUE"]'
}

test_addresses() {
	local address
	address=$(probesample list -j -x /corpus/pie t_recursive | gojq -r '.sites[0].address')
	sample pie "$address" -a amount
	expect_lines samples 'map(.args.amount) == [3, 2, 1, 0]'
	sample stripped "$address" --return -a '(int)arg0,(int)retval'
	expect_lines samples 'map([.args[]]) == [[0, 0], [1, -1], [2, -2], [3, -3]]'
	address=0x$(awk '$3 == "do_epoll_wait" { print $1 }' /proc/kallsyms)
	probesample record -j "$address" -- waits fail 10 >report
	expect report '.hits == 10' '.sites | map([.kind, .function]) == [["entry", "do_epoll_wait"]]'
}

# needs: sanitizers
# needs: !bpf_cookies
test_returns() {
	sample pie t_recursive --return -a amount,retval,duration -g
	expect report '.hits == 4' '.unreturned == 0'
	expect_lines samples 'map(.args | [.amount, .retval]) == [[0, 0], [1, -1], [2, -2], [3, -3]]' \
		'map(.args.duration) | . == sort and .[0] > 0' 'last.stack[:2] == ["t_recursive", "main"]'
	sample pie t_recursive --return -f 'retval < 0 && retval != 1 - 2 * amount'
	expect_lines samples 'map(.args.amount) == [2, 3]'
	probesample record hrtimer_nanosleep --return -f 'duration > 15ms' -j -- \
		sh -c 'usleep 1000; usleep 20000; usleep 10000' >report
	expect report '.hits == 3' '.samples == 1'
	probesample script -j >samples
	expect samples '.args.retval == 0' '.args.duration | . > 20e6 and . < 20.2e6'
}

# needs: sanitizers
# needs: !bpf_cookies
test_after() {
	local build
	for build in outputs outputs-O0; do
		sample $build describe --return -f 'after(result->length) > 8 || retval == 0' \
			-a 'text,after(text),result->length,after(result->length),after(result)->next,lookups,after(lookups)'
		expect report '.hits == 4 and .matched == 3'
		expect_lines samples 'last.args == {text: "nothing", "after(text)": "number 15", "result->length": -1,
			"after(result->length)": 9, "after(result)->next": "15", lookups: 3, "after(lookups)": 4}'
		probesample script -j -f 'after(lookups) == 3' >samples
		expect samples '.args["after(text)"] == "number 10"'
	done
	probesample record do_sys_openat2 --return -a 'after(how->flags) & 3,retval' -f 'filename == "absent"' -- \
		sh -c 'cat absent || true' >/dev/null
	probesample script -j >samples
	expect samples '[.args[]] | sort == [-2, 0]'
}

# needs: sanitizers
# needs: !bpf_cookies
test_aggregates() {
	probesample record -j -x /corpus/pie t_item --count-by 'item->name' -- /corpus/pie >report
	expect report '.counts | map([.key, .count]) == [["last one", 2], ["/etc/first.conf", 1]]'
	probesample record -x /corpus/pie t_item --count-by 'item->next->colour' -- /corpus/pie >text
	expect_text text '^ +2  \?$' '^ +1  BLUE$'
	probesample record -j do_epoll_wait --hist epfd --count-by 'epfd % 2' -- waits fail 8 >report
	expect report '.counts | map(.key) | sort == [-1, 0]' \
		'.counts[] | select(.key == 0) | .buckets | map([.min, .max, .count]) ==
			[[-15, -8, 1], [-7, -4, 2], [-3, -2, 1]]'
	probesample record -x calls probed --hist '(u8)arg2' -- calls probed 256 >text
	expect_text text '^ +128 -> 255 +: 128 ' '^ +0 -> 0 +: 1 '
	[ ! -e probesample.data ]
}

test_debug_files() {
	local program
	for program in linked shared-one; do
		sample $program t_shared -a 'item->level'
		expect_lines samples 'map(.args[]) == [9, -7, 9, -7, 9, -7]'
	done
	sample stripped t_twin --debug-file /corpus/elsewhere.debug -a large
	expect report '.hits == 6'
	sample mini t_twin
	expect report '.hits == 6' '.note | test("inlined copies cannot be seen")'
}

test_libc() {
	mkdir -p /usr/lib
	ln -s /corpus/libc-debug /usr/lib/debug
	afterwards rm /usr/lib/debug
	probesample record -x libc.so.6 malloc -a bytes -f 'bytes == 104' -j -- calls libc >report
	expect report '.samples == 14' '.sites[0].args.bytes'
	probesample record -x libc.so.6 memcpy -f 'arg2 == 4321' -j -- calls libc >report
	expect report '.samples == 20' '.sites | length > 5'
	# Debian's DWARF has no location for tc_idx in malloc()'s own copy; gdb cannot read it either.
	probesample record -x libc.so.6 tcache_get -a tc_idx -- calls libc >/dev/null
	probesample script -j >samples
	expect_lines samples 'length == 7' 'all(.args.tc_idx | . == null or . == 5)'

	# For 200 bytes, bin 11. The unsorted bin's chunks come back through _int_malloc().
	probesample record -x libc.so.6 'tcache_[pg][ue]t' -a tc_idx -j -- \
		sh -c 'calls refill 200; calls refill 40' >report
	probesample script -j >samples
	note "libc: $(gojq -sc 'map(select(.comm == "calls") | "\(.stack[0]) in \(.stack[1]): \(.args.tc_idx)") |
		group_by(.) | map({(.[0]): length}) | add' samples)"
	expect_lines samples 'map(select(.comm == "calls" and .stack[0] == "tcache_put")) |
		(map(.args.tc_idx) | unique == [1, 11]) and (map(.stack[1]) | unique | length == 2)' \
		'map(select(.comm == "calls" and .stack[:2] == ["tcache_get", "_int_malloc"]).args.tc_idx) == [11]'
}

test_names_that_hide_others() {
	probesample record -j -x /corpus/libscopes.so read_setting -a setting,own_setting -- /corpus/scopes >report
	probesample script -j >samples
	expect_lines samples 'map(.args) == [{setting: 42, own_setting: 5}]'
	sample scopes "scopes.c:$(grep -n 'sink = number;' "$TESTS/corpus/scopes.c" | cut -d: -f1)" -a number,arg0,setting
	expect_lines samples 'map(.args) == [{number: 77, arg0: 1, setting: 42}]'
	sample scopes shadow -a number,kept
	expect_lines samples 'map(.args) == [{number: 1, kept: 2}]'
}
