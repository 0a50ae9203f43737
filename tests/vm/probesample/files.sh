# shellcheck shell=bash
# needs: sanitizers
# needs: !bpf_cookies
# machine: counted
# -x means the file that the watched processes run, and a run that probes another says so.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

COUNT=(probesample record -j -x libscopes.so read_setting --count-by comm)

# The program's RPATH comes before LD_LIBRARY_PATH, where the other copy is.
install_app() {
	mkdir -p app/own
	cp /corpus/scopes-origin app/
	cp /corpus/libscopes.so app/own/
	ln -s app/scopes-origin link
	export LD_LIBRARY_PATH=/corpus
}

test_library_as_the_command_loads_it() {
	local command
	install_app
	printf '#!%s\n' "$PWD/link" >script
	chmod +x script
	for command in app/scopes-origin ./link ./script; do
		"${COUNT[@]}" -- $command >report
		expect report '.hits == 1 and .command_status == 0 and .notes == []'
	done
}

test_another_copy_is_named() {
	install_app
	"${COUNT[@]}" -- sh -c 'app/scopes-origin; :' >report
	expect report '.hits == 0' '.notes | map(.kind) == ["other_file", "file_not_mapped"]' \
		'.notes[0].message | test("runs /.*/app/own/libscopes.so, another file than the one that was probed as /corpus/libscopes.so")'
	"${COUNT[@]}" -- sh -c 'app/scopes-origin; /corpus/scopes; :' >report
	expect report '.hits == 1' '.notes | map(.kind) == ["other_file"]'
}

test_file_that_nobody_maps() {
	export LD_LIBRARY_PATH=/corpus
	"${COUNT[@]}" -d 0.1 >report
	expect report '.notes | map(.kind) == ["file_not_mapped"]'
	# A function that is never called, in a file that is mapped, is a true 0.
	probesample record -j -x /corpus/first.so main --count-by comm -- /corpus/chain /corpus/first.so >report
	expect report '.hits == 0' '.notes | all(.kind == "no_dwarf")'
}

# At an exit, gcc's unwind rules still have the frame pointer in the frame that has been taken down.
test_stack_at_the_return_of_code_with_frame_pointers() {
	local program graph
	for program in chain-fp chain-O0; do
		for graph in dwarf fp; do
			probesample record -x /corpus/$program inner --return --call-graph $graph -- /corpus/$program >/dev/null 2>&1
			probesample script -j >samples
			expect samples '.stack[:4] == ["inner", "middle", "outer", "main"] and (.stack_cut_short | not)'
		done
	done
}
