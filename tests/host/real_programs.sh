# shellcheck shell=bash
# slow: test-all
# alone: yes
# probesample on programs that others wrote, with gdb as the oracle. They are too large for a guest,
# so this runs on this machine's kernel. It probes copies, which no other process runs.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/recipes.sh
. "$TESTS/recipes.sh"

need_host_uprobes() {
	[ -e can_probe ] || probesample record --check >can_probe 2>&1 || skip 'this needs root, and uprobes on the host'
}

# sample FILE FUNCTION OPTION... -- COMMAND...: leaves `report` and `samples`.
sample() {
	need_host_uprobes
	probesample record -j -x "$@" 2>err | tail -n 1 >report
	probesample script -j >samples
}

# gdb_count LOCATION COMMAND...
gdb_count() {
	# gdb counts a hit twice if a signal comes while it steps over the breakpoint.
	GODEBUG=asyncpreemptoff=1 gdb -nx -batch -iex 'set debuginfod enabled off' -iex 'set auto-load off' -ex 'set breakpoint pending on' \
		-ex "break $1" -ex 'ignore 1 1000000' -ex run -ex 'info breakpoints' --args "${@:2}" 2>&1 |
		sed -n 's/.*already hit \([0-9]*\) time.*/\1/p'
}

# copy_with_library PROGRAM PATTERN: leaves in `probed` the copy of that library, or else of the program.
copy_with_library() {
	local library
	library=$(ldd "$1" | awk -v wanted="$2" '$1 ~ wanted { print $3 }')
	cp "$1" ${library:+"$library"} .
	probed=./$(basename "${library:-$1}")
	export LD_LIBRARY_PATH=$PWD
}

test_node() {
	local script='const fs = require("fs");
		function openOften() { for (let i = 0; i < 25; i++) fs.closeSync(fs.openSync("/dev/null")); }
		openOften()'
	copy_with_library "$(node -p process.execPath)" libnode
	sample "$probed" node::fs::Open -g -- ./node --perf-basic-prof --interpreted-frames-native-stack -e "$script"
	rm -f "/tmp/perf-$(gojq -s '.[0].pid' samples).map"
	expect report '.hits >= 25' ".hits == $(gdb_count node::fs::Open ./node -e "$script")"
	expect_lines samples 'map(select(.stack | any(test("openOften")))) | length == 25 and
		all(.stack[0] == "node::fs::Open" and (.stack | index("node::Start") != null))'
}

test_rust_compiler() {
	local command=(./rustc --sysroot /usr --emit=metadata --crate-name shop "$TESTS/languages/values.rs") symbol
	copy_with_library /usr/bin/rustc librustc_driver
	sample "$probed" Parser::parse_full_stmt -g -- "${command[@]}"
	symbol=$(gojq -r '.sites[0].symbol' report)
	expect report '.hits > 10' ".hits == $(gdb_count "$symbol" "${command[@]}")"
	expect_lines samples "all(.stack[0] == \"$(c++filt -s rust "$symbol" | sed -E 's/\[[0-9a-f]+\]|::h[0-9a-f]{16}$//g')\")" \
		'any(.stack | any(test("^_[RZ]|[$]LT[$]|::h[0-9a-f]{16}"))) | not'
}

# Go's addr2line is no oracle for this stripped program with cgo: it misplaces the start of the code.
test_prometheus() {
	local rules=$TESTS/../packaging/prometheus/probekit.rules.yml address
	cp /usr/bin/promtool .
	sample ./promtool promql/parser.ParseExpr -g -- ./promtool check rules "$rules"
	address=$(gojq -r '.sites[0].probe_address' report)
	expect report '.sites | length == 1' '.hits > 0' \
		".hits == $(gdb_count "*$address" ./promtool check rules "$rules")"
	expect report ".hits == $(grep -c ' expr:' "$rules")"
	expect_lines samples 'all(.stack | map(split("/")[-1]) == ["parser.ParseExpr", "rulefmt.(*RuleNode).Validate",
		"rulefmt.(*RuleGroups).Validate", "rulefmt.Parse", "rulefmt.ParseFile", "main.checkRules", "main.CheckRules",
		"main.main", "runtime.main", "runtime.goexit"])'
}

# Go's linker gives a program no GNU build id.
test_go_build_id() {
	local stripped=$BUILD/languages/values-go-stripped
	objcopy --strip-all "$BUILD/languages/values-go-O2" bare
	probesample list -j -x ./bare t_handle --debug-file "$BUILD/languages/values-go-O2" >report
	expect report '.sites[0].args.path'
	expect_refusal 2 'must be of one build' probesample list -x "$stripped" t_handle --debug-file "$BUILD/languages/server"
}

