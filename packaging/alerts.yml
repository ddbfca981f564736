# Prometheus alert rules for filprove. Name this file under `rule_files`, and scrape each daemon's
# status listener in a job called filprove.
groups:
  - name: filprove
    rules:
      - alert: FilproveDown
        expr: up{job="filprove"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: FilproveNotReady
        expr: filprove_ready == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} could not prove a job now; its /ready says why"

      # Failures include the jobs whose deadline passed.
      - alert: FilprovePostLost
        expr: |
          increase(cuzk_proofs_failed{proof_kind=~".*_post"}[15m])
            + increase(filprove_jobs_refused_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "a {{ $labels.proof_kind }} on {{ $labels.instance }} failed, timed out or was refused"

      - alert: FilprovePostHeldUp
        expr: |
          filprove_jobs_blocked{proof_kind=~".*_post"} + filprove_calls_waiting > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "a {{ $labels.proof_kind }} on {{ $labels.instance }} waits for memory, a disk or the queue"

      - alert: FilproveJobsTimeOut
        expr: increase(filprove_jobs_timed_out_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "the deadline of a {{ $labels.proof_kind }} passed on {{ $labels.instance }}"

      - alert: FilproveSealingFails
        expr: |
          increase(cuzk_proofs_failed{proof_kind!~".*_post"}[1h])
            + increase(filprove_jobs_refused_total[1h]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.proof_kind }} keeps failing on {{ $labels.instance }}"

      - alert: FilproveCardOut
        expr: filprove_device_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is out of service"

      # A download of a large key takes a while.
      - alert: FilproveKeyUnusable
        expr: filprove_key_usable == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "the key of {{ $labels.circuit }} on {{ $labels.instance }} cannot be used"

      - alert: FilproveSlower
        expr: filprove_regression_seconds > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.circuit }} on {{ $labels.instance }} has become slower in {{ $labels.phase }}"

      - alert: FilproveHistoryStopped
        expr: filprove_history_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its history"
