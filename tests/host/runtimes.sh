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

# start COMMAND...: leaves the server's pid in `server`.
start() {
	need_host_bpf
	rm -f port
	nice -n -15 "$@" >port &
	server=$!
	wait_until has_port
	get /
}

watch() {
	start_tool report epollcount -j -p "$server"
}

# Leaves the last `blocked` finding in `found`.
look_until_blocked() {
	start_tool report epollcount -j -p "$server" 250ms
	wait_until grep -qs '"kind":"blocked"' report
	stop_tool INT
	gojq -s '[.[].findings[]] | last' report >found
}

# The first stall makes epollcount read the server's symbols, and a short one could pass meanwhile.
has_read_symbols() {
	sleeps_in poll "$tool"
}

# expect_python_frames PYTHON...: asleep and on the CPU. Leaves the frames of the sleep in `ours`.
expect_python_frames() {
	start "$@" "$TESTS/servers/server.py"
	[ "$1" != unshare ] || server=$(pgrep -P "$server")
	watch
	get /sleep
	wait_until has_read_symbols
	get /cpu
	stop_tool INT
	gojq '.stalls[] | select(.cause == "sleeping") | .frames | map(select(.file) | [.function, .file, .line])' report >ours
	expect ours '.[0] == ["load_config", .[0][1], '"$(grep -n 'time.sleep' "$TESTS/servers/server.py" | cut -d: -f1)"']' \
		'.[1:5] | map(.[0]) == ["<genexpr>", "<lambda>", "__init__", "serve"]' '.[-1][0] == "<module>"'
	# shellcheck disable=SC2016
	expect report '.stalls | any(.cause != "sleeping" and (.stack | index("build_report") != null))' \
		'.stalls[] | select(.cause == "sleeping").stack | index("load_config") > 0 and
			index("__init__") > index("<lambda>") + 1 and index("<module>") < length - 1'
}

# /hang sleeps where /sleep does, for as long as py-spy may need. py-spy reads neither 3.15 nor a
# free-threaded build, and shows the frame without lines that 3.13 puts around a constructor.
compare_with_py_spy() {
	local spy
	spy=$(conda py-spy) || skip 'py-spy cannot be had from conda-forge'
	get /hang &
	wait_until sleeps_in 'nanosleep|select|poll_schedule' "$server"
	"$spy/bin/py-spy" dump --nonblocking --json --full-filenames -p "$server" >theirs
	expect_equal "$(gojq -c . ours)" "$(gojq -c '.[0].frames | map(select(.line > 0) | [.name, .filename, .line])' theirs)"
}

# Its library is linked into the program.
with_python() {
	local directory
	directory=$(conda "python=$1") || skip "python=$1 cannot be had from conda-forge"
	expect_python_frames "$directory/bin/python3"
}

test_python_3_9() {
	with_python 3.9
	compare_with_py_spy
}

test_python_3_10() {
	with_python 3.10
	compare_with_py_spy
}

test_python_3_11() {
	with_python 3.11
	compare_with_py_spy
}

test_python_3_12() {
	with_python 3.12
	compare_with_py_spy
}

test_python_3_13() {
	with_python '3.13=*_cp313'
	compare_with_py_spy
}

test_python_3_13_free_threaded() {
	with_python '3.13=*_cp313t'
}

test_python_3_14() {
	with_python '3.14=*_cp314'
	compare_with_py_spy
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
	compare_with_py_spy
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
		start_tool folded epollcount -p "$server" --format folded
		for _ in {1..6}; do
			get /cpu
		done
		stop_tool INT
		kill "$server"
		expect_text folded '<genexpr>'
		expect_equal "$(grep '<genexpr>' folded | grep -v '<module> .*;serve .*;build_report .*;<genexpr>' || true)" ''
	done
}

test_python_in_text_and_flame_graph() {
	start /usr/bin/python3 "$TESTS/servers/server.py"
	start_tool text epollcount -p "$server"
	get /sleep
	stop_tool INT
	expect_text text 'load_config at server.py:[0-9]+' '\[unknown\] in python3[.0-9]*\+0x[0-9a-f]+'
	start_tool folded epollcount -p "$server" --format folded
	get /sleep
	stop_tool INT
	expect_text folded ';serve at server.py:[0-9]+;.*;load_config at server.py:[0-9]+;'
}

test_python_that_hung_in_a_second_thread() {
	need_host_bpf
	/usr/bin/python3 - <<-'END' >thread &
		import asyncio, signal, socket, threading
		ends = socket.socketpair()
		async def ask_backend():
		    print(threading.get_native_id(), flush=True)
		    ends[0].recv(1)
		threading.Thread(target=asyncio.run, args=(ask_backend(),)).start()
		signal.pause()
	END
	server=$!
	wait_until test -s thread
	wait_until sleeps_in unix_stream "$(cat thread)"
	look_until_blocked
	expect found ".tid == $(cat thread)" '.stack | index("ask_backend") != null'
}

# With no map of its compiled code, no stack shows a loop.
test_java_that_hung() {
	compile_java
	start java Server
	echo $'GET /hang HTTP/1.1\r\nHost: here\r\n\r' >"/dev/tcp/127.0.0.1/$(cat port)"
	wait_until sleeps_in futex "$(grep -lx HTTP-Dispatcher "/proc/$server"/task/*/comm | cut -d/ -f5)"
	look_until_blocked
	expect found '.tid == null and .stack == null' '.candidates[0].thread_name == "HTTP-Dispatcher"'
}

test_node() {
	start node --perf-basic-prof --no-logfile-per-isolate "$TESTS/servers/server.js"
	afterwards "rm -f /tmp/perf-$server.map"
	watch
	get /regex
	wait_until has_read_symbols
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
	compile_java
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
	compile_java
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
