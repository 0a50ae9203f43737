# shellcheck shell=bash
# For tests that run a server on this machine's loopback, whose port is in the file `port`.

need_host_bpf() {
	epollcount --check --backend tracepoint >/dev/null 2>&1 || skip "this needs root, and BPF on the host"
}

has_port() {
	[ -s port ] && (: <>"/dev/tcp/127.0.0.1/$(cat port)") 2>/dev/null
}

get() {
	exec 3<>"/dev/tcp/127.0.0.1/$(cat port)"
	printf 'GET %s HTTP/1.1\r\nHost: here\r\n\r\n' "$1" >&3
	read -r -t 20 _ <&3 || true
	exec 3<&-
}
