# shellcheck shell=bash
# needs: bpf_cookies
# slow: yes
# machine: smp
# probesample names kernel and BPF frames by address and time.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# The stack above the helper, with the tags taken out of BPF names.
CALLERS='def callers: .stack[1:] | map(sub("^bpf_prog_[0-9a-f]{16}_"; "bpf:")) | join(" ");'

expect_twenty_programs() {
	expect_lines "$1" 'map(.comm) == ([range(10)] | map("even", "odd"))' \
		"$CALLERS"' map(select(.comm == "even") | callers) | all(test("^bpf:even bpf_test_run .*sys_bpf .* main "))' \
		"$CALLERS"' map(select(.comm == "odd") | callers) | all(test("^bpf:subprogram bpf:odd bpf_test_run .*sys_bpf "))'
}

test_twenty_programs() {
	probesample record bpf_get_socket_uid -g -- programs alternate 20 30000 >/dev/null
	cp /proc/kallsyms kallsyms
	perf script -i probesample.data --kallsyms kallsyms -F ip,sym | awk '/bpf_prog_[0-9a-f]{16}|bpf_test_run$/ { print $2 }' >theirs
	# As on another machine: no privileges, and no kernel to ask.
	chmod 644 probesample.data kallsyms
	hide /proc/kallsyms
	hide /sys/kernel
	as_nobody probesample script -j >samples
	expect_twenty_programs samples
	# From Linux 5.18 programs share pages, so two of these have had one address.
	expect_lines samples 'map([.frames[1] | (.address[:-2], .function)]) | group_by(.[0]) | any(unique | length > 1)'
	# A program that was unloaded before the recorder got a CPU has no source lines.
	expect_lines samples 'map(.frames[1:3] | map(select(.kind == "bpf").line | values)) | unique - [[]] == [[9, 21], [15]]'
	expect_equal "$(gojq -r '.stack[] | select(test("bpf_prog_[0-9a-f]{16}|bpf_test_run$"))' samples)" "$(cat theirs)"
	as_nobody probesample script -j --kallsyms kallsyms >again
	cmp samples again
}

test_programs_that_are_gone_before_the_recorder_looks() {
	start_tool report probesample record bpf_get_socket_uid -g --no-bpf-event
	kill -STOP "$tool"
	programs alternate 20 0
	kill -CONT "$tool"
	stop_tool INT
	probesample script -j >samples
	expect_twenty_programs samples
}

test_program_loaded_before_the_run() {
	local option lines
	for option in -g --no-bpf-event; do
		start_stopped programs stopped
		start_tool report probesample record bpf_get_socket_uid -g $option
		kill -CONT "$stopped"
		wait_until is_stopped "$stopped"
		stop_tool INT
		kill -CONT "$stopped"
		probesample script -j >samples
		[ $option = -g ] && lines='[9, 21]' || lines='[null, null]'
		expect_lines samples "$CALLERS"' .[0] | callers | startswith("bpf:subprogram bpf:odd ")' \
			".[0].frames[1:3] | map(.line) == $lines"
	done
}

test_trampoline() {
	probesample record do_epoll_wait -g -- programs trampoline >/dev/null
	probesample script -j >samples
	expect_lines samples '.[0].frames[2] | .object == "[bpf trampoline]" and (.function | startswith("bpf_trampoline_"))'
}

# A system call without parameters has several names.
test_kallsyms_knows_aliases() {
	local name
	cp /proc/kallsyms clean
	set_until_end /proc/sys/kernel/kptr_restrict 2
	awk '$3 ~ /^__(x64|arm64)_sys_getppid$/ { print $3 }' clean >names
	read -r name <names
	probesample record "$name" -g -- sh -c : >/dev/null 2>err
	probesample report -j --kallsyms clean >stacks
	expect stacks '.stacks[0].stack | any(test("^(do_syscall_64|invoke_syscall)"))'
}

test_kallsyms_names_what_was_hidden() {
	cp /proc/kallsyms clean
	set_until_end /proc/sys/kernel/kptr_restrict 2
	cp /proc/kallsyms zeros
	probesample record bpf_get_socket_uid -g -- programs alternate 20 0 >/dev/null 2>err
	expect_text err kptr_restrict
	probesample script -j >samples
	expect_lines samples 'all(.stack | index("bpf_test_run") | not)'
	probesample script -j --kallsyms clean >samples
	expect_twenty_programs samples

	sed 's/$/\r\n/' clean | probesample script -j --kallsyms /proc/self/fd/0 >again
	cmp samples again
	expect_refusal 2 'is 0: .*kptr_restrict' probesample report --kallsyms zeros
	grep -v ' do_epoll_wait$' clean >other
	expect_refusal 2 'not the whole list of the kernel that was recorded' probesample report --kallsyms other
}
