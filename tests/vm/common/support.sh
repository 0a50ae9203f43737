# shellcheck shell=bash
# needs: each
# machine: counted
# Each tool's main job, on every kernel, against the table in docs/support.md.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# This guest's cell in the feature's row of the table. A kernel without a column is held to the newest's.
promised() {
	awk -F ' *[|] *' -v guest="$GUEST" -v feature="$1" '
		$2 == "Feature" { for (i = 3; i < NF; i++) columns[$i] = i }
		$2 == feature { print $columns[guest in columns ? guest : "newest"] }' /docs/support.md
}

# try FEATURE REFUSAL COMMAND...: true if it ran, as promised; false if it was refused, as promised.
try() {
	echo "$1" >>tried
	case $(promised "$1") in
	yes) expect_status 0 "${@:3}" ;;
	no) expect_refusal 3 "${@:2}" && return 1 ;;
	*) fail "the table says nothing of $1 on $GUEST" ;;
	esac
}

# What is left of a section after the victim wakes must hold a tick of 4 ms, for the passive engine.
check_preemptlat() {
	local engine
	for engine in canary trace passive; do
		try "preemptlat, $engine engine" 'CONFIG_PREEMPT_TRACER' preemptlat -j --engine $engine --threshold 3ms --comm victim -- \
			sh -c 'victim realtime 9000 1000 & sleep 0.1; kill -CONT $!; inject preempt 5050 3; kill $!' || continue
		expect out '.sites | any(.count == 3 and .max_ns < 5.2e6 and (.stack | any(endswith("_inject_preempt"))))' \
			'.operations | any(.operation == "bpf" and .count == 3 and (.user_stack | index("run_program")))' \
			'.victims[0] | .max_ns > 4e6 and .cause == "kernel_code" and .operation == "bpf" and .held_by[0].comm == "inject"'
	done
}

check_epollcount() {
	local backend
	for backend in tracepoint fentry fprobe; do
		try "epollcount, $backend backend" "backend $backend: .*try --backend tracepoint" \
			without_preemption epollcount -j --backend $backend -- sh -c 'waits fail 100; task32; loops polls 20 3' || continue
		expect out '.lost == 0' '.processes | map([.comm, .calls]) == [["waits", 100], ["loops", 4], ["task32", 3]]' \
			'.processes[2] | .by_syscall.epoll_wait == 3 and .errors == {EBADF: 3}' \
			'.processes[1] | .empty_polls == 3 and .timeouts == 1'
	done
	try 'epollcount, diagnosis' '' epollcount -j -- \
		sh -c 'loops stall 150 0; loops stall 150 1; workers processes 1300 0' >/dev/null
	sed -i '/^[0-9]/d' out
	expect out '.findings | map(.kind) == ["blocked", "blocked", "herd"]' '.findings[2].fd_type == "tcp"' \
		'.findings[:2] | map(.stack | .[index("stall") - 1]) == ["query_database", "compute_checksum"]'
	try 'epollcount, spin detection' '' epollcount -j -o report -- loops writable 550
	expect report '.findings | map([.kind, .cause, .fd_type]) == [["spin", "writable", "unix"]]' \
		".findings[0].fd == $(cat out)" '.lost == 0'
}

check_probesample() {
	try 'probesample, kernel functions' '' probesample record do_epoll_wait -f 'epfd < -7' -g -- waits fail 10
	probesample script -j >samples
	expect_lines samples 'map(.args.epfd) == [-8, -9, -10]' \
		'all(.stack | (.[1] | test("epoll_p?wait")) and .[0] != .[1] and .[-1] == "_start" and index("fail_waits"))'
	try 'probesample, user functions' '' probesample record -x libc.so.6 malloc -f 'arg0 > 70000' -g -- calls allocate 2 1
	probesample report -j >stacks
	expect stacks '.samples == 2' '.stacks[0].stack[:6] == ["malloc", "inner", "middle", "outer", "allocate", "main"]'
	try 'probesample, tracepoints' '' probesample record -j signal:signal_generate -f 'sig == 10' --count-by 'task->comm' -- questions signal 3 10
	expect out '.counts | map([.key, .count]) == [["questions", 3]]'
	try 'probesample, returns' '' probesample record do_epoll_wait --return -- task32
	probesample script -j >samples
	expect_lines samples 'map(.args.retval) == [-9, -9, -9]'
	probesample record -x returns work --return -- returns recurse 100 >/dev/null
	probesample script -j >samples
	expect_lines samples 'map(.args.retval) == [range(0; 300; 3)]'
	try 'probesample, calls beneath a sample' '' probesample record ksys_write --calls 1 --max-functions 4 -- failures rounds 1 1
	probesample script -j >samples 2>err
	expect_lines samples 'map([.args.retval, .error_origin]) == [[-28, "vfs_write"]]'
	try 'probesample, global counting' 'try --counting per-thread' \
		probesample record -j -x calls probed --every 30 --counting global -- calls threads 4 100 || return 0
	expect out '.hits == 400 and .samples == 14'
}

test_table() {
	check_preemptlat
	check_epollcount
	check_probesample
	expect_equal "$(sort tried)" "$(sed -nE 's/^\| ([a-z]+, [a-z ]+) \| (yes|no) .*/\1/p' /docs/support.md | sort)"
}
