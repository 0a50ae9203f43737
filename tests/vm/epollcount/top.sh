# shellcheck shell=bash
# slow: yes
# machine: smp
# epollcount's full-screen view, driven through tmux.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

screen_has() {
	tmux capture-pane -p >screen
	tr '\n' ' ' <screen | grep -qE -- "$1"
}

test_sorting_resizing_and_leaving() {
	export LANG=C.UTF-8 SHELL=/usr/bin/bash
	cp /usr/bin/loops slow
	cp /usr/bin/loops $'fast\033[2J'
	./slow tick 600000 200 &
	$'./fast\033[2J' tick 600000 5 &
	tmux new-session -d -x 120 -y 20
	afterwards tmux kill-server
	tmux send-keys 'stty -g >before; echo on the usual screen; epollcount --top --blocked 5s; stty -g >after' Enter
	wait_until screen_has 'order: CALLS.*idle_wakeups: fast.*PID +COMM.* fast\\x1b\[2J .* slow '
	expect_no_text screen 'usual screen'
	tmux send-keys r
	wait_until screen_has 'PID +COMM.* slow .* fast'
	tmux send-keys r '<'
	wait_until screen_has 'order: COMM.*PID +COMM.* fast.* slow '

	tmux resize-window -x 50 -y 14
	wait_until screen_has '^epollcount .* PID +COMM +CALLS.* slow '
	expect_no_text screen ERRORS
	tmux resize-window -x 120 -y 40
	wait_until screen_has ERRORS

	tmux send-keys q
	wait_until test -s after
	cmp before after
	expect_equal "$(tmux display -p '#{alternate_on} #{cursor_flag} #{wrap_flag}')" '0 1 1'
	screen_has 'on the usual screen'
	expect_refusal 2 'needs a terminal' epollcount --top
}
