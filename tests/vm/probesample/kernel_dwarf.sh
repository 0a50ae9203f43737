# shellcheck shell=bash
# needs: own_build
# machine: counted
# boot: with_vmlinux
# probesample on a kernel that KASLR has moved, with its DWARF.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

TRACING=/sys/kernel/tracing

test_inlined_ep_poll() {
	probesample record -k /vmlinux ep_poll -a 'maxevents,ep->file->f_op == 0' -j -- waits mix >report
	# The 19 calls, less the 6 that fail on their arguments.
	expect report '.hits == 13' '.sites | all(.kind == "inlined")'
	probesample script -j >samples
	expect_lines samples 'all(.args | [.[]] | sort == [0, 8])' \
		'all(.stack == ["ep_poll", "do_epoll_wait"])'
}

remove_ftrace_probes() {
	echo 0 >$TRACING/events/kprobes/enable
	echo >$TRACING/kprobe_events
}

# perf finds the copies by itself, and ftrace counts its probes while ours count too.
test_two_hundred_inlined_copies() {
	local theirs
	afterwards remove_ftrace_probes
	perf probe -k /vmlinux --max-probes 1000 -D skb_headlen 2>/dev/null |
		awk '{ print "p:perf" NR, $2 }' >definitions
	while read -r definition; do
		echo "$definition" 2>/dev/null >>$TRACING/kprobe_events || true
	done <definitions
	echo 1 >$TRACING/events/kprobes/enable
	start_tool report probesample record -k /vmlinux skb_headlen -a 'skb->len' -j
	ping -c 5 -i 0.01 -s 333 127.0.0.1 >/dev/null
	hackbench -g 1 -f 2 -l 10 >/dev/null
	stop_tool TERM
	theirs=$(awk '{ hits += $2 } END { print hits }' $TRACING/kprobe_profile)
	note "skb_headlen: $(gojq -c '{sites: (.sites | length), skipped_sites, hits}' report);" \
		"perf has $(wc -l <definitions) sites, and ftrace counts $theirs hits"
	expect report '(.sites | length) - .skipped_sites > 200' '.lost == 0' ".hits == $theirs" '.hits > 20'
	probesample script -j >samples
	expect_lines samples 'map(select(.stack | index("loopback_xmit")).args["skb->len"]) ==
		[range(10) | 333 + 8 + 20 + 14]'
}

test_module() {
	local kvm=(-k /modules/kvm.ko)
	expect_refusal 2 'no loaded module has the build id' probesample record "${kvm[@]}" kvm_create_vm
	load_kvm
	probesample record "${kvm[@]}" kvm_create_vm -a type,halt_poll_ns -g -j -- busy guest 1 >/dev/null
	probesample script -j >samples
	expect samples ".args == {type: 0, halt_poll_ns: $(cat /sys/module/kvm/parameters/halt_poll_ns)}" \
		'.stack | .[0] == "kvm_create_vm" and index("kvm_dev_ioctl") and index("run_guest")'
	# By the module's BTF alone. KVM_CREATE_VM is 0xae01.
	probesample record kvm_dev_ioctl -a ioctl -- busy guest 1 >/dev/null
	probesample script -j >samples
	expect samples ".args.ioctl == $((0xae01))"
}

test_another_kernel_is_refused() {
	expect_refusal 2 'and the running kernel has' probesample record -k /corpus/pie main
}

test_inlined_callers_when_recording_or_reading() {
	local wanted='.[0].stack | join(" ") | test("^schedule_hrtimeout_range ep_poll do_epoll_wait .* __se_sys_epoll_pwait2? __x64")'
	probesample record -k /vmlinux schedule_hrtimeout_range -g -- waits mix >/dev/null
	probesample script -j >early
	expect_lines early "$wanted" '.[0].frames[1] | .inlined and (.file | endswith("eventpoll.c"))'
	probesample record schedule_hrtimeout_range -g -- waits mix >/dev/null
	probesample script -j --vmlinux /vmlinux >late
	expect_equal "$(gojq -c '.frames[1:5]' late)" "$(gojq -c '.frames[1:5]' early)"
	expect_refusal 2 'has the build id .* the kernel that was recorded has' probesample script --vmlinux /usr/bin/waits
}
