# shellcheck shell=bash
# needs: sanitizers
# needs: uprobe_links !uprobe_sessions
# needs: !bpf_cookies
# machine: smp
# Only the watched processes have breakpoints, and each has them from its first call or is counted.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

COUNT=(probesample record -j -x family work --count-by comm)

# Starts a process that ask() talks to, and leaves its pid in `servant`.
start_servant() {
	mkfifo orders answers
	exec 7<>orders 8<>answers
	"$@" obey >&8 &
	servant=$!
	ask look
}

# ask ORDER: leaves "patched" or "clean" in `answer`.
ask() {
	echo "$*" >&7
	read -r answer <&8
}

answers() {
	ask look
	[ "$answer" = "$1" ]
}

# needs: sanitizers
# needs: uprobe_links !uprobe_sessions
# needs: !bpf_cookies
# needs: arm64
test_descendants_from_their_first_call() {
	"${COUNT[@]}" -- sh -c 'family start 3; family exec-from-thread; family signals 100' >report
	expect report '.hits == 3 * 8 + 2 + 1 and .lost == 0 and .command_status == 0' '.notes | all(.kind == "no_dwarf")'
}

# needs: sanitizers
# needs: !bpf_cookies
test_ignored_signals_interrupt_nothing() {
	family ignore
	"${COUNT[@]}" -- family ignore >report
	expect report '.hits == 1 and .command_status == 0'
}

# Any process may load a library, so each gets its probes as it is forked.
test_descendants_in_a_library() {
	probesample record -j -x libc.so.6 __libc_start_main --return -- bash -c 'family start 2; :' >report
	expect report '.unreturned + .unwound == 2 + 2 * 2 and .lost == 0'
}

# Probes are closed as their processes end, so there is no limit to those that come and go.
# needs: sanitizers
# needs: !bpf_cookies
test_many_descendants() {
	prlimit --nofile=600 "${COUNT[@]}" -- family start 40 >report
	expect report '.hits == 40 * 8 and .lost == 0'
}

test_command_patches_nobody_else() {
	mkfifo go
	start_tool out "${COUNT[@]}" -o report -- sh -c 'family look; echo : tracing >&2; read -r _ <go; family look'
	expect_equal "$(family look)" clean
	echo >go
	wait $tool
	expect_equal "$(xargs <out)" 'patched patched'
}

# needs: sanitizers
test_patch_all() {
	ln -s /usr/bin/family wanted
	start_tool report "${COUNT[@]}" --comm wanted --patch-all
	expect_equal "$(family look)" patched
	family work 5
	./wanted work 3
	stop_tool INT
	expect report '.hits == 3 and .lost == 0'
	expect_refusal 2 'goes with -x' probesample record vfs_read --patch-all
}

test_unwatched_child_loses_its_breakpoints() {
	start_servant family
	start_tool report "${COUNT[@]}" -p "$servant"
	ask work
	expect_equal "$answer" patched
	ask fork
	ask work
	wait_until answers clean
	stop_tool INT
	expect report '.hits == 1 and .lost == 0'
}

test_new_name() {
	start_servant family
	start_tool report "${COUNT[@]}" --comm wanted
	answers clean
	ask name wanted
	wait_until answers patched
	ask work
	expect_equal "$(family look)" clean
	ask name other
	wait_until answers clean
	ask work
	stop_tool INT
	expect report '.hits == 1 and .lost_by_cause.late_process == 1' '.notes | any(.message | test("--patch-all"))'
}

test_new_cgroup() {
	local group=/sys/fs/cgroup/wanted
	make_cgroup $group
	start_servant family
	start_tool report "${COUNT[@]}" -c $group
	answers clean
	echo "$servant" >$group/cgroup.procs
	wait_until answers patched
	ask work
	expect_equal "$(family look)" clean
	echo "$servant" >/sys/fs/cgroup/cgroup.procs
	wait_until answers clean
	stop_tool INT
	expect report '.hits == 1 and .lost_by_cause.late_process == 1'
}

