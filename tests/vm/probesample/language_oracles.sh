# shellcheck shell=bash
# slow: test-all
# machine: smp
# C++, Rust and Go from each compiler, optimised and not, against gdb and the programs' own counts.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/languages.sh
. "$TESTS/languages.sh"

# Leaves in `result` how our values differ from those that gdb read. Strings share a sample's room.
compare_with_gdb() {
	local answers=/languages/$1.gdb probe names
	# shellcheck disable=SC2016
	gojq -rs 'def by($n): range(0; length; $n) as $i | .[$i:$i + $n];
		group_by(if .probe | contains(":") then .probe else "" end)[]
		| (.[0].probe | if contains(":") then . else "t_*" end) as $probe
		| map(.values + {pid: 0} | to_entries[]) | unique_by(.key)
		| (map(select(.value | type == "number").key) | by(16)), (map(select(.value | type != "number").key) | by(4))
		| "\($probe) \(join(","))"' "$answers" >runs
	while read -r probe names; do
		sample "$1" "$probe" -a "$names" </dev/null
		# shellcheck disable=SC2016
		gojq -c --arg probe "$probe" --slurpfile report report '{args, probe: (if $probe == "t_*"
			then $report[0].sites[.site].name | capture("(?<name>t_[a-z_]+)").name else $probe end)}' samples |
			gojq -cs 'group_by(.probe)[] | to_entries[] | .value + {call: .key}'
	done <runs >ours
	# shellcheck disable=SC2016
	gojq -s --slurpfile ours ours '
		($ours | group_by(.probe) | map({(.[0].probe): (group_by(.call) | map(map(.args) | add))}) | add) as $ours
		| group_by(.probe) | {calls_differ: map(select(length != ($ours[.[0].probe] | length))[0].probe)}
		+ ([.[] | to_entries[] | .key as $call | .value.probe as $probe | .value.values | to_entries[]
			| {$probe, $call, key, gdb: .value, ours: $ours[$probe][$call][.key]}]
		| {values_differ: map(select(.ours != null and .ours != .gdb)), gdb_read: length,
		   both_read: map(select(.ours != null)) | length, unread: map(select(.ours == null) | "\(.probe) \(.key)") | unique})' \
		"$answers" >result
}

expect_as_gdb() {
	local build
	for build; do
		compare_with_gdb "values-$build"
		note "$build: $(gojq -c 'del(.calls_differ, .values_differ)' result)"
		expect result '.calls_differ == []' '.values_differ == []' '.gdb_read > 40' '.both_read >= 0.9 * .gdb_read'
	done
}

test_cpp_agrees_with_gdb() {
	expect_as_gdb {g++,clang++}-O{0,2}
}

test_rust_agrees_with_gdb() {
	expect_as_gdb rust-O{0,2}
}

test_go_agrees_with_gdb() {
	expect_as_gdb go-O{0,2}
}

test_cpp_calls_count_once() {
	local program function count
	for program in variants-{g++,clang++}-O{0,2} variants-shared; do
		[ -x "/languages/$program" ] || skip 'it is built by make test-all, for x86-64'
		"/languages/$program" >counts
		while read -r function count; do
			probesample record -j -x "/languages/${program/-shared/.so}" "$function" --count-by 0 -- "/languages/$program" |
				tail -n 1 >report
			expect report ".hits == $count"
		done <counts
	done
}

# Half of the 200 calls come by way of a thunk.
# At -O2, g++ leaves a copy in the thunk, but inlines both calls into main(), where they are counted.
test_copy_in_a_thunk_is_counted_or_noted() {
	local program found=()
	for program in /languages/variants-{g++,clang++}-O{0,2}; do
		[ -x "$program" ] || skip 'it is built by make test-all, for x86-64'
		probesample record -j -x "$program" count_visit --count-by 0 -o report -- "$program" >/dev/null
		found+=("$(gojq -c '[.hits, (.notes | any(.kind == "copy_in_thunk"))]' report)")
	done
	expect_equal "${found[*]}" '[200,false] [200,true] [200,false] [200,false]'
}

# gdb shows the stale parameter here.
test_go_parameter_on_the_heap() {
	sample values-go-O0 "$(line_of values.go ESCAPED)" -a number
	expect_lines samples 'map(.args.number) == [range(6) | 1100 + .]'
}
