# shellcheck shell=bash
# kernels: trace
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

test_module_and_line() {
	local module=/modules/preemptirq_delay_test.ko trigger=/sys/kernel/preemptirq_delay_test/trigger
	expect_refusal 2 'no loaded module has the build id' probesample record -k $module busy_wait
	insmod $module delay=77 burst_size=3
	afterwards rmmod preemptirq_delay_test
	start_tool report probesample record -k $module busy_wait -a time,burst_size -g
	echo 1 >$trigger
	stop_tool TERM
	probesample script -j >samples
	expect_lines samples 'map(.args) == [range(3) | {time: 77, burst_size: 3}]' \
		'all(.stack | .[0] == "busy_wait" and index("preemptirq_delay_run"))'
	probesample record trigger_store -a count -- sh -c "echo 1234 >$trigger" >/dev/null
	probesample script -j >samples
	expect samples '.args.count == 5'
}

test_another_kernel_is_refused() {
	expect_refusal 2 'and the running kernel has' probesample record -k /corpus/pie main
}
