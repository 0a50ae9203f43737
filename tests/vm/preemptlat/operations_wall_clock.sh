# shellcheck shell=bash
# needs: any
# needs: preempt_none
# slow: yes
# machine: smp
# Operations whose sections are long only where memory is slow. In a counted guest, whose instructions
# all take a nanosecond, they stay under the default threshold.

# shellcheck source=tests/operations.sh
. "$TESTS/operations.sh"

# watch_operation MODE NUMBER...: leaves the text in `text`, and the page's data in `report`.
watch_operation() {
	local line=''
	mkfifo progress messages
	exec 3<>progress 4<>messages
	start_stopped operations "$@" >&3
	preemptlat --html page >text 2>&4 &
	tool=$!
	# Builtins only: if the guest paused in another process's fork or exit, that would be the worst case.
	until [[ $line == *': tracing'* ]]; do
		read -rt 60 -u 4 line
	done
	kill -CONT $stopped
	if [ "$1" = exit ]; then wait $stopped; else read -ru 3; fi
	stop_tool TERM
	sed -n '/id="report">$/{n;p;}' page >report
}

test_munmap() {
	watch_operation munmap 700
	expect_leader munmap drop_cache
	expect_text text '^ +[0-9.]+[um]s +[0-9.]+m?s +[0-9]+  munmap .* operations +drop_cache$' 'user: munmap < drop_cache <'
	note "$(wc -l <text) lines"
	# A long pause of the whole guest can make a second culprit.
	[ "$(wc -l <text)" -le 60 ] || [ "$(grep -cE '^ +(during|at its end):' text)" -gt 1 ] || fail "$(cat text)"
	expect_equal "$(sed -n 's/^ *user: //p' text | sort | uniq -d)" ''
}

test_fork() {
	watch_operation fork 700 20
	expect_leader clone take_snapshots
}

test_process_exit() {
	watch_operation exit 700
	expect_leader 'process exit'
	expect report '.operations[0] | .user_stack == null and (.stack_problem | test("exited"))'
}

test_unshare() {
	watch_operation unshare 5000 15
	expect_leader unshare start_sandboxes
}
