# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: the first leak fires, it lapses, and the next fires again
    interval: 1m
    input_series:
      - series: 'statd_finding_timestamp_seconds{instance="gpu1", app="trainer", kind="leak", name="stream"}'
        values: '_x5 290x24 1790x9'
    alert_rule_test:
      - {eval_time: 4m, alertname: StatdLeak, exp_alerts: []}
      - eval_time: 6m
        alertname: StatdLeak
        exp_alerts:
          - exp_labels: {instance: gpu1, app: trainer, kind: leak, name: stream, severity: warning}
            exp_annotations:
              summary: 'trainer on gpu1 exited with stream still live'
      - {eval_time: 21m, alertname: StatdLeak, exp_alerts: []}
      - eval_time: 32m
        alertname: StatdLeak
        exp_alerts:
          - exp_labels: {instance: gpu1, app: trainer, kind: leak, name: stream, severity: warning}
            exp_annotations:
              summary: 'trainer on gpu1 exited with stream still live'

  - name: each kind of finding fires its own alert
    interval: 1m
    input_series:
      - series: 'statd_finding_timestamp_seconds{instance="gpu1", app="trainer", kind="growth", name="rss"}'
        values: '0x20'
      - series: 'statd_finding_timestamp_seconds{instance="gpu1", app="trainer", kind="nonfinite", name="loss"}'
        values: '0x20'
      - series: 'statd_finding_timestamp_seconds{instance="gpu1", app="trainer", kind="stomp", name="weights"}'
        values: '0x20'
      - series: 'statd_finding_timestamp_seconds{instance="gpu1", user="ml", kind="dropped", name="series"}'
        values: '0x20'
    alert_rule_test:
      - eval_time: 1m
        alertname: StatdGrowth
        exp_alerts:
          - exp_labels: {instance: gpu1, app: trainer, kind: growth, name: rss, severity: warning}
            exp_annotations:
              summary: 'rss of trainer on gpu1 keeps growing'
      - eval_time: 1m
        alertname: StatdNaN
        exp_alerts:
          - exp_labels: {instance: gpu1, app: trainer, kind: nonfinite, name: loss, severity: critical}
            exp_annotations:
              summary: 'loss of trainer on gpu1 is not finite'
      - eval_time: 1m
        alertname: StatdStomp
        exp_alerts:
          - exp_labels: {instance: gpu1, app: trainer, kind: stomp, name: weights, severity: critical}
            exp_annotations:
              summary: 'weights of trainer on gpu1 was overwritten'
      - eval_time: 1m
        alertname: StatdDropping
        exp_alerts:
          - exp_labels: {instance: gpu1, user: ml, kind: dropped, name: series, severity: warning}
            exp_annotations:
              summary: 'statd on gpu1 dropped data of ml: series'
      - {eval_time: 1m, alertname: StatdLeak, exp_alerts: []}
      - {eval_time: 1m, alertname: StatdKilled, exp_alerts: []}
      - {eval_time: 16m, alertname: StatdGrowth, exp_alerts: []}
      - {eval_time: 16m, alertname: StatdNaN, exp_alerts: []}
      - {eval_time: 16m, alertname: StatdStomp, exp_alerts: []}

  - name: a stall fires while it lasts
    interval: 1m
    input_series:
      - series: 'statd_heartbeat_stalled{instance="gpu1", app="trainer", pid="7", heartbeat="step"}'
        values: '0 0 1x30 0 0'
    alert_rule_test:
      - {eval_time: 1m, alertname: StatdStall, exp_alerts: []}
      - eval_time: 30m
        alertname: StatdStall
        exp_alerts:
          - exp_labels: {instance: gpu1, app: trainer, pid: '7', heartbeat: step, severity: critical}
            exp_annotations:
              summary: 'trainer on gpu1 misses its heartbeat step'
              description: 'Run "statctl report 7" there to see where its threads are.'
      - {eval_time: 34m, alertname: StatdStall, exp_alerts: []}

  - name: a kill and a crash fire, and an orderly stop does not
    interval: 1m
    input_series:
      - series: 'statd_finding_timestamp_seconds{instance="gpu1", app="trainer", kind="signaled", signal="SIGKILL", oom="true"}'
        values: '0x20'
      - series: 'statd_finding_timestamp_seconds{instance="gpu1", app="trainer", kind="signaled", signal="SIGSEGV"}'
        values: '0x20'
      - series: 'statd_finding_timestamp_seconds{instance="gpu1", app="trainer", kind="signaled", signal="SIGTERM"}'
        values: '0x20'
    alert_rule_test:
      - eval_time: 1m
        alertname: StatdKilled
        exp_alerts:
          - exp_labels: {instance: gpu1, app: trainer, kind: signaled, signal: SIGKILL, oom: 'true', severity: critical}
            exp_annotations:
              summary: 'trainer on gpu1 was killed by the OOM killer'
          - exp_labels: {instance: gpu1, app: trainer, kind: signaled, signal: SIGSEGV, severity: critical}
            exp_annotations:
              summary: 'trainer on gpu1 was killed by SIGSEGV'
      - {eval_time: 16m, alertname: StatdKilled, exp_alerts: []}

  - name: a restart does not fire, and lasting trouble does
    interval: 1m
    input_series:
      - series: 'up{instance="gpu1", job="statd"}'
        values: '1 0 1 0x5'
      - series: 'statd_store_failing{instance="gpu2"}'
        values: '0 1 0 1x5'
    alert_rule_test:
      - {eval_time: 1m, alertname: StatdDown, exp_alerts: []}
      - {eval_time: 1m, alertname: StatdStoreFailing, exp_alerts: []}
      - eval_time: 6m
        alertname: StatdDown
        exp_alerts:
          - exp_labels: {instance: gpu1, job: statd, severity: warning}
            exp_annotations:
              summary: 'statd on gpu1 cannot be scraped'
      - eval_time: 6m
        alertname: StatdStoreFailing
        exp_alerts:
          - exp_labels: {instance: gpu2, severity: warning}
            exp_annotations:
              summary: 'statd on gpu2 cannot write its store'
