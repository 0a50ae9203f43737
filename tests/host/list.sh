# shellcheck shell=bash
# probesample list, and the errors that come before any probe.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

CORPUS=$BUILD/corpus

test_agrees_with_nm() {
	local address
	address=$(nm "$BUILD/workloads/calls" | sed -n 's/^0*\(.*\) T probed$/0x\1/p')
	probesample list -j -x calls probed >report
	expect report ".sites | map([.address, .function]) == [[\"$address\", \"probed\"]]" \
		'.note | test("inlined copies cannot be seen: build calls with -g")'
}

test_copies_and_their_arguments() {
	probesample list -j -x "$CORPUS/five" consume >report
	expect report '.sites | length == 5' '[.sites[].args.len] | sort == [false, true, true, true, true]' \
		'.sites | all(.source | test("five.c:[0-9]+$"))' '.note == null'
	probesample list -j -x "$CORPUS/pie" t_cloned >report
	expect report '.sites | length == 1' '.sites[0].function | test("^t_cloned[.]")'
	# With no DWARF, nothing says where a clone's arguments went.
	probesample list -j -x "$CORPUS/mini" t_cloned >report
	expect report '.sites[0].args.arg0 == false'
	probesample list -j -x libc.so.6 memcpy >report
	expect report '.sites | length > 5 and all(.function | test("memcpy|memmove"))'
}

