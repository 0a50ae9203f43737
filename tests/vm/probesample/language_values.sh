# shellcheck shell=bash
# needs: sanitizers
# slow: test-all
# machine: smp
# Names, counts and values in C++, Rust and Go.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/languages.sh
. "$TESTS/languages.sh"

# needs: sanitizers
# needs: !bpf_cookies
test_cpp_strings() {
	local build
	for build in clang++-O2 libc++ old-abi; do
		sample values-$build t_references -a 'text, view, len(text)' -f 'text != "short" && view ~ "*o*"'
		expect_lines samples 'map(.args) == [{text: "", view: "too l", "len(text)": 0},
			{text: "too long to be held in the string itself", view: "o lon", "len(text)": 40}]'
	done
	sample values-libc++ t_library -a 'numbers, numbers[2], numbers[3], shared->name, unique->tag'
	expect_lines samples '.[2].args == {numbers: [10, -20, 2], "numbers[2]": 2, "numbers[3]": null,
		"shared->name": "widget", "unique->tag": -22}'
}

test_cpp_scopes() {
	sample values-g++-O2 Item::t_method -a 'id, Base::id, this->made, level, ::level' -f 'colour == Colour::Green'
	expect_lines samples 'length == 3' '.[0].args == {id: 99, "Base::id": 11, "this->made": 5, level: 2, "::level": 1}'
	sample values-clang++-O0 t_bases -a 'diamond->Left::side, diamond->Right::side, right->root'
	expect_lines samples '.[0].args | [.[]] | sort == [44, 55, 66]'
	expect_refusal 2 "several bases have a member 'side'" probesample list -x /languages/values-g++-O2 t_bases -a 'diamond->side'
	# Here gdb shows what happens to be in the slot of the local that the next line declares.
	sample values-g++-O0 "$(line_of values.cc UNDECLARED)" -a number
	expect_lines samples 'map(.args.number) == [0, 1, 2]'
	sample values-g++-O2 "$(line_of values.cc INLINED)" -a weight,after
	expect_lines samples 'map(.args) == [range(3) | {weight: (1000 + .), after: (9 + .)}]'
}

test_cpp_lambdas_and_templates() {
	local build
	for build in {g++,clang++}-O0; do
		sample "values-$build" "$(line_of values.cc LAMBDA)" -a id,extra,step
		expect_lines samples 'map(.args) == [{id: 99, extra: 6, step: 1}]'
	done
	sample values-g++-O2 'descend<33>' -a depth,settings::limit
	expect_lines samples 'map(.args) == [{depth: 33, "settings::limit": 3}]'
	expect_refusal 2 'write ::limit or settings::limit' probesample list -x /languages/values-g++-O2 descend -a limit
}

test_rust_names() {
	local build
	for build in O2 v0; do
		sample values-rust-$build shop::ledger::post -g
		expect_lines samples 'length == 25' 'all(.stack | map(select(test("shop"))) | .[0] == "shop::ledger::post" and
			(.[1] | test("^<shop::Basket<(T|u32)> as shop::Priced>::price$")) and .[2] == "shop::main")'
	done
	sample values-rust-v0 post
	expect report '.hits == 28' '.notes | any(.kind == "several_functions" and (.message | test("shop::audit::post")))'
	sample values-rust-O0 t_item -a 'item.pair.1, ORDERS' -f 'item.name ~ "*n?and*" || item.name == ""'
	expect_lines samples 'map(.args) == [{"item.pair.1": -9, ORDERS: 40}, {"item.pair.1": -9, ORDERS: 42}]'
}

# needs: sanitizers
# needs: !bpf_cookies
# needs: arm64
test_go_values() {
	sample values-go-O2 'main.(*Server).t_handle' --return -a 'path, s.Size, retval, main.Total' -f 'path == "/index.html"'
	expect_lines samples 'map(.args) == [range(3) | {path: "/index.html", "s.Size": 2, retval: "index.html", "main.Total": (40 + .)}]'
	# Here gdb takes no account of the padding between the fields.
	sample values-go-O2 padded -a header.Kind,header.Size
	expect_lines samples 'map(.args) == [range(3) | {"header.Kind": ., "header.Size": -5}]'
	sample values-go-O2 Box.Put -a value
	expect report '.hits == 2' '.notes | any(.kind == "mixed_types")'
	sample values-go-O2 t_slices -a 'numbers, str(raw)' -f 'raw == "GET" && len(numbers) > 1'
	expect_lines samples 'map(.args.numbers) == [[10, -20], [10, -20, 30]]' 'all(.args["str(raw)"] == "GET")'
	probesample script >text
	expect_text text 'numbers=\[10, -20, 30\]'
	probesample script -j -f 'str(raw) ~ "G*"' >samples
	expect_lines samples 'length == 2'
	probesample record -j -x /languages/values-go-O2 t_by_value --count-by text -- /languages/values-go-O2 >report
	expect report '.counts | map(.key) | sort == ["", "a\\x00b", "long"]'
}

# needs: sanitizers
# needs: arm64
test_go_counts() {
	local build
	for build in O2 stripped; do
		sample values-go-$build main.add
		expect report '.hits == 101'
		sample values-go-$build os.Open -g
		expect_lines samples 'length == 3' 'all(.stack == ["os.Open", "main.main", "runtime.main", "runtime.goexit"] or
			.stack[3] == "runtime.goexit.abi0")' 'all(.frames[1].file | endswith("/values.go"))'
		sample values-go-$build '(*Counter).Show'
		expect report '.hits == 3'
	done
}

# needs: sanitizers
# needs: arm64
test_go_without_dwarf() {
	sample values-go-stripped Server.t_handle --return -a 'str(arg1, arg2), (int)arg3'
	expect_lines samples 'map(.args) == [range(3) | {"str(arg1, arg2)": "/index.html", "(int)arg3": -.}]'
	sample values-go-stripped "$(line_of values.go PROBE)"
	expect report '.hits == 3' '.sites | map(.name) == ["main.t_shadow"]'
}
