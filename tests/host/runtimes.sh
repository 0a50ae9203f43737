# shellcheck shell=bash
# slow: test-all
# alone: yes
# The stalls of Python, Node.js and Java. Like servers.sh, this traces its own processes on this
# machine's kernel.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/http.sh
. "$TESTS/http.sh"

# Compiles the server's own methods at once, and no others.
COMPILED=(-Xcomp -XX:TieredStopAtLevel=1 -XX:-Inline -XX:CompileCommand=quiet '-XX:CompileCommand=compileonly,Server::*')

conda() {
	"$TESTS/../tools/conda.sh" "$1"
}

# start COMMAND...: leaves the server's pid in `server`. Guests compete for the CPUs meanwhile.
start() {
	need_host_bpf
	rm -f port
	nice -n -15 "$@" >port &
	server=$!
	wait_until has_port
	get /
}

watch() {
	start_tool report epollcount -j --backend tracepoint --blocked 500ms -p "$server"
}

is_asleep_in_python() {
	[ "$(cut -d' ' -f3 "/proc/$server/stat")" = S ] && ! grep -q ep_poll "/proc/$server/wchan" && sleep 0.2
}

# expect_python_frames PYTHON: asleep and on the CPU. py-spy is the oracle where it knows the version.
expect_python_frames() {
	local spy
	start "$@" "$TESTS/servers/server.py"
	[ "$1" != unshare ] || server=$(pgrep -P "$server")
	watch
	get /sleep &
	wait_until is_asleep_in_python
	spy=$(conda py-spy) && "$spy/bin/py-spy" dump --nonblocking --json --full-filenames -p "$server" >theirs 2>/dev/null || spy=''
	wait $!
	get /cpu
	stop_tool INT
	gojq '.stalls[] | select(.cause == "sleeping") | .frames | map(select(.file) | [.function, .file, .line])' report >ours
	expect ours '.[0] == ["load_config", .[0][1], '"$(grep -n 'time.sleep' "$TESTS/servers/server.py" | cut -d: -f1)"']' \
		'.[1:5] | map(.[0]) == ["<genexpr>", "<lambda>", "__init__", "serve"]' '.[-1][0] == "<module>"'
	# shellcheck disable=SC2016
	expect report '.stalls | any(.cause != "sleeping" and (.stack | index("build_report") != null))' \
		'.stalls[] | select(.cause == "sleeping").stack | index("load_config") > 0 and
			index("__init__") > index("<lambda>") + 1 and index("<module>") < length - 1'
	if [ -n "$spy" ]; then
		expect_equal "$(gojq -c . ours)" "$(gojq -c '.[0].frames | map([.name, .filename, .line])' theirs)"
	else
		note "${FUNCNAME[2]#test_}: py-spy is missing, or cannot read this Python"
	fi
}

# Its library is linked into the program.
with_python() {
	local directory
	directory=$(conda "python=$1") || skip "python=$1 cannot be had from conda-forge"
	expect_python_frames "$directory/bin/python3"
}

test_python_3_9() {
	with_python 3.9
}

test_python_3_10() {
	with_python 3.10
}

test_python_3_11() {
	with_python 3.11
}

test_python_3_12() {
	with_python 3.12
}

test_python_3_13() {
	with_python '3.13=*_cp313'
}

test_python_3_13_free_threaded() {
	with_python '3.13=*_cp313t'
}

test_python_3_14() {
	with_python '3.14=*_cp314'
}

test_python_3_14_free_threaded() {
	with_python '3.14=*_cp314t'
}

test_python_3_15() {
	with_python 3.15
}

# Debian's is stripped. In here, its file has a name that means nothing outside.
test_python_in_a_container() {
	unshare --pid --mount --fork true || skip 'no namespaces can be made here'
	mkdir inside
	# shellcheck disable=SC2016
	expect_python_frames unshare --pid --mount --mount-proc --kill-child sh -c \
		'mount -t tmpfs none inside && cp /usr/bin/python3 inside/ && PYTHONHOME=/usr exec inside/python3 "$0"'
}

