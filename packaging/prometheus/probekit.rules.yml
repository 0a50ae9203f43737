groups:
  - name: probekit
    rules:
      # The canary's; for the trace engine, use preemptlat_section_seconds_bucket.
      - record: fleet:preemptlat_wakeup_delay_seconds:p99
        expr: histogram_quantile(0.99, sum by (kind, le) (rate(preemptlat_wakeup_delay_seconds_bucket[5m])))
      - record: instance:preemptlat_wakeup_delay_seconds:p99
        expr: histogram_quantile(0.99, sum by (instance, kind, le) (rate(preemptlat_wakeup_delay_seconds_bucket[5m])))

      - alert: CpuHeldForLong
        expr: >
          increase((preemptlat_wakeup_delay_seconds_count
            - ignoring (le) preemptlat_wakeup_delay_seconds_bucket{le="0.033554432"})[5m:]) > 0
          or increase((preemptlat_section_seconds_count
            - ignoring (le) preemptlat_section_seconds_bucket{le="0.033554432"})[5m:]) > 0
          or increase((preemptlat_passive_delay_seconds_count
            - ignoring (le) preemptlat_passive_delay_seconds_bucket{le="0.033554432"})[5m:]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A CPU of {{ $labels.instance }} could not schedule for over 33 ms"
          description: Run preemptlat there to see which code held it.

      - alert: EventLoopSpins
        expr: epollcount_findings{kind=~"spin|stale_fd|busy_poll"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.comm }} on {{ $labels.instance }} burns a CPU in epoll ({{ $labels.kind }})"
          description: Run epollcount --comm NAME -d 3 there to see the descriptor.

      - alert: EventLoopBlocked
        expr: epollcount_findings{kind="blocked"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.comm }} on {{ $labels.instance }} keeps staying away from its event loop"
          description: Run epollcount --comm NAME there to see the stack.

      - alert: ProbekitStopped
        expr: >
          time() - preemptlat_last_report_timestamp_seconds > 300
          or time() - epollcount_last_report_timestamp_seconds > 300
          or time() - probesample_last_report_timestamp_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "The metrics of a probekit tool on {{ $labels.instance }} are stale"

      - alert: ProbekitLosesData
        expr: >
          increase(preemptlat_lost_total[15m]) > 100 or increase(epollcount_lost_total[15m]) > 100
          or increase(probesample_lost_total[15m]) > 100
        labels: {severity: info}
        annotations:
          summary: "A probekit tool on {{ $labels.instance }} loses data ({{ $labels.cause }})"
