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
      - {series: 'filprove_circuit_ready{instance="a",circuit="wpost-32g"}', values: 1x10 0 1x49}
      - {series: 'filprove_link_up{instance="a",link="lotus sealing"}', values: 1x10 0 0 1x48}
      - {series: 'filprove_link_silent_storage{instance="a",link="lotus sealing"}', values: 0x10 1x3 0x46}
      - {series: 'filprove_post_age_seconds{instance="a",proof_kind="window_post",result="on_time"}', values: 5x60}
      - {series: 'filprove_post_age_seconds{instance="a",proof_kind="window_post",result="lost"}', values: 9000+60x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: a daemon in trouble
    interval: 1m
    input_series:
      - {series: 'up{job="filprove",instance="b"}', values: 1x30 0x10}
      - {series: 'filprove_ready{instance="a"}', values: 1x30 0x10}
      - {series: 'cuzk_proofs_failed{instance="a",proof_kind="window_post"}', values: 0x30 1x10}
      - {series: 'filprove_jobs_refused_total{instance="a",proof_kind="window_post"}', values: 0x40}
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
      - {series: 'filprove_circuit_ready{instance="a",circuit="wpost-32g"}', values: 1x30 0x10}
      - {series: 'filprove_link_up{instance="a",link="lotus sealing"}', values: 1x30 0x10}
      - {series: 'filprove_link_silent_storage{instance="a",link="lotus sealing"}', values: 2x40}
      # The daemon restarts a minute after the cancelled one.
      - {series: 'filprove_post_age_seconds{instance="a",proof_kind="window_post",result="lost"}', values: _x30 20+60x20}
      - {series: 'filprove_post_age_seconds{instance="a",proof_kind="winning_post",result="cancelled"}', values: _x30 20 stale}
      - {series: 'filprove_post_age_seconds{instance="a",proof_kind="winning_post",result="late"}', values: _x30 20+60x20}
      - {series: 'filprove_post_age_seconds{instance="a",proof_kind="window_post",result="nearly_late"}', values: _x30 20+60x20}
    alert_rule_test:
      - alertname: FilproveDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, job: filprove, instance: b}
            exp_annotations:
              summary: b does not answer
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovedown
      - alertname: FilproveNotReady
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a could not prove a job now; its /ready says why
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovenotready
      - alertname: FilproveCannotProve
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, circuit: wpost-32g}
            exp_annotations:
              summary: "a must serve wpost-32g, and cannot"
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovecannotprove
      - alertname: FilproveMinerLinkDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, link: lotus sealing}
            exp_annotations:
              summary: "lotus sealing on a is not registered with its miner"
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filproveminerlinkdown
      - alertname: FilproveStorageSilent
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, link: lotus sealing}
            exp_annotations:
              summary: "lotus sealing on a cannot reach some of the miner's storage"
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovestoragesilent
      - alertname: FilprovePostLost
        eval_time: 33m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, proof_kind: window_post, result: lost}
            exp_annotations:
              summary: "a window_post on a failed, timed out, was refused or was cut off"
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovepostlost
      - alertname: FilprovePostCancelled
        eval_time: 33m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, proof_kind: winning_post, result: cancelled}
            exp_annotations:
              summary: "a winning_post on a was cancelled"
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovepostcancelled
      - alertname: FilprovePostLate
        eval_time: 33m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, proof_kind: winning_post, result: late}
            exp_annotations:
              summary: "a winning_post on a came after its deadline"
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovepostlate
      - alertname: FilprovePostNearlyLate
        eval_time: 33m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, proof_kind: window_post, result: nearly_late}
            exp_annotations:
              summary: "a window_post on a took more than half of its time"
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovepostnearlylate
      - alertname: FilprovePostHeldUp
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, proof_kind: window_post}
            exp_annotations:
              summary: "a window_post on a waits for memory, a disk or the queue"
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovepostheldup
      - alertname: FilproveJobsTimeOut
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, proof_kind: window_post}
            exp_annotations:
              summary: the deadline of a window_post passed on a
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovejobstimeout
      - alertname: FilproveSealingFails
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, proof_kind: porep_c2}
            exp_annotations:
              summary: porep_c2 keeps failing on a
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovesealingfails
      - alertname: FilproveCardOut
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: gpu1}
            exp_annotations:
              summary: gpu1 on a is out of service
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovecardout
      - alertname: FilproveKeyUnusable
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, circuit: snap-32g}
            exp_annotations:
              summary: the key of snap-32g on a cannot be used
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovekeyunusable
      - alertname: FilproveSlower
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, circuit: porep-32g, phase: ntt}
            exp_annotations:
              summary: porep-32g on a has become slower in ntt
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filproveslower
      - alertname: FilproveHistoryStopped
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a cannot write its history
              runbook_url: file:///usr/share/doc/filprove/docs/troubleshooting.md#filprovehistorystopped
      - {alertname: FilprovePostLost, eval_time: 46m, exp_alerts: []}
