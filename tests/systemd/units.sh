# shellcheck shell=bash
# What tests/host/systemd.sh runs in its guest.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"

METRICS=/var/lib/prometheus/node-exporter

prepare_host() {
	mkdir -p $METRICS /etc/probekit/probes
	afterwards "rm -r $METRICS /run/[ep]*.service.log"
	afterwards 'tail -v /run/[ep]*.service.log'
	afterwards "systemctl stop preemptlat epollcount 'probesample@*'"
}

has_metric() {
	grep -qsE "$2" "$METRICS/$1.prom"
}

test_metrics_come_and_go() {
	local units=(preemptlat epollcount probesample@waits probesample@malloc) unit
	prepare_host
	echo 'OPTIONS=--period 10ms 1' >/etc/probekit/preemptlat.conf
	echo 'OPTIONS=2' >/etc/probekit/epollcount.conf
	echo 'OPTIONS=do_epoll_wait --count-by comm --interval 1' >/etc/probekit/probes/waits.conf
	echo 'OPTIONS=-x libc.so.6 malloc --count-by comm --interval 1' >/etc/probekit/probes/malloc.conf
	afterwards killall loops
	as_nobody loops writable 600000 >/dev/null &
	systemctl start "${units[@]}"
	wait_until has_metric preemptlat '^preemptlat_wakeup_delay_seconds_count\{kind="preempt"\} [1-9]'
	wait_until has_metric epollcount '^epollcount_findings\{kind="spin",comm="loops"\} 1$'
	wait_until has_metric waits '^probesample_matches_total\{probe="waits",key="loops"\} [1-9]'
	wait_until has_metric malloc ^probesample_info
	systemctl -q is-active "${units[@]}"
	wait_until has_metric malloc '^probesample_matches_total\{probe="malloc",key="systemctl"\} [1-9]'
	as_nobody cat $METRICS/*.prom >/dev/null
	systemctl stop "${units[@]}"
	for unit in "${units[@]}"; do
		expect_equal "$(systemctl show -P Result "$unit")" success
	done
	expect_equal "$(ls -A $METRICS)" ''
}

# With the manual's remedy.
test_directory_of_another_user() {
	prepare_host
	chown 65534:65534 $METRICS
	echo 'OPTIONS=--period 10ms 1' >/etc/probekit/preemptlat.conf
	systemctl start preemptlat
	wait_until grep -q "cannot write $METRICS/preemptlat.prom.*Permission denied" /run/preemptlat.service.log
	mkdir /etc/systemd/system/preemptlat.service.d
	printf '[Service]\nCapabilityBoundingSet=CAP_DAC_OVERRIDE\n' >/etc/systemd/system/preemptlat.service.d/directory.conf
	systemctl daemon-reload
	systemctl restart preemptlat
	wait_until has_metric preemptlat '^preemptlat_info'
}

test_bad_usage_is_not_retried() {
	prepare_host
	echo 'OPTIONS=-p abc' >/etc/probekit/epollcount.conf
	systemctl start epollcount
	wait_until systemctl -q is-failed epollcount
	expect_equal "$(systemctl show -P ExecMainStatus epollcount)" 2
}