has_no_main_thread() {
	grep -q '^State:.Z' "/proc/$stopped/status" && grep -q '^State:.T' "/proc/$stopped"/task/*/status
}

test_main_thread_exits() {
	start_stopped family lose-main-thread 5
	start_tool report "${COUNT[@]}" -p $stopped
	kill -CONT $stopped
	wait_until has_no_main_thread
	# By the time that a second run has started, the first has moved its probe.
	first=$tool
	start_tool second "${COUNT[@]}" -p $stopped
	kill -CONT $stopped
	wait $first $tool
	expect report '.hits == 5 and .lost_by_cause.late_process == 1'
	expect second '.hits == 5 and .lost == 0'
}

has_run_again() {
	grep -q '^State:.T' "/proc/$stopped/status" && [ "$(tr -d '\0' <"/proc/$stopped/cmdline")" = familystop-and-work1 ]
}

test_second_thread_calls_exec() {
	start_stopped family stop-and-work 5 1
	start_tool report "${COUNT[@]}" -p $stopped
	kill -CONT $stopped
	wait_until has_run_again
	# By the time that a second run has started, the first has moved its probe.
	first=$tool
	start_tool second "${COUNT[@]}" -p $stopped
	kill -CONT $stopped
	wait $first $tool
	expect report '.hits == 5 + 1 and .lost <= 1'
}

# needs: sanitizers
test_stopped_recorder_holds_nobody_up() {
	mkfifo go
	start_tool report "${COUNT[@]}" -- sh -c 'echo : tracing >&2; read -r _ <go; family start 1; echo >finished; read -r _ <go; family start 1'
	kill -STOP $tool
	wait_until is_stopped $tool
	echo >go
	wait_until test -s finished
	kill -CONT $tool
	# The recorder holds processes again once it has polled.
	wait_until grep -q '^State:.S' "/proc/$tool/status"
	echo >go
	wait $tool
	expect report '.hits == 8 and .lost_by_cause.late_process >= 7 and .command_status == 0'
}

# needs: any
test_killed_recorder_leaves_the_command_running() {
	start_tool report "${COUNT[@]}" -- sh -c 'echo : tracing >&2; family start 20 && family signals 2000 && family look >result'
	kill -KILL $tool
	wait_until test -s result
	expect_equal "$(cat result)" clean
}

# The tracer is known by its name.
# needs: sanitizers
test_probes_give_way_to_a_debugger() {
	start_servant family
	start_tool report "${COUNT[@]}" -p "$servant"
	ask work
	ln -s /usr/bin/strace gdb
	./gdb -qo /dev/null -p "$servant" &
	wait_until answers clean
	ask work
	kill $!
	stop_tool INT
	expect report '.hits == 1 and .lost_by_cause.late_process == 1' '.notes | any(.kind == "debugger")'
}

# Every exec on the host would pass over them all.
# needs: uprobe_sessions
test_too_many_probes_for_so_many_processes() {
	local _
	for _ in 1 2 3 4 5 6; do
		start_stopped /corpus/many stop
	done
	expect_refusal 2 'in each of 6 processes would slow down the whole host' \
		probesample record -x /corpus/many '*' --count-by comm --comm many
}

# A debugger must be able to trace, so from then on new processes are not held.
# needs: sanitizers
test_debugger_in_the_command() {
	"${COUNT[@]}" -- sh -c 'family work 2; strace -o calls family look >/dev/null' >report
	expect report '.hits == 2 and .command_status == 0'
	expect_text calls '^exit_group\(0\)'
	# These tools are built with LeakSanitizer, which traces its own threads at their exit.
	"${COUNT[@]}" -- sh -c 'probesample --version >/dev/null && family work 2' >report
	expect report '.hits == 2 and .command_status == 0'
}