test_newest_go() {
	local directory flags
	directory=$("$TESTS/../tools/conda.sh" go) || skip 'go cannot be had from conda-forge'
	for flags in '' '-s -w'; do
		GOROOT=$directory/go CGO_ENABLED=0 GOFLAGS='' "$directory/go/bin/go" build -ldflags="$flags" -o values "$TESTS/languages/values.go"
		sample ./values main.add -g -- ./values
		expect_lines samples 'length == 101' 'all(.stack[:3] == ["main.add", "main.main", "runtime.main"])'
		sample ./values Box.Put -- ./values
		expect report '.hits == 2'
		sample ./values 'Box[int].Put' -- ./values
		expect report '.hits == 1'
		[ -n "$flags" ] || sample ./values t_on_stack -a 'pair[1], h, text, last, Total' -- ./values
		[ -n "$flags" ] || expect_lines samples '.[2].args == {"pair[1]": -2, h: 8, text: "long", last: -9, Total: 43}'
	done
}

# The callers' file is not the probed one, so its debug file is fetched only after the run.
test_debuginfod_for_stacks() {
	local id
	gcc -O2 -g -w -DMIDDLE_IS=always_inline "$TESTS/corpus/chain.c" -o chain
	id=$(readelf -n chain | awk '/Build ID/ { print $3 }')
	install -D chain "server/buildid/$id/debuginfo"
	strip chain
	cp "$(gcc -print-file-name=libc.so.6)" .
	export DEBUGINFOD_CACHE_PATH=$PWD/cache DEBUGINFOD_URLS=file://$PWD/server
	sample ./libc.so.6 malloc -f 'arg0 == 4242' -g --debuginfod -- env LD_LIBRARY_PATH=. ./chain
	expect_lines samples 'map(.stack[1:5]) == [["inner", "middle", "outer", "main"]]' '.[0].frames[2].line == 24'
}

# A recipe runs in a subshell, whose child is the tool.
stop_recipe() {
	pkill -TERM -P "$tool"
	wait "$tool"
}

# A copy of the server, on a socket of its own, through the recipes of the manual.
test_postgresql() {
	local bin PID quick slow
	need_host_uprobes
	bin=$(dirname /usr/lib/postgresql/*/bin/postgres)
	cp "$bin/postgres" .
	as_nobody "$bin/initdb" --no-sync -U tester -D data >/dev/null
	setpriv --reuid 65534 --regid 65534 --clear-groups ./postgres -D data -k "$PWD" -c listen_addresses= -c autovacuum=off 2>log &
	PID=$!
	afterwards "kill -QUIT $PID 2>/dev/null"
	wait_until "$bin/pg_isready" -q -h "$PWD" -U tester -d postgres
	start_tool queries recipe 'Which SQL' 1 -j
	"$bin/psql" -q -h "$PWD" -U tester postgres -c 'select 6 * 7' -c "select 'zwölf'" >/dev/null
	"$bin/psql" -q -h "$PWD" -U tester postgres -c 'create table orders (id int)'
	stop_recipe
	expect_lines queries "map(.args.query) == [\"select 6 * 7\", \"select 'zwölf'\", \"create table orders (id int)\", null]" \
		'.[0].pid != .[2].pid' '.[-1].lost == 0'
	start_tool queries recipe 'Which SQL' 2 -j
	"$bin/psql" -q -h "$PWD" -U tester postgres -c '\timing on' -c 'select 1' -c 'select pg_sleep(0.15)' |
		sed -n 's/^Time: \([0-9.]*\) ms.*/\1e6/p' >timings
	stop_recipe
	{ read -r quick && read -r slow; } <timings
	# psql's own times include the server's. The filter may pass the first query only if psql found it slow too.
	expect_lines queries ".[:-1] | map(.args | select(.query != \"select 1\" or .duration > $quick or .duration <= 100e6))
		| map(.query) == [\"select pg_sleep(0.15)\"] and (.[0].duration | . >= 150e6 and . <= $slow)"
	kill -INT $PID
	wait $PID
}

# gdb stops in each function, and counts its callers, with those that have made a tail call.
test_call_tree_equals_gdb() {
	cp "$(command -v callees)" .
	cat >commands <<-'END'
		python
		class Entry(gdb.Breakpoint):
		    def stop(self):
		        frame, names = gdb.newest_frame(), []
		        while frame:
		            names, frame = names + [frame.name() or ""], frame.older()
		        print("call", sum(name.startswith("t_") for name in names) - 1, names[0])
		        return False
		for line in gdb.execute("info functions -q -n ^t_", to_string=True).splitlines():
		    if "(" in line:
		        Entry("*" + line.split("(")[0].split()[-1].lstrip("*"))
		end
		run
	END
	gdb -nx -batch -iex 'set debuginfod enabled off' -x commands --args ./callees serve 2 0 | sed -n 's/^call //p' >theirs
	sample ./callees t_request --calls 4 --also t_plugin -- ./callees serve 2 0
	[ "$(wc -l <theirs)" -eq 21 ]
	expect_equal "$(gojq -r '.calls[] | select(.function | startswith("t_")) | "\(.depth) \(.function)"' samples)" "$(cat theirs)"
}
