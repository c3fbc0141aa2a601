# A finding is an event, so its alert fires for 15 minutes after the latest one. A stall's fires while it lasts.
groups:
  - name: statd-findings
    rules:
      - alert: StatdLeak
        expr: time() - statd_finding_timestamp_seconds{kind="leak"} < 900
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.app }} on {{ $labels.instance }} exited with {{ $labels.name }} still live'

      - alert: StatdGrowth
        expr: time() - statd_finding_timestamp_seconds{kind="growth"} < 900
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.name }} of {{ $labels.app }} on {{ $labels.instance }} keeps growing'

      - alert: StatdStall
        expr: statd_heartbeat_stalled == 1
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.app }} on {{ $labels.instance }} misses its heartbeat {{ $labels.heartbeat }}'
          description: 'Run "statctl report {{ $labels.pid }}" there to see where its threads are.'

      - alert: StatdNaN
        expr: time() - statd_finding_timestamp_seconds{kind="nonfinite"} < 900
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.name }} of {{ $labels.app }} on {{ $labels.instance }} is not finite'

      - alert: StatdStomp
        expr: time() - statd_finding_timestamp_seconds{kind="stomp"} < 900
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.name }} of {{ $labels.app }} on {{ $labels.instance }} was overwritten'

      # These four signals are how people, schedulers and pipes stop a job on purpose.
      - alert: StatdKilled
        expr: time() - statd_finding_timestamp_seconds{kind="signaled", signal!~"SIG(TERM|INT|HUP|PIPE)"} < 900
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.app }} on {{ $labels.instance }} was killed by
            {{ if $labels.oom }}the OOM killer{{ else }}{{ $labels.signal }}{{ end }}

  - name: statd-health
    rules:
      - alert: StatdDown
        expr: up{job="statd"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'statd on {{ $labels.instance }} cannot be scraped'

      - alert: StatdStoreFailing
        expr: statd_store_failing == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'statd on {{ $labels.instance }} cannot write its store'

      - alert: StatdDropping
        expr: time() - statd_finding_timestamp_seconds{kind="dropped"} < 900
        labels: {severity: warning}
        annotations:
          summary: 'statd on {{ $labels.instance }} dropped data of {{ $labels.user }}: {{ $labels.name }}'