test_offsets_without_a_line_table() {
	local start address accepted=() offset
	start=$(probesample list -j -x calls probed | gojq -r '.sites[0].address')
	for offset in {1..12}; do
		printf -v address %x $((start + offset))
		! probesample list -x calls "probed+$offset" >/dev/null 2>&1 || accepted+=("$address")
	done
	expect_equal "${accepted[*]}" "$(objdump -d --no-show-raw-insn --start-address "$start" \
		--stop-address $((start + 40)) "$BUILD/workloads/calls" | sed -n 's/^ *\([0-9a-f]*\):\t.*/\1/p' |
		while read -r address; do
			((16#$address <= start || 16#$address > start + 12)) || echo "$address"
		done | paste -sd' ')"
}

test_decoder_agrees_with_objdump() {
	objdump -d --insn-width=16 "$(gcc -print-file-name=libc.so.6)" | "$BUILD/oracles/against_objdump" x86 >result
	expect result '.compared > 200000' '.different == 0' '.refused == 0'
}

# objdump is the judge of which instructions are emulated.
test_most_of_libc_is_emulated() {
	local libc
	libc=$(gcc -print-file-name=libc.so.6)
	! grep -qw user_shstk /proc/cpuinfo || skip 'with shadow stacks, no probe goes on a call'
	objcopy -R .note.gnu.build-id -R .gnu_debuglink "$libc" libc
	nm -D --defined-only libc | sed -n 's/^0*\([0-9a-f]*\) [TW] .*/"0x\1"/p' >exported
	objdump -d --no-show-raw-insn libc |
		sed -En 's/^ *([0-9a-f]*):\t(push +%r|j[a-z]* +[0-9a-f]|call +[0-9a-f]|nop$).*/"0x\1"/p' >emulated
	probesample list -j -x ./libc '*' >report
	# shellcheck disable=SC2016
	gojq --slurpfile exported exported --slurpfile emulated emulated '
		($emulated | map({(.): true}) | add) as $is_emulated | (.sites | map({(.address): .}) | add) as $at
		| {wrong: [.sites[] | select(.stepped == false and ($is_emulated[.probe_address] | not)).name],
		   share: ($exported | map(select($at[.].stepped == false)) | length / ($exported | length))}' report >result
	note "libc: $(gojq -c . result)"
	expect result '.wrong == []' '.share >= 0.8'
	probesample list -j -x ./libc '*' --exact-address >report
	objdump -d --no-show-raw-insn libc | sed -En 's/^ *([0-9a-f]*):\t(v[a-z]|lock ).*/"0x\1"/p' >unsafe
	# shellcheck disable=SC2016
	gojq --slurpfile unsafe unsafe '
		[.sites[] | select((.skipped | not) and .address != .probe_address).address] - $unsafe' report >moved
	expect moved '. == []'
}

test_vdso_functions_get_a_note() {
	probesample list -j -x libc.so.6 gettimeofday >report
	expect report '.notes | any(.kind == "vdso")'
}

test_count_caveats() {
	probesample list -j -x "$CORPUS/outputs" drain >report
	expect report '.sites | map(.count_caveat) == ["loop_head"]' '.notes | any(.kind == "count_caveat")'
	probesample list -j -x "$CORPUS/hoisted" weigh >report
	expect report '.sites | map(.count_caveat) == ["hoisted"]'
	probesample list -j -x "$CORPUS/five" consume >report
	expect report '.sites | all(.count_caveat == null)'
}

# caveats BUILD FUNCTION: prints each site's holder and caveat.
caveats() {
	probesample list -j -x "$CORPUS/misleading-$1" "$2" | gojq -r '[.sites[] | "\(.function) \(.count_caveat)"] | unique | join(", ")'
}

test_only_shown_counts_lack_a_caveat() {
	local way line
	line=$(grep -n '/. vectorised' "$TESTS/corpus/misleading.c" | cut -d: -f1)
	for way in gcc clang; do
		[[ $(caveats $way t_triple) =~ ^(map_all\ (in_loop|hoisted|optimised)(,\ )?)+$ ]] || fail "$(caveats $way t_triple)"
		[[ $(caveats $way "misleading.c:$line") =~ ^map_all\ (in_loop|optimised)$ ]] || fail "$(caveats $way "misleading.c:$line")"
		expect_equal "$(caveats $way t_clear)" 'clear_four optimised'
		[[ $(caveats $way t_report) =~ report_unrolled\ (in_loop|hoisted|optimised)$ ]] || fail "$(caveats $way t_report)"
		expect_equal "$(caveats $way t_on_close)" 't_on_close shared_code'
		expect_equal "$(caveats $way t_nickname)" 't_nickname null'
	done
	[[ $(caveats gcc t_report) == 'report_all null,'* ]] || fail "$(caveats gcc t_report)"
	line=$(grep -n '/. peeled' "$TESTS/corpus/misleading.c" | cut -d: -f1)
	[[ $(caveats gcc "misleading.c:$line") =~ ^fill\ (in_loop|optimised)$ ]] || fail "$(caveats gcc "misleading.c:$line")"
	expect_equal "$(caveats bare t_on_open)" 't_on_open shared_code'
	probesample list -j -x libc.so.6 memmove >report
	expect report '.sites | any(.shares_code_with == "memcpy")'
	probesample list -j -x libc.so.6 free open >report
	expect report '.sites | map(select(.kind == "entry")) | all(.count_caveat == null)'
}

test_discarded_code_has_no_sites() {
	probesample list -j -x "$CORPUS/discarded" step >report
	expect report '.sites | length == 256 and all(.function == "main")'
	probesample list -j -x "$CORPUS/discarded" discarded.c:6 >report
	objdump -d "$CORPUS/discarded" | sed -n 's/^ *\([0-9a-f]*\):\t.*\t.*/"0x\1"/p' >instructions
	gojq '.sites[] | select(.skipped | not).address' report >probed
	expect_equal "$(grep -vxFf instructions probed || true)" ''
	expect report '.sites | any(.skipped) and any(.skipped | not)'
}

test_mistakes_get_suggestions() {
	local pie=(-x "$CORPUS/pie")
	expect_refusal 2 'no function t_smal in .*did you mean t_small' probesample list "${pie[@]}" t_smal
	expect_refusal 2 "-a: column 8: unknown name 'colur' \(did you mean colour" \
		probesample list "${pie[@]}" t_item -a 'item,  colur'
	expect_refusal 2 "-f: column 7: struct item has no member 'nmae' \(did you mean name" \
		probesample record "${pie[@]}" t_item -f 'item->nmae == "x"'
	expect_refusal 2 'column 6: this is a string|column 7: this is an integer, where a string' \
		probesample record "${pie[@]}" t_item -f 'item->level == "x"'
	expect_refusal 2 'floating-point' probesample list "${pie[@]}" t_float_first -a 'ratio + 1'
	expect_refusal 2 'retval needs --return' probesample record "${pie[@]}" t_item -f retval
	expect_refusal 2 'no out-of-line entry' probesample record "${pie[@]}" t_small --return
	expect_refusal 2 'no statement of .*: try shapes.c:[0-9]+$' probesample list "${pie[@]}" shapes.c:1
	expect_refusal 2 'no code from a file of that name' probesample list "${pie[@]}" absent.c:1
	expect_refusal 2 'needs DWARF' probesample list -x calls calls.c:20
	expect_refusal 2 'not known to start an instruction' probesample list -x calls probed+1
	expect_refusal 2 'no function of .* is known to hold the address 0x10' probesample list -x calls 0x10
	expect_refusal 2 'after\(\) needs --return' probesample record "${pie[@]}" t_item -a 'after(item->level)'
	expect_refusal 2 'goes with -x' probesample record vfs_read --uretprobe
	expect_refusal 2 'is an IFUNC' probesample list -x libc.so.6 strlen+4
	expect_refusal 2 'retval is unknown: .* clone' probesample record "${pie[@]}" t_cloned --return -f retval
}

test_debug_file_of_another_build() {
	expect_refusal 2 'must be of one build' \
		probesample list -x "$CORPUS/five" consume --debug-file "$CORPUS/elsewhere.debug"
	cp "$CORPUS/linked" "$CORPUS/shared-one" .
	cp "$CORPUS/five" linked.debug
	cp "$CORPUS/five" shared.dwz
	expect_status 2 probesample list -x ./linked t_small
	expect_text err 'linked.debug is of another build'
	expect_status 2 probesample list -x ./shared-one t_small
	expect_text err 'needs shared.dwz, which is missing or of another build'
}

test_dwarf_that_cannot_be_read() {
	local sources=("$TESTS/corpus/"{shapes,other}.c) all
	all=$(probesample list -j -x "$CORPUS/pie" 't_*' | gojq '.sites | length')
	gcc -O2 -g -gsplit-dwarf -c "${sources[@]}"
	gcc shapes.o other.o -o split
	probesample list -j -x ./split 't_*' >report
	expect report ".sites | length == $all" '.unread_units == 0 and .notes == []'
	rm shapes.dwo
	probesample list -j -x ./split 't_*' >report
	expect report ".sites | length < $all" '.unread_units == 1' '.note | test("shapes.dwo is missing")' \
		'.notes | map(.kind) == ["dwarf_unreadable"]'
	mkfifo shapes.dwo
	timeout 10 probesample list -j -x ./split 't_*' >report
	expect report '.unread_units == 1'

	# The first entry of the first unit gets an abbreviation that does not exist.
	objcopy --dump-section .debug_info=info "$CORPUS/pie" unused
	printf '\xff\x7f' | dd of=info bs=1 seek=12 conv=notrunc status=none
	objcopy --update-section .debug_info=info "$CORPUS/pie" damaged
	probesample list -j -x ./damaged 't_*' >report
	expect report '.unread_units == 1' '.note | test("damaged")'

	objcopy --compress-debug-sections=zstd "$CORPUS/pie" packed
	LC_ALL=C sed 's/\x28\xb5\x2f\xfd/none/g' packed >damaged
	probesample list -j -x ./damaged 't_*' >report
	expect report '.unread_units == 1' '.note | test("cannot be unpacked")'
}

# Any answer will do, but for a crash or a hang.
survives() {
	local status=0
	timeout 20 probesample "$@" >out 2>err || status=$?
	[ "$status" -le 2 ] || fail "status $status: $* ($(cat err))"
}

# Overwrites a few bytes, at places that the seeded RANDOM picks.
damage() {
	local size _
	size=$(stat -c %s "$1")
	cp "$1" damaged
	for _ in 1 2 3 4 5 6; do
		# shellcheck disable=SC2059
		printf "\\x$(printf %x $((RANDOM % 256)))" |
			dd of=damaged bs=1 seek=$(((RANDOM * 32768 + RANDOM) % size)) conv=notrunc status=none
	done
}

test_damaged_files() {
	local round
	RANDOM=1
	expect_refusal 2 'not an ELF file' probesample list -x "$TESTS/harness.sh" main
	expect_refusal 2 'not a 64-bit program' probesample list -x "$CORPUS/unsafe.bpf.o" main
	for ((round = 0; round < ${DAMAGE_ROUNDS:-60}; round++)); do
		head -c $((RANDOM % 24000)) "$CORPUS/pie" >short
		survives list -x ./short 't_*'
		survives list -x "$CORPUS/stripped" --debug-file short 't_*'
		damage "$CORPUS/pie"
		survives list -x ./damaged 't_*' -a 'item->next->grid[1][1],amount,pair.low,GREEN'
		damage "$CORPUS/shapes-clang-O2"
		survives list -x ./damaged 't_*'
		survives list -x ./damaged shapes.h:39
		damage "$CORPUS/classes"
		survives list -x ./damaged 'shop::*' -a this
		damage "$CORPUS/by_name.bpf.o"
		survives record -x calls absent --bpf damaged
	done
}
