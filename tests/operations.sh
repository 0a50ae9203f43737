# shellcheck shell=bash
# What the tests of preemptlat's operations share.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# expect_leader OPERATION [CALLER]
expect_leader() {
	note "$(uname -r): $(gojq -c '.operations[:2] | map([.operation, .count, .total_ns, .function])' report)"
	# shellcheck disable=SC2016
	expect report ".operations[0] | .operation == \"$1\" and .comm == \"operations\" and .cgroup == \"/\"" \
		".verdict | last | test(\"operation that cost most is $1[,:]\")" \
		'.operations[0].count as $count | .verdict | last | test(" in \($count) case")' \
		'.verdict | all(test("unknown|thunk|\\b(irq)?entry_|preempt-canary") | not)'
	[ $# -eq 1 ] || expect report ".operations[0] | .caller == \"$2\" and (.user_stack | index(\"$2\") < index(\"main\"))"
}
