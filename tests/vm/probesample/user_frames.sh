# shellcheck shell=bash
# slow: yes
# machine: smp
# User frames keep their names, whatever becomes of their process and its files.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

CHAIN='["malloc", "inner", "middle", "outer", "main"]'

# record_malloc [OPTION...] -- COMMAND...: leaves the samples of malloc(4242) in `samples`.
record_malloc() {
	probesample record -x libc.so.6 malloc -f 'arg0 == 4242' -g "$@" >/dev/null
	probesample script -j >samples
}

# perf's frames and ours, as "name name ...;" for each sample.
expect_perf_to_agree() {
	perf script -i probesample.data -F ip,sym --no-inline 2>/dev/null |
		awk 'NF { printf "%s ", $2 } !NF && seen { print "" } { seen = NF }' >theirs
	gojq -r '[.frames[] | select(.inlined | not) | .function // "[unknown]"] | join(" ") + " "' samples >ours
	expect_equal "$(sed -E "$1" theirs)" "$(sed -E "$1" ours)"
}

# needs: any
# needs: !bpf_cookies
test_chain_after_exit_and_deletion() {
	cp /corpus/chain gone
	record_malloc -- sh -c './gone; ./gone; sleep 1; rm gone'
	chmod 644 probesample.data
	hide /corpus
	as_nobody probesample report -j >stacks
	expect stacks '.samples == 2' '.stacks | length == 1' ".stacks[0].stack[:5] == $CHAIN" \
		'.stacks[0] | .stack[-1] == "_start" and (.stack_cut_short | not)'
}

# needs: any
# needs: !bpf_cookies
test_probed_file_deleted_before_the_recorder_looks() {
	cp /corpus/chain gone
	start_tool report probesample record -x ./gone inner -g
	kill -STOP "$tool"
	./gone
	rm gone
	kill -CONT "$tool"
	stop_tool INT
	probesample script -j >samples
	expect_lines samples 'map(.stack[:4]) == [["inner", "middle", "outer", "main"]]'
}

# needs: any
# needs: !bpf_cookies
test_lost_mappings_are_no_lost_samples() {
	cp /corpus/chain gone
	start_tool report probesample record -x ./gone inner -g -j
	kill -STOP "$tool"
	taskset 1 busy map-code 12000
	kill -CONT "$tool"
	sleep 1
	taskset 1 true
	sleep 1
	kill -STOP "$tool"
	./gone
	rm gone
	kill -CONT "$tool"
	stop_tool INT
	expect report '.lost_by_cause.mapping_record > 1000' '.lost == .lost_by_cause.mapping_record'
	expect_status 0 probesample report -j
	expect out '.lost == 0' ".lost_mapping_records == $(gojq .lost report)" \
		'.stacks | map(.stack[:4]) == [["inner", "middle", "outer", "main"]]'
	expect_text err 'records of mappings were lost'
	expect_no_text err 'samples or hits'
}

# run_copies COUNT: each is a file of its own, with DWARF.
run_copies() {
	local number
	for number in $(seq "$1"); do
		cp /corpus/chain-gcc-g "copy$number"
		"./copy$number"
	done
}

# Each copy stays mapped, since it waits for a library from a FIFO that this shell holds open.
start_copies() {
	local number
	for number in $(seq "$1"); do
		mkfifo "library$number"
		"./copy$number" "./library$number" &
		# shellcheck disable=SC2034
		exec {held}>"library$number"
	done
}

test_source_lines_of_many_files() {
	export -f run_copies start_copies
	record_malloc --patch-all -- bash -c 'run_copies 300'
	expect_lines samples 'length == 300' 'all(.frames[2] | .inlined and .line == 24)'
	# shellcheck disable=SC2016
	prlimit --nofile=100 probesample record -x libc.so.6 malloc -f 'arg0 == 4242' -g -j --patch-all -- \
		bash -c 'start_copies 40; kill $(jobs -p)' >report
	probesample script -j >samples 2>err
	expect_lines samples 'map(select(.frames[1].line)) | length == 25'
	# inner, outer, main and _start, in each of the other files.
	expect report '.lost_by_cause.frame_without_source == 15 * 4'
	expect_text err '60 frames lack their source lines'
}

# needs: any
# needs: !bpf_cookies
test_file_overwritten_in_place() {
	cp /corpus/chain program
	record_malloc -- sh -c './program; sleep 2; cat /corpus/chain-renamed >program; ./program'
	expect_lines samples 'map(.stack[3]) == ["outer", "renamed"]'
}

# needs: any
# needs: !bpf_cookies
test_dlopen_at_one_address_and_exec() {
	record_malloc -- /corpus/chain /corpus/first.so /corpus/second.so /corpus/chain-renamed
	expect_lines samples 'map(.stack[3:5]) == (["outer", "in_first", "in_second", "renamed"] | map([., "main"]))'
	# Without debug files, perf and we pick other aliases in libc.
	expect_perf_to_agree 's/^[a-z_]*malloc (.* main) .*/\1/'
}

