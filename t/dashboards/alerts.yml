# For "promtool test rules": each alert fires for its own fault, and none for a healthy server.
rule_files: [../../dashboards/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: wait_timing_elapsed_seconds_total{instance="healthy", wait_event_type="lock"}
        values: 0+240x30
      - series: wait_timing_seconds_bucket{instance="healthy", wait_event="walsync", le="0.067108864"}
        values: 0+995x30
      - series: wait_timing_seconds_bucket{instance="healthy", wait_event="walsync", le="0.268435456"}
        values: 0+1000x30
      - series: wait_timing_seconds_bucket{instance="healthy", wait_event="walsync", le="+Inf"}
        values: 0+1000x30
      - {series: 'wait_timing_info_overflow_calls_total{instance="healthy"}', values: 7x30}
      - {series: 'wait_timing_info_trace_dropped_total{instance="healthy"}', values: 7x30}
      - {series: 'wait_timing_info_trace_untraced{instance="healthy"}', values: 0x30}
      - {series: 'wait_timing_info_trace_failing{instance="healthy"}', values: 0x30}

      - series: wait_timing_elapsed_seconds_total{instance="queue", wait_event_type="lock"}
        values: 0+360x30
      - series: wait_timing_seconds_bucket{instance="slow", wait_event="walsync", le="0.067108864"}
        values: 0+950x30
      - series: wait_timing_seconds_bucket{instance="slow", wait_event="walsync", le="0.268435456"}
        values: 0+1000x30
      - series: wait_timing_seconds_bucket{instance="slow", wait_event="walsync", le="+Inf"}
        values: 0+1000x30
      - {series: 'wait_timing_elapsed_seconds_total{instance="frozen"}', values: 60x30}
      - {series: 'wait_timing_elapsed_seconds_total{instance="gone"}', values: 0+60x5}
      - {series: 'wait_timing_info_overflow_calls_total{instance="full"}', values: 0+1x30}
      - {series: 'wait_timing_info_trace_dropped_total{instance="dropping"}', values: 0+1x30}
      - {series: 'wait_timing_info_trace_untraced{instance="ringless"}', values: 1x30}
      - {series: 'wait_timing_info_trace_failing{instance="failing"}', values: 1x30}

    promql_expr_test:
      - expr: sum by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="WaitTimingLockQueue", instance="queue"}', value: 1}
          - {labels: '{alertname="WaitTimingSlowWalSync", instance="slow"}', value: 1}
          - {labels: '{alertname="WaitTimingStopped", instance="frozen"}', value: 1}
          - {labels: '{alertname="WaitTimingStopped", instance="gone"}', value: 1}
          - {labels: '{alertname="WaitTimingOverflow", instance="full"}', value: 1}
          - {labels: '{alertname="WaitTimingTraceLoss", instance="dropping"}', value: 1}
          - {labels: '{alertname="WaitTimingTraceLoss", instance="ringless"}', value: 1}
          - {labels: '{alertname="WaitTimingTraceLoss", instance="failing"}', value: 1}
