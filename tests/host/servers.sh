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
# A finding takes two windows of 250 ms, and may take a third for an event capture.
JUDGED_AFTER=0.8
# Unread bytes are `stranded` after 1.5 s.
STRANDED_AFTER=1.8

# serve COMMAND...: the command leaves its port in `port`, or prints it. OPTION, if set, is epollcount's.
serve() {
	need_host_bpf
	rm -f port
	epollcount -j -o report ${OPTION:+"$OPTION"} -- "$@" >>port &
	tool=$!
	wait_until has_port
}

# for_seconds SECONDS COMMAND...: a client that must last that long.
for_seconds() {
	expect_status 124 timeout "$@"
}

# A load takes the seconds for its lasting connections, and those for each other shape.
load_http() {
	local wrk=(wrk -t 1 -d 1m "http://127.0.0.1:$(cat port)/")
	for_seconds "$1" "${wrk[@]}" -c 16
	for_seconds "$2" "${wrk[@]}" -c 1
	for_seconds "$2" "${wrk[@]}" -c 4 -H 'Connection: close'
}

quit_http() {
	get /quit
}

# The nanoseconds that the servers' threads have waited for a CPU, by the kernel's own count.
time_on_run_queues() {
	local pid
	for pid in $(pgrep -P "$tool") $(pgrep -P "$(pgrep -P "$tool")" || true); do
		cat "/proc/$pid"/task/*/schedstat 2>/dev/null || true
	done | awk '{ ns += $2 } END { printf "%.0f\n", ns }'
}

# expect_healthy LOAD QUIT COMMAND...: idle and under load. If this machine really kept the server from
# a CPU, that is a true finding; the kernel's count must bear it out. TRUE_FINDING can admit another.
expect_healthy() {
	local queued status=0
	OPTION=--fail-on-finding serve "${@:3}"
	sleep $JUDGED_AFTER
	"$1" $STRANDED_AFTER $JUDGED_AFTER
	sleep 0.3
	queued=$(time_on_run_queues)
	"$2"
	wait "$tool" || status=$?
	expect report "(if .findings | any(.advisory | not) then 4 else 0 end) == $status"
	expect report '.lost == 0' '.calls > 1000' ". as \$report | .findings | map(select(
		(.cause == \"run_queue\" and .time.run_queue_ns <= $queued) or ${TRUE_FINDING:-false} | not)) == []"
	[ "$status" -eq 0 ] || note "held up: $(gojq -c '.findings | map([.kind, .cause])' report)"
}

# expect_strace_count LOAD QUIT COMMAND...
expect_strace_count() {
	local calls
	serve strace -f -qq -o calls -e 'trace=/^epoll_p?wait' -e signal=none "${@:3}"
	"$1" 0.2 0.2
	"$2"
	wait "$tool"
	calls=$(grep -cE '^[0-9]+ +epoll_p?wait2?\(' calls)
	note "${FUNCNAME[2]#test_}: strace counts $calls, epollcount $(gojq .calls report)"
	# A thread that is killed at strace's stop on entry never makes its call.
	expect report '.lost == 0' ".calls <= $calls and .calls >= $calls - 1" '.calls > 10'
}

expect_healthy_and_counted() {
	expect_healthy "$@"
	expect_strace_count "$@"
}

# Waits until an interval's report has a finding of that kind, and for two more reports.
wait_for_finding() {
	wait_until grep -qs "\"kind\":\"$1\"" report
	wait_until has_reports $(($(wc -l <report) + 2))
}

has_reports() {
	[ "$(wc -l <report)" -ge "$1" ]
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
	TRUE_FINDING='(.kind == "imbalance" and ($report.processes | map(.events) | max / (min + 1)) >= 2)' \
		expect_healthy_and_counted load_http quit_nginx sh -c "echo $port; exec nginx -e stderr -p . -c nginx.conf"
}

quit_by_pid_file() {
	kill "$(cat server.pid)"
}

# It signals its whole process group as it ends.
test_apache() {
	local port modules=/usr/lib/apache2/modules
	port=$(free_port)
	cat >apache.conf <<-END
		ServerName here
		Listen 127.0.0.1:$port
		PidFile server.pid
		ErrorLog log
		User nobody
		Group nogroup
		LoadModule mpm_event_module $modules/mod_mpm_event.so
		LoadModule alias_module $modules/mod_alias.so
		Redirect 410 /
	END
	TRUE_FINDING=.advisory expect_healthy load_http quit_by_pid_file sh -c \
		"echo $port; exec setsid nice -n -15 apache2 -d $PWD -f apache.conf -DFOREGROUND"
}

# Its workers share a listener without EPOLLEXCLUSIVE.
test_gunicorn() {
	local port
	port=$(free_port)
	printf 'def app(_, reply):\n reply("200 OK", [("Content-Length", "2")])\n return [b"ok"]\n' >ok.py
	TRUE_FINDING=.advisory expect_healthy load_http quit_by_pid_file sh -c \
		"echo $port; exec nice -n -15 gunicorn -b 127.0.0.1:$port -p server.pid --log-level error -w 4 --threads 4 ok:app"
}

# Short transactions, and then a long query, an update and a checkpoint.
load_postgresql() {
	local -x PGHOST=127.0.0.1 PGUSER=tester PGDATABASE=postgres PGPORT
	PGPORT=$(cat port)
	wait_until pg_isready -q
	pgbench -q -i 2>>log
	pgbench -c 4 -T 2 >>log 2>&1
	psql -q -o /dev/null -c 'update pgbench_accounts set abalance = 1' -c checkpoint -c 'select pg_sleep(0.3)' \
		-c "do 'begin while clock_timestamp() < now() + interval ''0.3s'' loop end loop; end'" -c '\! sleep 0.1'
}

quit_postgresql() {
	kill -INT "$(sed -n 1p "$data/postmaster.pid")"
}

# The backends that a busy machine has delayed are gone before their time on run queues is read.
test_postgresql() {
	local port programs
	need_host_bpf
	port=$(free_port)
	programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
	data=$(cd / && as_nobody mktemp -d)
	afterwards "rm -rf $data"
	(cd / && as_nobody "$programs/initdb" -N -A trust -U tester "$data" >/dev/null)
	TRUE_FINDING='(.kind == "delayed" and .cause == "run_queue")' expect_healthy load_postgresql quit_postgresql sh -c \
		"echo $port; exec nice -n -15 setpriv --reuid 65534 --regid 65534 --clear-groups \
			$programs/postgres -D $data -h 127.0.0.1 -p $port -k '' 2>log"
	expect report '.stalls | all(.one_client) and any(.max_ns > 290e6)'
}

load_redis() {
	for_seconds "$1" redis-benchmark -p "$(cat port)" -q -l -n 5000 -c 16 -t set,get
	for_seconds "$2" redis-benchmark -p "$(cat port)" -q -l -n 200000 -c 1 -P 64 -t set
}

quit_redis() {
	redis-cli -p "$(cat port)" shutdown nosave
}

test_redis() {
	local port
	port=$(free_port)
	expect_healthy_and_counted load_redis quit_redis sh -c \
		"echo $port; exec redis-server --bind 127.0.0.1 --port $port --save '' --logfile log"
}

# watch_redis OPTION...: starts a redis with 1 GB of data, and then epollcount on it.
watch_redis() {
	need_host_bpf
	free_port >port
	redis-server --bind 127.0.0.1 --port "$(cat port)" --save '' --logfile log --enable-debug-command yes &
	wait_until has_port
	ask_redis debug populate 250000 key 4000
	# So many that KEYS outlasts a threshold of 5 ms on a fast machine too.
	ask_redis debug populate 1000000 small 1
	start_tool report epollcount -j -p $! "$@"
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
	ask_redis debug sleep 0.05
	for _ in {1..10}; do
		ask_redis bgsave
		pkill -KILL -P "$(jobs -p | sed -n 1p)"
		wait_until has_no_child
	done
	stop_tool INT
	# If this machine is busy, a stall's largest part can be its wait for a CPU.
	# shellcheck disable=SC2016
	expect_lines report 'map(select(.activity == "fork")) | length == 10' \
		'map(select(.activity == "fork" and .cause == "on_cpu")) | all(.stack | index("redisFork") != null)' \
		'map(select(.stack | index("keysCommand"))) | length == 5 and all(.cause | IN("on_cpu", "run_queue"))' \
		'(map(select(.cause == "on_cpu" and (.stack | index("keysCommand")))) | length) as $keys
			| .[-1].stalls | map(select(.cause == "on_cpu" and (.stack | index("keysCommand"))).count) == [$keys]' \
		'.[-1].stalls | map(select(.wait_reason == "timer") | [.count, (.stack | index("debugCommand") != null)]) == [[1, true]]'
}

load_memcached() {
	for_seconds "$1" python3 - "$(cat port)" <<-'END'
		import socket, sys
		clients = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(16)]
		while True:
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
	expect_healthy load_memcached quit_memcached sh -c "$memcached"
	OPTION=250ms serve sh -c "$memcached -c 40 -o no_maxconns_fast" 2>/dev/null
	# At its limit it also shrinks its backlog, so a blocking connect() would hang.
	python3 - "$port" <<-'END' &
		import signal, socket, sys
		clients = [socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) for _ in range(40)]
		for client in clients:
		    client.connect_ex(("127.0.0.1", int(sys.argv[1])))
		signal.pause()
	END
	wait_for_finding backlog
	stop_tool TERM || true
	expect_lines report '[.[].findings[]] | all(.kind == "backlog" and .cause == "fd_limit" and .queued > 0)' \
		'all(.findings | length <= 1)'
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
	expect_healthy load_http quit_haproxy sh -c "echo $port; echo \$\$ >haproxy.pid; exec haproxy -db -q -f haproxy.cfg"
}

test_java() {
	compile_java
	expect_healthy load_http quit_http java Server
	serve java -Xms1g Server 5000000
	get /
	get /bug
	quit_http
	wait "$tool"
	expect report '.findings | map(select(.activity == "garbage_collection")) | length == 1' \
		'.findings[] | select(.activity == "garbage_collection") | .waker.comm == "VM Thread" and (.message | test("tune the collector"))'
}

test_go() {
	CGO_ENABLED=0 go build -o server "$TESTS/servers/server.go"
	expect_healthy load_http quit_http ./server
	expect report '.notes | any(.kind == "go_handlers")'
	expect_strace_count load_http quit_http ./server
}

test_node() {
	expect_healthy_and_counted load_http quit_http node "$TESTS/servers/server.js"
	serve node --perf-basic-prof --no-logfile-per-isolate "$TESTS/servers/server.js"
	get /bug
	quit_http
	wait "$tool"
	rm -f "/tmp/perf-$(gojq '.processes[0].pid' report).map"
	expect report '.findings | map(.kind) == ["blocked"]' ".findings[0] | .on_cpu and .ns >= $(cat took)" \
		'.findings[0].stack | any(test("hashPasswordOnTheLoop|PBKDF2|sha512"; "i"))'
}

# Its first wait began before the run.
test_node_in_a_nested_loop() {
	local server
	need_host_bpf
	node "$TESTS/servers/server.js" >port &
	server=$!
	wait_until has_port
	wait_until sleeps_in 'ep_poll|epoll' $server
	start_tool report epollcount -j -p $server
	get /exec
	get /exec &
	wait_until pgrep -P $server >/dev/null
	get /
	stop_tool INT
	expect report '.findings | map([.kind, .count, .wait_reason, .work_waited]) == [["blocked", 1, "epoll", true]]' \
		'.stalls | map(.count) == [2]' '.stalls[0].stack | any(test("SyncProcessRunner"))'
}

test_python() {
	expect_healthy_and_counted load_http quit_http python3 "$TESTS/servers/server.py"
	OPTION=250ms serve python3 "$TESTS/servers/server.py"
	get /bug
	wait_for_finding spin
	quit_http
	wait "$tool"
	expect_lines report '[.[].findings[]] | all([.kind, .cause, .fd_type] == ["spin", "writable", "unix"])' \
		'all(.findings | length <= 1)'
}
