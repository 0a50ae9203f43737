# shellcheck shell=bash
# slow: test-all
# Two guests' metrics, through node_exporter and Prometheus on loopback.

# shellcheck source=tests/checks.sh
. "$TESTS/checks.sh"
# shellcheck source=tests/guests.sh
. "$TESTS/guests.sh"

RULES=$TESTS/../packaging/prometheus/probekit.rules.yml

# run_guest NAME KERNEL STALL_US LOOP: leaves NAME/before and NAME/after, each a directory of *.prom files.
run_guest() {
	cat >"$1.job" <<-END
		set -e
		mkdir before after
		preemptlat --engine canary --period 10ms --prom-file after/preemptlat.prom -o /dev/null 100ms 2>/dev/null &
		until cp after/preemptlat.prom before/ 2>/dev/null; do sleep 0.1; done
		inject preempt $3 10
		epollcount --prom-file after/epollcount.prom -- loops $4 >/dev/null
		probesample record do_epoll_wait --return --hist duration --prom-file after/waits.prom -- loops tick 100 20 >/dev/null
		kill \$! && wait
		tar -c before after | base64
	END
	mkdir "$1"
	boot_guest "$2" --machine counted "$1.job" | base64 -d | tar -x -m -C "$1"
}

query() {
	curl -sf "http://127.0.0.1:$server/api/v1/query" --data-urlencode "query=$1" |
		gojq -c '.data.result | map(.metric + {value: (.value[1] | tonumber? // null)})' >answer
}

query_holds() {
	query "$1" && cat answer && gojq -e "$2" answer >/dev/null
}

start_exporter() {
	local port
	port=$(free_port)
	cp -r "$1/before" "$1/now"
	prometheus-node-exporter --web.listen-address="127.0.0.1:$port" --collector.disable-defaults \
		--collector.textfile --collector.textfile.directory="$1/now" 2>"$1.log" &
	echo "      - {targets: ['127.0.0.1:$port'], labels: {instance: $1}}" >>prometheus.yml
}

test_quantile_and_alert_over_two_hosts() {
	local server host file
	run_guest calm trace 100 'tick 300 100'
	run_guest sick 6.1 60000 'stall 300 0'
	for file in */after/*.prom; do promtool check metrics <"$file"; done
	expect_equal "$(grep -o 'le=.*}' calm/after/preemptlat.prom)" "$(grep -o 'le=.*}' sick/after/preemptlat.prom)"

	cat >prometheus.yml <<-END
		global: {scrape_interval: 1s, evaluation_interval: 1s}
		rule_files: ['$RULES']
		scrape_configs:
		  - job_name: node
		    static_configs:
	END
	start_exporter calm
	start_exporter sick
	server=$(free_port)
	prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address="127.0.0.1:$server" 2>server.log &
	wait_until query_holds 'count(count_over_time(preemptlat_info[1m]) > 1)' '.[0].value == 2'
	for host in calm sick; do mv "$host"/after/* "$host/now/"; done

	# Ten delays of 50 to 60 ms are over 1% of the fleet's, and in the bucket from 34 to 67 ms.
	wait_until query_holds 'fleet:preemptlat_wakeup_delay_seconds:p99{kind="preempt"}' '.[0].value | . > 0.0335 and . < 0.0672'
	wait_until query_holds 'sort_desc(topk(10, instance:preemptlat_wakeup_delay_seconds:p99{kind="preempt"}))' \
		'map(.instance) == ["sick", "calm"] and .[1].value < 0.001'
	wait_until query_holds 'ALERTS{alertname!="ProbekitStopped"}' 'map([.alertname, .instance, .alertstate]) | sort ==
		[["CpuHeldForLong", "sick", "firing"], ["EventLoopBlocked", "sick", "pending"]]'
	query_holds 'sum(node_textfile_scrape_error)' '.[0].value == 0'
	query_holds 'sum(probesample_duration_seconds_sum) / sum(probesample_duration_seconds_count)' '.[0].value | . > 0.02 and . < 0.021'
}

test_rules_and_units() {
	local unit
	promtool test rules "$TESTS/host/rules.yml"
	for unit in "$TESTS"/../packaging/systemd/*; do
		sed "s|^ExecStart=/usr/bin|ExecStart=$BUILD/bin|; /^Documentation/d" "$unit" >"${unit##*/}"
		expect_status 0 systemd-analyze verify "./${unit##*/}"
		expect_no_text err "${unit##*/}"
		systemd-analyze security --offline=true --threshold=45 "./${unit##*/}" | tail -n 1
	done
}
