# For `promtool test rules`. Each alert has a series that fires it, and one that must not.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: tracer_crashes_events_total{instance="a:9477", signal="SIGSEGV", comm="web"}
        values: _ _ 0 1x30
      - series: tracer_crashes_events_total{instance="a:9477", signal="SIGPIPE", comm="head"}
        values: 0+1x30
      - {series: 'tracer_threads_deadlocks{instance="a:9477"}', values: 0 1x30}
      - {series: 'tracer_threads_deadlocks{instance="b:9477"}', values: 0x30}
      - {series: 'tracer_agent_events_total{name="busy"}', values: 0+1000x30}
      - {series: 'tracer_agent_lost_events_total{name="busy"}', values: 0+20x30}
      - {series: 'tracer_agent_events_total{name="calm"}', values: 0+1000x30}
      - {series: 'tracer_agent_lost_events_total{name="calm"}', values: 0+1x30}
      - {series: 'tracer_agent_unprobed_files_total{name="busy"}', values: 0 0 1x30}
      - {series: 'tracer_agent_missed_processes_total{name="calm"}', values: 3x30}
      - {series: 'tracer_agent_pushes_total{to="pyroscope", result="rejected"}', values: 0+6x30}
      - {series: 'tracer_agent_pushes_total{to="pyroscope", result="sent"}', values: 0+6x30}
      - {series: 'tracer_agent_last_reload_failed{instance="a:9477"}', values: 1x30}
      - {series: 'tracer_agent_last_reload_failed{instance="b:9477"}', values: 1 0x30}
    alert_rule_test:
      - alertname: ProcessCrashed
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:9477", signal: SIGSEGV, comm: web}
            exp_annotations:
              summary: web died of SIGSEGV
              description: Its stack is at http://a:9477/?job=crashes
      - {alertname: ProcessCrashed, eval_time: 20m}
    promql_expr_test:
      - expr: count by (alertname, instance, name, result) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="ProcessCrashed", instance="a:9477"}', value: 1}
          - {labels: '{alertname="ThreadsDeadlocked", instance="a:9477"}', value: 1}
          - {labels: '{alertname="TracerMissesProcesses", name="busy"}', value: 1}
          - {labels: '{alertname="TracerConfigRefused", instance="a:9477"}', value: 1}
      - expr: count by (alertname, instance, name, result) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ThreadsDeadlocked", instance="a:9477"}', value: 1}
          - {labels: '{alertname="TracerLosesEvents", name="busy"}', value: 1}
          - {labels: '{alertname="TracerPushesFail", result="rejected"}', value: 1}
          - {labels: '{alertname="TracerConfigRefused", instance="a:9477"}', value: 1}
