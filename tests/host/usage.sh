# shellcheck shell=bash
# What needs no kernel and no privileges.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_help_and_version() {
	local command
	for command in preemptlat epollcount probesample 'probesample '{list,record,report,script}; do
		# shellcheck disable=SC2086
		expect_status 0 $command --help
		expect_text out "^Usage: $command " '^Examples:'
		# shellcheck disable=SC2086
		expect_status 0 $command --version
		expect_text out "^${command%% *} [0-9.]+ \(libbpf v[0-9.]+\)$"
	done
}

test_every_option_is_in_the_manual() {
	local command option
	for command in preemptlat epollcount 'probesample '{list,record,report,script}; do
		for option in $($command --help | sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p'); do
			grep -qE -- "${option}[ \`]" "$TESTS/../docs/"{"reference/${command%% *}"*,options,expressions,calls,reports}.md ||
				fail "$command $option is not in the manual"
		done
	done
}

# prose PAGE: the page without its blocks of code.
prose() {
	awk '/^ *```/ { is_code = !is_code; next } !is_code' "$1"
}

# anchors PAGE: one for each heading, as GitHub spells it.
anchors() {
	prose "$1" | sed -nE '/^#+ /{ s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p }'
}

test_every_link_in_the_manual_resolves() {
	local page link target count=0
	for page in "$TESTS"/../{,docs/,docs/reference/}*.md; do
		while read -r link; do
			target=${page%/*}/${link%%#*}
			[[ $link != '#'* ]] || target=$page
			[ -f "$target" ] || fail "${page#"$TESTS"/../} links to $link, which is no file"
			[[ $link != *'#'* ]] || grep -qxF -- "${link#*#}" <<<"$(anchors "$target")" ||
				fail "${page#"$TESTS"/../} links to $link, which is no heading"
			count=$((count + 1))
		done < <(prose "$page" | grep -oE '\]\([^) ]+\)' | sed -E '/:\/\//d; s/^..(.*).$/\1/')
	done
	[ "$count" -gt 100 ]
}

# A new cause of loss or of a finding needs a test that brings it about.
test_every_cause_has_a_test() {
	local cause causes
	# shellcheck disable=SC2016
	causes=$(sed -n '/^| `lost_by_cause`/,/^$/p; /^| `cause`/,/^$/p' "$TESTS"/../docs/{,reference/}*.md | cut -d'|' -f2 |
		grep -oE '`[a-z_]+`' | tr -d '`' | grep -vxE 'cause|lost_by_cause')
	[ "$(wc -l <<<"$causes")" -gt 30 ]
	for cause in $causes; do
		grep -qE "(lost_by_cause\.|cause == .?\")$cause\b" "$TESTS"/vm/*/*.sh || fail "no test has the cause $cause"
	done
}

test_every_finding_has_a_test() {
	local kind kinds
	# shellcheck disable=SC2016
	kinds=$(sed -n '/^| `kind`/,/^$/p' "$TESTS/../docs/reference/epollcount.md" | sed -n '3,$s/^| `\([a-z_]*\)`.*/\1/p')
	[ "$(wc -l <<<"$kinds")" -ge 9 ]
	for kind in $kinds; do
		grep -qE "diagnose $kind " "$TESTS"/vm/epollcount/*.sh || fail "no test has the finding $kind"
	done
}

test_bad_usage() {
	expect_refusal 2 "-p: 'abc' is not a list of ids" epollcount -p abc
	expect_refusal 2 '-p: no process 4194303' epollcount -p 4194303
	expect_refusal 2 "-c: no cgroup 'no/such'" probesample record -c no/such do_epoll_wait
	expect_refusal 2 "-d: '5x' is not a time" preemptlat -d 5x
	expect_refusal 2 "--threshold: '100' needs a unit" preemptlat --threshold 100
	expect_refusal 2 'a command goes after --' epollcount ls
	expect_refusal 2 "count: '0'" epollcount 1 0
	expect_refusal 2 'do not go with a command' epollcount -p $$ -- true
	expect_refusal 2 'CPU 8191 is not online' preemptlat -C 8191
	expect_refusal 2 'must not be below --threshold' preemptlat --threshold 2ms --stop-above 1ms
	expect_refusal 2 "'stuck' is not one of spin, " epollcount --fail-on spin,stuck
	expect_refusal 2 '--html does not go with --count-only' epollcount --html page.html --count-only
	expect_refusal 2 '-j does not go with --format folded' epollcount -j --format folded
	expect_refusal 2 'holds no valid BTF' epollcount --btf /dev/null
	expect_refusal 2 'column 8' probesample record -x calls probed -f 'arg0 > '
	expect_refusal 2 "unknown command 'play'" probesample play
}

test_bad_recordings() {
	expect_refusal 1 'cannot read probesample.data' probesample report
	expect_refusal 1 'not a recording' probesample script -i "$TESTS/harness.sh"
	echo precious >kept
	expect_refusal 1 'not a recording' probesample script -i /dev/null -o kept
	expect_refusal 2 'is the recording itself' probesample script -i kept -o kept
	expect_equal "$(cat kept)" precious
}

# Every released version of the format must keep opening.
test_recording_of_version_1() {
	basenc -d --base16 "$TESTS/fixtures/recording-v1.hex" >probesample.data
	probesample script -j >samples
	expect_lines samples 'map(.args.arg0) == [-1, -3]' 'all(.comm == "waits")' \
		'all(.args.arg1 | startswith("0x"))' \
		'all(.stack | .[0] == "do_epoll_wait" and index("fail_waits"))'
	probesample report -j >stacks
	expect stacks '.hits == 3 and .samples == 2 and .every == 2 and .cut_short == false'
}

test_recording_of_version_2() {
	basenc -d --base16 "$TESTS/fixtures/recording-v2.hex" >probesample.data
	probesample script -j >samples
	expect_lines samples 'map(.args.retval) == [-9, -9]' 'all(.stack | .[0] == "do_epoll_wait" and index("fail_waits"))'
	probesample report -j >stacks
	expect stacks '.hits == 2 and .unreturned == 0 and .cut_short == false' '.notes | map(.kind) == ["no_dwarf"]'
}

test_recording_with_calls() {
	basenc -d --base16 "$TESTS/fixtures/recording-v2-calls.hex" | probesample script -i - -j >samples
	expect_lines samples 'map([.args.key, .args.result, .args.where, .error_origin]) ==
			[[1, 7, "t_plugin", null], [-1, "ENOENT", "t_plugin", "t_lookup"]]' \
		'last.calls | map([.depth, .function, .retval]) ==
			[[0, "t_request", -2], [1, "t_load", -2], [2, "t_lookup", -2], [1, "t_unlock", -2], [1, "t_finish", -2]]' \
		'all(.args.all | length == 2)'
}

test_recording_with_strings_enums_and_lines() {
	basenc -d --base16 "$TESTS/fixtures/recording-v1-sources.hex" | probesample script -i - -j >samples
	expect_lines samples 'map(.args.colour) == ["GREEN", "BLUE", "BLUE"]' \
		'.[0].args["item->name"] == "/etc/first.conf"' 'all(.frames[:2] | map(.line) == [46, 90])'
	basenc -d --base16 "$TESTS/fixtures/recording-v1-sources.hex" >probesample.data
	probesample report -j -f 'colour == BLUE && item->name ~ "last*"' --by 'item->name' >stacks
	expect stacks '.groups | map([.value, .samples]) == [["last one", 2]]'
	expect_refusal 2 "lacks what 'item->level' needs" probesample report -f 'item->level > 0'
	expect_refusal 2 "lacks what 'item->name.0.' needs" probesample script -f 'item->name[0] == 47'
	expect_refusal 2 'lacks what' probesample script -f 'item->name != NULL'
	expect_refusal 2 'does not go with --format' probesample report -j --format folded
}
