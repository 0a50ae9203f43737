# shellcheck shell=bash
# kernels: trace
# Real servers, on loopback. Emulated, they would really be blocked, so this is the one test
# that traces on this machine's own kernel: only its own processes, and only as root.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

PATH=$PATH:/usr/sbin
# Guests compete for the CPUs meanwhile.
WATCH=(epollcount -j -o report --backend tracepoint --blocked 1s)

has_port() {
	[ -s port ] && (: <>"/dev/tcp/127.0.0.1/$(cat port)") 2>/dev/null
}

get() {
	exec 3<>"/dev/tcp/127.0.0.1/$(cat port)"
	printf 'GET %s HTTP/1.1\r\nHost: here\r\n\r\n' "$1" >&3
	read -r -t 20 _ <&3 || true
	exec 3<&-
}

# serve COMMAND...: the command leaves its port in `port`, or prints it.
serve() {
	epollcount --check --backend tracepoint >/dev/null 2>&1 || skip "this needs root, and BPF on the host"
	rm -f port
	"${WATCH[@]}" -- "$@" >>port &
	wait_until has_port
}

load_http() {
	wrk -t 1 -c 16 -d 2s "http://127.0.0.1:$(cat port)/" >/dev/null
	wrk -t 1 -c 1 -d 1s "http://127.0.0.1:$(cat port)/" >/dev/null
	wrk -t 1 -c 4 -d 1s -H 'Connection: close' "http://127.0.0.1:$(cat port)/" >/dev/null
}

quit_http() {
	get /quit
}

idle_and_load() {
	sleep 1.5
	"$1"
	sleep 0.5
	"$2"
	wait $!
}

# expect_healthy LOAD QUIT COMMAND...: once at full speed, and once beside strace.
expect_healthy() {
	local calls
	serve "${@:3}"
	idle_and_load "$1" "$2"
	expect report '.lost == 0' '.calls > 1000' "${TRUE_FINDINGS:-.findings == []}"
	serve strace -f -qq -o calls -e 'trace=/^epoll_p?wait' -e signal=none "${@:3}"
	idle_and_load "$1" "$2"
	calls=$(grep -cE '^[0-9]+ +epoll_p?wait2?\(' calls)
	note "${FUNCNAME[1]#test_}: strace counts $calls, epollcount $(gojq .calls report)"
	# A thread that is killed at strace's stop on entry never makes its call.
	expect report '.lost == 0' ".calls <= $calls and .calls >= $calls - 1"
}

quit_nginx() {
	kill -QUIT "$(cat nginx.pid)"
}

test_nginx() {
	local port
	port=$(free_port)
	cat >nginx.conf <<-END
		daemon off; worker_processes 4; pid nginx.pid; error_log stderr; events {}
		http { access_log off; server { listen 127.0.0.1:$port; return 200 ok; } }
	END
	# shellcheck disable=SC2016
	TRUE_FINDINGS='(.processes | map(.events) | max / (min + 1)) as $ratio | .findings | all(.kind == "imbalance" and $ratio > 1)' \
		expect_healthy load_http quit_nginx sh -c "echo $port; exec nginx -e stderr -p . -c nginx.conf"
}

load_redis() {
	redis-benchmark -p "$(cat port)" -q -n 15000 -c 16 -t set,get >/dev/null
	redis-benchmark -p "$(cat port)" -q -n 200000 -c 1 -P 64 -t set >/dev/null
}

quit_redis() {
	redis-cli -p "$(cat port)" shutdown nosave
}

test_redis() {
	local port
	port=$(free_port)
	expect_healthy load_redis quit_redis sh -c \
		"echo $port; exec redis-server --bind 127.0.0.1 --port $port --save '' --logfile log"
}

test_go() {
	HOME=$PWD CGO_ENABLED=0 go build -o server "$TESTS/servers/server.go"
	expect_healthy load_http quit_http ./server
}

test_node() {
	expect_healthy load_http quit_http node "$TESTS/servers/server.js"
	serve node --perf-basic-prof --no-logfile-per-isolate "$TESTS/servers/server.js"
	get /bug
	quit_http
	wait $!
	rm -f "/tmp/perf-$(gojq '.processes[0].pid' report).map"
	expect report '.findings | map(.kind) == ["blocked"]' '.findings[0] | .on_cpu and .ns > 1.4e9' \
		'.findings[0].stack | any(test("hashPasswordOnTheLoop|PBKDF2|sha512"; "i"))'
}

test_python() {
	expect_healthy load_http quit_http python3 "$TESTS/servers/server.py"
	serve python3 "$TESTS/servers/server.py"
	get /bug
	sleep 2
	quit_http
	wait $!
	expect report '.findings | map([.kind, .cause, .fd_type]) == [["spin", "writable", "unix"]]'
}