# needs: any
# needs: !bpf_cookies
test_container() {
	mkdir -p root/lib64 root/lib/x86_64-linux-gnu
	cp /lib64/ld-* root/lib64 && cp /corpus/chain root/inside && cp /usr/bin/busybox root/sleep
	touch root/lib/x86_64-linux-gnu/libc.so.6
	record_malloc -- unshare -m -p -f sh -c 'mount --bind /lib/x86_64-linux-gnu/libc.so.6 \
		root/lib/x86_64-linux-gnu/libc.so.6 && chroot root /inside /inside /inside /sleep 1'
	expect_lines samples 'length == 3' "all(.stack[:5] == $CHAIN)"
}

test_inlined_frames_and_lines() {
	local compiler
	for compiler in gcc clang; do
		cp "/corpus/chain-$compiler-g" gone
		record_malloc -- sh -c './gone; sleep 1; rm gone'
		expect_lines samples ".[0].stack[:5] == $CHAIN" \
			'.[0].frames[1:5] | map([.line, .inlined]) == [[18, false], [24, true], [30, false], [37, false]]' \
			'.[0].frames[1].file | endswith("chain.c")'
	done
	probesample script >text
	expect_text text '^ +middle \(inlined\) at chain.c:24$'
}

test_cxx_names() {
	record_malloc -- /corpus/classes
	expect_lines samples \
		'.[0].stack[1:4] == ["shop::Cart<shop::img>::reserve", "shop::Cart<shop::img>::add", "main"]'
}

test_stripped_frames_are_unknown() {
	record_malloc -- /corpus/chain-stripped
	expect_lines samples '.[0].stack[:5] == ["malloc"] + ([range(4)] | map("[unknown]"))' \
		'.[0].frames[1] | .function == null and .object == "/corpus/chain-stripped"'
	expect_equal "$(gojq -r '.frames[1].offset' samples)" "$(probesample list -j -x /corpus/chain inner | gojq -r '.sites[0].address')"
	probesample script >text
	expect_text text '^ +\[unknown\] in chain-stripped\+0x[0-9a-f]+$'
	probesample report --format folded | tr ';' '\n' >names
	expect_equal "$(grep -c 'in chain-stripped' names)" "$(sort -u names | grep -c 'in chain-stripped')"
}

test_jit_map() {
	record_malloc -- unshare -m -p -f sh -c 'mount -t tmpfs none /tmp; jit named 700000'
	expect_lines samples 'map(.stack[2][:7]) == ["first", "JS:<img", "[unknow"]' \
		'all(.stack[3] == "call" and .stack[-1] == "_start")'
	probesample script >text
	expect_text text 'alert\(1\)></script>;\\x1b'
	record_malloc -- jit late 700000
	expect_lines samples '.[0] | .stack == ["malloc", "allocate", "late"] and .stack_cut_short'
	record_malloc -- jit no-newline 700000
	expect_lines samples '.[0].stack[2:4] == ["last", "call"]'
}

test_jit_map_of_an_earlier_process_is_ignored() {
	set_until_end /proc/sys/kernel/randomize_va_space 0
	# shellcheck disable=SC2016
	record_malloc -- sh -c 'jit late 0 & wait; cp /tmp/perf-$!.map /tmp/perf-$$.map
		sleep 1; exec jit unnamed'
	expect_lines samples 'map(.stack[2]) == ["late", "[unknown]"]' '.[0].frames[2].address == .[1].frames[2].address'
}

test_frame_pointers() {
	local function
	record_malloc --call-graph fp -- /corpus/chain-fp
	expect_lines samples ".[0] | .stack == $CHAIN and (.stack_cut_short | not)"
	for function in inner middle; do
		probesample record -x /corpus/chain-fp $function --call-graph fp -- /corpus/chain-fp >/dev/null
		probesample script -j >samples
		expect_lines samples ".[0].stack == ($CHAIN | .[index(\"$function\"):])"
	done
	# Without frame pointers the stack is cut short, but the frames that it has are right.
	probesample record -x calls probed --call-graph fp -- calls recurse 50 >/dev/null
	probesample script -j >samples
	expect_lines samples '.[0] | .stack_cut_short and (.stack[2:] | unique == ["recurse"])'
}

test_stack_memory_only_on_request() {
	# The kernel's copy ends at an untouched page, which ASLR can leave below the environment.
	set_until_end /proc/sys/kernel/randomize_va_space 0
	record_malloc -- env SECRET=swordfish /corpus/chain
	expect_no_text probesample.data swordfish
	record_malloc --keep-stack-memory -- env SECRET=swordfish /corpus/chain
	expect_text probesample.data swordfish
	expect_lines samples ".[0].stack[:5] == $CHAIN"
	expect_perf_to_agree 's/^[a-z_]*malloc (.* main) .*/\1/'
}
