# Example alerts for Prometheus. List this file under rule_files, or put its groups in the spec of a
# PrometheusRule. They expect a crash job named "crashes", as in the configs here, and a dump job
# named "threads" if deadlocks matter to you.
groups:
  - name: tracer
    rules:
      - alert: ProcessCrashed
        expr: increase(tracer_crashes_events_total{signal!~"SIGPIPE|SIGTERM|SIGINT|SIGHUP"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.comm }} died of {{ $labels.signal }}"
          description: "Its stack is at http://{{ $labels.instance }}/?job=crashes"
      - alert: ThreadsDeadlocked
        expr: tracer_threads_deadlocks > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Threads are deadlocked
          description: "Their stacks are at http://{{ $labels.instance }}/?job=threads"
      - alert: TracerLosesEvents
        expr: |
          rate(tracer_agent_lost_events_total[10m])
            > 0.01 * rate(tracer_agent_events_total[10m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The job {{ $labels.name }} loses more than 1% of its events"
          description: tracer_agent_lost_events_by_cause_total gives the cause.
      - alert: TracerMissesProcesses
        expr: |
          increase(tracer_agent_unprobed_files_total[10m]) > 0
            or increase(tracer_agent_missed_processes_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The job {{ $labels.name }} does not see all of its processes"
          description: The agent's log gives the cause.
      - alert: TracerPushesFail
        expr: increase(tracer_agent_pushes_total{result!="sent"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Pushes of {{ $labels.to }} are {{ $labels.result }}"
          description: The agent's log has the receiver's answer.
      - alert: TracerConfigRefused
        expr: tracer_agent_last_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent still runs an older config
          description: Its log gives the line that it refused.
