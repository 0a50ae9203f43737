# shellcheck shell=bash
# needs: sanitizers
# slow: yes
# machine: counted
# `stranded` and `backlog`: bytes and connections that wait while their loop sleeps.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/diagnose.sh
. "$TESTS/diagnose.sh"

# needs: sanitizers
# needs: !bpf_cookies
test_stranded() {
	diagnose stranded unserved stranded 2200 0
	expect_finding '.bytes == 25904 and .fd_type == "tcp" and .descriptors == 1 and .ns >= 1.5e9'
	diagnose stranded unserved stranded 2200 1
	expect_finding '.bytes == 25904 and .fd_type == "unix"'
	diagnose nothing unserved stranded 1400 0
}

test_stranded_in_a_socket_pair() {
	diagnose stranded unserved pair 2200 0
	expect_finding '.bytes == 25904 and .fd_type == "unix"'
	diagnose nothing unserved pair 2200 1
}

# needs: sanitizers
# needs: !bpf_cookies
# needs: arm64
test_pause_is_judged_by_its_end() {
	local own_timer=0 more_bytes=1 peer_closes=2 own_close=3
	expect_status 0 epollcount --fail-on-finding 500ms -- sh -c \
		"unserved tcp-pause 2700 $own_timer & unserved unix-pause 2700 $own_timer; wait"
	expect_text out 'unless the pause is deliberate'
	diagnose nothing sh -c "unserved tcp-pause 2400 $own_timer & unserved unix-pause 2400 $own_timer; wait"
	epollcount -j -o report -- sh -c "for ending in $more_bytes $peer_closes $own_close; do
		unserved tcp-pause 2400 \$ending & unserved unix-pause 2400 \$ending & done; wait" >/dev/null
	expect report '.findings | length == 6 and all(.kind == "stranded" and .bytes == 100 and (.ongoing | not))' \
		'.findings | map(.fd_type) | sort == ["tcp", "tcp", "tcp", "unix", "unix", "unix"]'
}

test_back_pressure_is_not_stranded() {
	diagnose nothing sh -c 'unserved back-pressure 3000 0 & unserved back-pressure 3000 1 & unserved proxy 3000; wait'
}

# needs: sanitizers
# needs: !bpf_cookies
test_backlog() {
	diagnose backlog unserved fd_limit 1700
	expect_finding '.cause == "fd_limit" and .queued == 3' '.message | test("limit of [0-9]+ open files")'
	diagnose backlog unserved edge_triggered 1700
	expect_finding '.cause == "edge_triggered" and .queued == 2'
	diagnose backlog unserved unregistered 1700 1
	expect_finding '.cause == "unregistered" and .queued == 3 and .fd_type == "unix"'
	diagnose nothing unserved unregistered 900 0
}

test_listener_that_is_served_slowly() {
	diagnose nothing sh -c 'unserved slowly 4000 0 & unserved slowly 4000 1; wait'
}
