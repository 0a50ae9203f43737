# shellcheck shell=bash
# slow: test-all
# alone: yes
# Real servers, on loopback. Emulated, they would really be blocked, so these tests
# trace on this machine's own kernel: only their own processes, and only as root.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/http.sh
. "$TESTS/http.sh"

PATH=$PATH:/usr/sbin
# Guests compete for the CPUs meanwhile.
WATCH=(epollcount -j -o report --backend tracepoint --blocked 1s)

# serve COMMAND...: the command leaves its port in `port`, or prints it.
serve() {
	need_host_bpf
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
	TRUE_FINDINGS='(.processes | map(.events) | max / (min + 1)) as $ratio | .findings | any(.kind != "imbalance" or $ratio < 2) | not' \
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

# watch_redis OPTION...: starts a redis with 2 GB of data, and then epollcount on it.
watch_redis() {
	need_host_bpf
	free_port >port
	redis-server --bind 127.0.0.1 --port "$(cat port)" --save '' --logfile log --enable-debug-command yes &
	wait_until has_port
	ask_redis debug populate 1000000 key 2000
	start_tool report epollcount -j --backend tracepoint -p $! "$@"
}

ask_redis() {
	redis-cli -p "$(cat port)" "$@" >/dev/null
}

has_no_child() {
	redis-cli -p "$(cat port)" info persistence | grep -q rdb_bgsave_in_progress:0
}

test_redis_stalls() {
	local _
	watch_redis --blocked 5ms --events
	for _ in 1 2 3 4 5; do
		ask_redis keys 'none*'
	done
	ask_redis debug sleep 0.3
	for _ in {1..10}; do
		ask_redis bgsave
		pkill -KILL -P "$(jobs -p | sed -n 1p)"
		wait_until has_no_child
	done
	stop_tool INT
	# With guests on both CPUs, a stall's largest part can be its wait for one.
	# shellcheck disable=SC2016
	expect_lines report 'map(select(.activity == "fork")) | length == 10' \
		'map(select(.activity == "fork" and .cause == "on_cpu")) | all(.stack | index("redisFork") != null)' \
		'(map(select(.cause == "on_cpu" and (.stack | index("keysCommand")))) | length) as $keys
			| .[-1].stalls | map(select(.cause == "on_cpu" and (.stack | index("keysCommand"))).count) == [$keys] - [0]' \
		'.[-1].stalls | map(select(.wait_reason == "timer") | [.count, (.stack | index("debugCommand") != null)]) == [[1, true]]'
}

load_memcached() {
	python3 - "$(cat port)" <<-'END'
		import socket, sys
		clients = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(16)]
		for _ in range(1500):
		    for client in clients:
		        client.sendall(b"get key\r\n")
		    for client in clients:
		        client.recv(100)
	END
}

quit_memcached() {
	echo shutdown >"/dev/tcp/127.0.0.1/$(cat port)"
}

test_memcached() {
	local port memcached
	port=$(free_port)
	memcached="echo $port; exec memcached -u $(id -un) -A -l 127.0.0.1 -p $port -t 2"
	serve sh -c "$memcached"
	idle_and_load load_memcached quit_memcached
	expect report '.lost == 0' '.calls > 1000' '.findings == []'
	serve sh -c "$memcached -c 40 -o no_maxconns_fast" 2>/dev/null
	# At its limit it also shrinks its backlog, so a blocking connect() would hang.
	python3 - "$port" <<-'END'
		import socket, sys, time
		clients = [socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) for _ in range(40)]
		for client in clients:
		    client.connect_ex(("127.0.0.1", int(sys.argv[1])))
		time.sleep(2.5)
	END
	kill $!
	wait $! || true
	expect report '.findings | map([.kind, .cause]) == [["backlog", "fd_limit"]]' '.findings[0].queued > 0'
}

quit_haproxy() {
	kill -USR1 "$(cat haproxy.pid)"
}

test_haproxy() {
	local port
	port=$(free_port)
	cat >haproxy.cfg <<-END
		global
		 nbthread 2
		 maxconn 100
		frontend site
		 mode http
		 timeout client 10s
		 bind 127.0.0.1:$port
		 http-request return status 200
	END
	serve sh -c "echo $port; echo \$\$ >haproxy.pid; exec haproxy -db -q -f haproxy.cfg"
	idle_and_load load_http quit_haproxy
	expect report '.lost == 0' '.calls > 1000' '.findings == []'
}

test_java() {
	javac -d . "$TESTS/servers/Server.java"
	serve java Server
	idle_and_load load_http quit_http
	expect report '.lost == 0' '.calls > 1000' '.findings == []'
	WATCH=(epollcount -j -o report --backend tracepoint)
	serve java -Xms1g Server 5000000
	sleep 0.5
	get /bug
	quit_http
	wait $!
	expect report '.findings | map(select(.activity == "garbage_collection")) | length == 1' \
		'.findings[] | select(.activity == "garbage_collection") | .waker.comm == "VM Thread" and (.message | test("tune the collector"))'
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

# Its first wait began before the run.
test_node_in_a_nested_loop() {
	need_host_bpf
	node "$TESTS/servers/server.js" >port &
	wait_until has_port
	sleep 0.5
	start_tool report epollcount -j --backend tracepoint --blocked 500ms -p $!
	get /exec
	get /exec &
	sleep 0.3
	get /
	stop_tool INT
	expect report '.findings | map([.kind, .count, .wait_reason, .work_waited]) == [["blocked", 1, "epoll", true]]' \
		'.stalls | map(.count) == [2]' '.stalls[0].stack | any(test("SyncProcessRunner"))'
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
