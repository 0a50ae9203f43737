# shellcheck shell=bash
# For tests that run a server on this machine's loopback, whose port is in the file `port`.

need_host_bpf() {
	[ -e can_trace ] || epollcount --check >can_trace 2>&1 || skip "this needs root, and BPF on the host"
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

# sleeps_in REGEX PID: whether the main thread is asleep in such a function of the kernel.
sleeps_in() {
	grep -qE "$1" "/proc/$2/wchan"
}

# Leaves the classes of Server.java where java finds them. Tests share them, since javac is slow.
compile_java() {
	export CLASSPATH=$BUILD/servers
	[ "$CLASSPATH/Server.class" -nt "$TESTS/servers/Server.java" ] ||
		javac -J-XX:TieredStopAtLevel=1 -d "$CLASSPATH" "$TESTS/servers/Server.java"
}