test_python_of_unknown_version() {
	local directory
	directory=$(conda python=3.8) || skip 'python=3.8 cannot be had from conda-forge'
	start "$directory/bin/python3" "$TESTS/servers/server.py"
	watch
	get /sleep
	stop_tool INT
	expect report '.notes | any(.kind == "python_version" and (.message | test("CPython 3.8")))' \
		'.stalls[0].frames | all(.file == null)'
}

# A frame that yields while it is read must not pass for the outermost.
test_python_while_it_runs() {
	local version directory _
	for version in 3.9 3.11 3.12; do
		directory=$(conda "python=$version") || skip "python=$version cannot be had from conda-forge"
		start "$directory/bin/python3" "$TESTS/servers/server.py"
		start_tool folded epollcount --backend tracepoint -p "$server" --format folded
		for _ in 1 2 3; do
			get /cpu
		done
		stop_tool INT
		expect_text folded '<genexpr>'
		expect_equal "$(grep '<genexpr>' folded | grep -v '<module> .*;serve .*;build_report .*;<genexpr>' || true)" ''
	done
}

test_python_in_text_and_flame_graph() {
	start /usr/bin/python3 "$TESTS/servers/server.py"
	start_tool text epollcount --backend tracepoint --blocked 500ms -p "$server"
	get /sleep
	stop_tool INT
	expect_text text 'load_config at server.py:[0-9]+' '\[unknown\] in python3[.0-9]*\+0x[0-9a-f]+'
	start_tool folded epollcount --backend tracepoint --blocked 500ms -p "$server" --format folded
	get /sleep
	stop_tool INT
	expect_text folded ';serve at server.py:[0-9]+;.*;load_config at server.py:[0-9]+;'
}

test_node() {
	start node --perf-basic-prof --no-logfile-per-isolate "$TESTS/servers/server.js"
	afterwards "rm -f /tmp/perf-$server.map"
	watch
	get /regex
	get /bug
	stop_tool INT
	expect report '.stalls | length == 2' '.stalls | all(.stack_cut_short == false and (.stack | index("uv_run") != null))' \
		'.stalls | any(.stack | any(test("validateEmail")))' '.stalls | any(.stack | any(test("hashPasswordOnTheLoop")))' \
		'.notes | any(.kind == "jit_map") | not'
}

test_node_without_a_map() {
	start node "$TESTS/servers/server.js"
	watch
	get /bug
	stop_tool INT
	expect report '.stalls | all(.stack | index("uv_run") != null)' \
		'.notes | any(.kind == "jit_map" and (.message | test("node --perf-basic-prof")))'
}

test_java() {
	javac -d . "$TESTS/servers/Server.java"
	start java -XX:+PreserveFramePointer "${COMPILED[@]}" Server
	afterwards "rm -f /tmp/perf-$server.map"
	watch
	get /sleep
	stop_tool INT
	expect report ".notes | any(.kind == \"jit_map\" and (.message | test(\"jcmd $server Compiler.perfmap\")))"
	jcmd "$server" Compiler.perfmap >/dev/null
	watch
	get /sleep
	stop_tool INT
	expect report '.stalls | map(select(.cause == "sleeping")) | all(.stack_cut_short == false and
		(.stack | any(test("Server.loadConfig")) and index("JavaCalls::call_helper") != null))'
}

test_java_without_frame_pointers() {
	javac -d . "$TESTS/servers/Server.java"
	start java "${COMPILED[@]}" Server
	afterwards "rm -f /tmp/perf-$server.map"
	get /sleep
	jcmd "$server" Compiler.perfmap >/dev/null
	watch
	get /sleep
	stop_tool INT
	expect report '.notes | any(.kind == "jit_frame_pointers" and (.message | test("PreserveFramePointer")))' \
		'.stalls | all(.stack_cut_short)'
}
