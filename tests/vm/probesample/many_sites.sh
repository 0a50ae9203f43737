# shellcheck shell=bash
# needs: uprobe_links
# needs: !bpf_cookies
# slow: yes
# machine: counted
# probesample with thousands of probe sites. Linux 6.12 takes all uprobes in one link; 5.10 needs a
# descriptor and a program for each.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_two_thousand_sites() {
	ulimit -Sn 1024
	probesample record -j -x /corpus/many 'many_*' -a number -- /corpus/many >report
	probesample script -j >samples
	expect report '.sites | length == 2000' '.hits == 2000' '.skipped_sites == 0'
	expect_lines samples 'all(.stack[0] == "many_\(.args.number)")'
}

# strace makes it slow to attach probes one by one.
# needs: !bpf_cookies
test_recording_is_whole_before_detaching() {
	/corpus/many stop &
	stopped=$!
	wait_until is_stopped $stopped
	on_terminal strace -o calls -e trace=close,pwrite64,perf_event_open \
		-e inject=perf_event_open:delay_exit=20ms \
		probesample record -x /corpus/many 'many_[1-4]?' -p $stopped >screen &
	wait_until grep -qs ': tracing' screen
	kill -CONT $stopped
	wait $!
	expect_text screen 'attaching: [0-9]+ of 40' 'samples: 40\b'
	# The header is written once more at the very end, for perf's trailer.
	[ "$(tac calls | awk '/^pwrite64/ && ++headers == 2 { exit } /^close/' | wc -l)" -gt 40 ]
}
