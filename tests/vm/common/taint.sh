# shellcheck shell=bash
# needs: any
# machine: counted
# boot: untainted
# A taint lasts until the next boot. The boot argument means nothing, but gets this file a guest of its own.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

# Debian's kernels are tainted by fanotify's permission events.
test_none_from_uprobes() {
	probesample record -x family work --count-by comm -- sh -c 'family work 1; touch /usr/bin/family' >/dev/null
	expect_equal "$(cat /proc/sys/kernel/tainted)" 0
}
