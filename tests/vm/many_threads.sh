# shellcheck shell=bash
# kernels: 6.12-rt
# machine: smp

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

test_a_hundred_thousand_brief_threads() {
	epollcount -j --by thread -- waits brief-threads 100000 2 >report
	gojq '{calls, lost, lost_by_cause, processes, threads: (.threads | length)}' report >summary
	expect summary '.calls == 200000' '.processes[0].errors == {EINVAL: 200000}' '.threads == 20000' \
		'.lost == 160000 and .lost_by_cause.no_room_for_detail == .lost'
}
