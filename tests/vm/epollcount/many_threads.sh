# shellcheck shell=bash
# needs: trampolines preempt_none !graph_fprobes
# slow: yes
# machine: counted
# epollcount with very many short-lived threads, whose rows must be reused.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_a_hundred_thousand_brief_threads() {
	local report
	epollcount -j -o by_fentry --backend fentry -- \
		epollcount -j -o by_tracepoint --backend tracepoint -- waits brief-threads 100000 2
	for report in by_fentry by_tracepoint; do
		expect $report '.calls == 200000 and .lost == 0' '.processes[0].errors == {EBADF: 200000}'
	done
}

test_rows_of_threads_are_used_again() {
	epollcount -j --by thread -- waits brief-threads 6000 2 >report
	expect report '.calls == 12000' '(.threads | map(.calls) | add) + .lost == 12000' '.threads | length > 4096'
}
