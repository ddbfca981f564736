# For `promtool test rules`. Each rule must fire on its fault, and stay quiet on a healthy daemon.
rule_files: [../../packaging/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy daemon, with a restart, a short wait and one bad sector
    interval: 1m
    input_series:
      - {series: 'up{job="filprove",instance="a"}', values: 1x10 0 1x50}
      - {series: 'filprove_ready{instance="a"}', values: 1x8 0 0 1x50}
      - {series: 'cuzk_proofs_failed{instance="a",proof_kind="window_post"}', values: 2x10 0x50}
      - {series: 'filprove_jobs_refused_total{instance="a",proof_kind="window_post"}', values: 0x60}
      - {series: 'cuzk_proofs_failed{instance="a",proof_kind="porep_c2"}', values: 0x20 1x40}
      - {series: 'filprove_jobs_refused_total{instance="a",proof_kind="porep_c2"}', values: 0x60}
      - {series: 'filprove_jobs_timed_out_total{instance="a",proof_kind="porep_c2"}', values: 0x60}
      - {series: 'filprove_jobs_blocked{instance="a",proof_kind="window_post"}', values: 0x5 1 0x54}
      - {series: 'filprove_calls_waiting{instance="a",proof_kind="window_post"}', values: 0x60}
      - {series: 'filprove_jobs_blocked{instance="a",proof_kind="porep_c2"}', values: 0x60}
      - {series: 'filprove_calls_waiting{instance="a",proof_kind="porep_c2"}', values: 9x60}
      - {series: 'filprove_device_up{instance="a",device="gpu0"}', values: 1x60}
      - {series: 'filprove_key_usable{instance="a",circuit="snap-32g"}', values: 0x20 1x40}
      - {series: 'filprove_regression_seconds{instance="a",circuit="porep-32g",phase="ntt"}', values: 0x20 2x5 0x34}
      - {series: 'filprove_history_up{instance="a"}', values: 1x20 0 1x39}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: a daemon in trouble
    interval: 1m
    input_series:
      - {series: 'up{job="filprove",instance="b"}', values: 1x30 0x10}
      - {series: 'filprove_ready{instance="a"}', values: 1x30 0x10}
      - {series: 'cuzk_proofs_failed{instance="a",proof_kind="window_post"}', values: 0x30 1x10}
      - {series: 'filprove_jobs_refused_total{instance="a",proof_kind="window_post"}', values: 0x40}
      - {series: 'cuzk_proofs_failed{instance="a",proof_kind="winning_post"}', values: 0x40}
      - {series: 'filprove_jobs_refused_total{instance="a",proof_kind="winning_post"}', values: 0x30 1x10}
      - {series: 'cuzk_proofs_failed{instance="a",proof_kind="porep_c2"}', values: 0x30 3x10}
      - {series: 'filprove_jobs_refused_total{instance="a",proof_kind="porep_c2"}', values: 0x40}
      - {series: 'filprove_jobs_timed_out_total{instance="a",proof_kind="window_post"}', values: 0x30 1x10}
      - {series: 'filprove_jobs_blocked{instance="a",proof_kind="window_post"}', values: 0x30 1x10}
      - {series: 'filprove_calls_waiting{instance="a",proof_kind="window_post"}', values: 0x40}
      - {series: 'filprove_device_up{instance="a",device="gpu0"}', values: 1x40}
      - {series: 'filprove_device_up{instance="a",device="gpu1"}', values: 1x30 0x10}
      - {series: 'filprove_key_usable{instance="a",circuit="snap-32g"}', values: 0x40}
      - {series: 'filprove_regression_seconds{instance="a",circuit="porep-32g",phase="ntt"}', values: 2x40}
      - {series: 'filprove_history_up{instance="a"}', values: 0x40}
    alert_rule_test:
      - alertname: FilproveDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, job: filprove, instance: b}
            exp_annotations: {summary: b does not answer}
      - alertname: FilproveNotReady
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a could not prove a job now; its /ready says why}
      - alertname: FilprovePostLost
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, proof_kind: window_post}
            exp_annotations: {summary: "a window_post on a failed, timed out or was refused"}
          - exp_labels: {severity: critical, instance: a, proof_kind: winning_post}
            exp_annotations: {summary: "a winning_post on a failed, timed out or was refused"}
      - alertname: FilprovePostHeldUp
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, proof_kind: window_post}
            exp_annotations: {summary: "a window_post on a waits for memory, a disk or the queue"}
      - alertname: FilproveJobsTimeOut
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, proof_kind: window_post}
            exp_annotations: {summary: the deadline of a window_post passed on a}
      - alertname: FilproveSealingFails
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, proof_kind: porep_c2}
            exp_annotations: {summary: porep_c2 keeps failing on a}
      - alertname: FilproveCardOut
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: gpu1}
            exp_annotations: {summary: gpu1 on a is out of service}
      - alertname: FilproveKeyUnusable
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, circuit: snap-32g}
            exp_annotations: {summary: the key of snap-32g on a cannot be used}
      - alertname: FilproveSlower
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, circuit: porep-32g, phase: ntt}
            exp_annotations: {summary: porep-32g on a has become slower in ntt}
      - alertname: FilproveHistoryStopped
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a cannot write its history}
