# shellcheck shell=bash
# needs: !graph_fprobes
# slow: test-all
# The units as they are shipped, in a guest whose first process is systemd.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/guests.sh
. "$TESTS/guests.sh"

ROOT=$TESTS/..

test_units() {
	local units=etc/systemd/system target
	local names=(systemd/units/{metrics_come_and_go,directory_of_another_user,bad_usage_is_not_retried})
	mkdir -p $units/service.d var/tmp run
	cp "$ROOT"/packaging/systemd/* $units
	for target in sysinit basic; do
		echo '[Unit]' >$units/$target.target
	done
	printf '[Service]\nStandardOutput=append:/run/%%n.log\n' >$units/service.d/no-journal.conf
	printf '[Service]\nExecStart=/init\n' >$units/job.service
	"$ROOT/tools/vm/initramfs.sh" guest.cpio "$BUILD"/bin/* "$BUILD"/workloads/* gojq setpriv \
		/lib/systemd/systemd systemctl etc/ var/ run/ "$ROOT/tests/"
	echo "bash /tests/harness.sh ${names[*]}" >job
	boot_guest "$GUEST" --initramfs guest.cpio --timeout 600 \
		--boot 'rdinit=/usr/bin/systemd systemd.unit=job.service' job >results
	expect_text results "${names[@]/#/^ok }"
}
