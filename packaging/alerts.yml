# Prometheus alert rules for filprove. Name this file under `rule_files`, and scrape each daemon's
# status listener in a job called filprove. Each runbook_url is where the package puts the manual.
groups:
  - name: filprove
    rules:
      - alert: FilproveDown
        expr: up{job="filprove"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovedown

      - alert: FilproveNotReady
        expr: filprove_ready == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} could not prove a job now; its /ready says why"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovenotready

      - alert: FilproveCannotProve
        expr: filprove_circuit_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} must serve {{ $labels.circuit }}, and cannot"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovecannotprove

      - alert: FilproveMinerLinkDown
        expr: filprove_link_up == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.link }} on {{ $labels.instance }} is not registered with its miner"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filproveminerlinkdown

      - alert: FilproveStorageSilent
        expr: filprove_link_silent_storage > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.link }} on {{ $labels.instance }} cannot reach some of the miner's storage"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovestoragesilent

      # These four fire for about 15 minutes after such a PoSt, and outlast a restart by 5.
      - alert: FilprovePostLost
        expr: min_over_time(filprove_post_age_seconds{result="lost"}[5m]) < 600
        labels: {severity: critical}
        annotations:
          summary: "a {{ $labels.proof_kind }} on {{ $labels.instance }} failed, timed out, was refused or was cut off"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovepostlost

      - alert: FilprovePostCancelled
        expr: min_over_time(filprove_post_age_seconds{result="cancelled"}[5m]) < 600
        labels: {severity: critical}
        annotations:
          summary: "a {{ $labels.proof_kind }} on {{ $labels.instance }} was cancelled"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovepostcancelled

      - alert: FilprovePostLate
        expr: min_over_time(filprove_post_age_seconds{result="late"}[5m]) < 600
        labels: {severity: critical}
        annotations:
          summary: "a {{ $labels.proof_kind }} on {{ $labels.instance }} came after its deadline"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovepostlate

      - alert: FilprovePostNearlyLate
        expr: min_over_time(filprove_post_age_seconds{result="nearly_late"}[5m]) < 600
        labels: {severity: warning}
        annotations:
          summary: "a {{ $labels.proof_kind }} on {{ $labels.instance }} took more than half of its time"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovepostnearlylate

      - alert: FilprovePostHeldUp
        expr: |
          filprove_jobs_blocked{proof_kind=~".*_post"} + filprove_calls_waiting > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "a {{ $labels.proof_kind }} on {{ $labels.instance }} waits for memory, a disk or the queue"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovepostheldup

      - alert: FilproveJobsTimeOut
        expr: increase(filprove_jobs_timed_out_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "the deadline of a {{ $labels.proof_kind }} passed on {{ $labels.instance }}"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovejobstimeout

      - alert: FilproveSealingFails
        expr: |
          increase(cuzk_proofs_failed{proof_kind!~".*_post"}[1h])
            + increase(filprove_jobs_refused_total[1h]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.proof_kind }} keeps failing on {{ $labels.instance }}"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovesealingfails

      - alert: FilproveCardOut
        expr: filprove_device_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is out of service"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovecardout

      # A download of a large key takes a while.
      - alert: FilproveKeyUnusable
        expr: filprove_key_usable == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "the key of {{ $labels.circuit }} on {{ $labels.instance }} cannot be used"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovekeyunusable

      - alert: FilproveSlower
        expr: filprove_regression_seconds > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.circuit }} on {{ $labels.instance }} has become slower in {{ $labels.phase }}"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filproveslower

      - alert: FilproveHistoryStopped
        expr: filprove_history_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its history"
          runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovehistorystopped
