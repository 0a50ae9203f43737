rule_files: [../../packaging/prometheus/probekit.rules.yml]
tests:
  - interval: 15s
    input_series:
      - {series: 'epollcount_findings{instance="a",kind="spin",comm="web"}', values: 0 1x8 0x40}
      - {series: 'epollcount_findings{instance="b",kind="spin",comm="web"}', values: 0 1 0x48}
      - {series: 'epollcount_last_report_timestamp_seconds{instance="a"}', values: 0+15x50}
      - {series: 'epollcount_last_report_timestamp_seconds{instance="b"}', values: 0x50}
      - {series: 'preemptlat_passive_delay_seconds_count{instance="a"}', values: 0+10x50}
      - {series: 'preemptlat_passive_delay_seconds_bucket{instance="a",le="0.033554432"}', values: 0+9x50}
    alert_rule_test:
      - eval_time: 3m
        alertname: CpuHeldForLong
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A CPU of a could not schedule for over 33 ms
              description: Run preemptlat there to see which code held it.
      - eval_time: 2m
        alertname: EventLoopSpins
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: spin, comm: web}
            exp_annotations:
              summary: web on a burns a CPU in epoll (spin)
              description: Run epollcount --comm NAME -d 3 there to see the descriptor.
      - {eval_time: 4m, alertname: EventLoopSpins}
      - {eval_time: 4m, alertname: ProbekitStopped}
      - eval_time: 7m
        alertname: ProbekitStopped
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: The metrics of a probekit tool on b are stale}
