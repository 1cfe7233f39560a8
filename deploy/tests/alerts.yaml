rule_files: [../alerts.yaml]
evaluation_interval: 1m

tests:
  - name: one lost entry is enough
    interval: 1m
    input_series:
      - series: outlay_rewinds_total
        values: 0x10 1x10
    alert_rule_test:
      - { alertname: OutlayLedgerLostEntries, eval_time: 9m, exp_alerts: [] }
      - alertname: OutlayLedgerLostEntries
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "The database lost committed entries, and a workspace is frozen." }

  - name: callers' own mistakes are not failures
    interval: 1m
    input_series:
      - series: outlay_call_seconds_count
        values: 0+100x40
      - series: outlay_refusals_total{reason="NOT_FOUND"}
        values: 0+50x40
      - series: outlay_refusals_total{reason="UNAVAILABLE"}
        values: 0x20 5+5x19
    alert_rule_test:
      - { alertname: OutlayCallsFailing, eval_time: 19m, exp_alerts: [] }
      - alertname: OutlayCallsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "Over 1% of calls get no decision." }

  - name: a flood is not an outage
    interval: 1m
    input_series:
      - series: outlay_call_seconds_count
        values: 0+100x40
      - series: outlay_refusals_total{reason="BUSY"}
        values: 0+2x20 90+50x19
    alert_rule_test:
      - { alertname: OutlayCallsShed, eval_time: 19m, exp_alerts: [] }
      - { alertname: OutlayCallsFailing, eval_time: 35m, exp_alerts: [] }
      - alertname: OutlayCallsShed
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Over 5% of calls are refused as busy." }

  - name: a drain is not an outage
    interval: 1m
    input_series:
      - series: outlay_ready{instance="a"}
        values: 1 0 1x8 0x9
    alert_rule_test:
      - { alertname: OutlayStoreUnreachable, eval_time: 1m, exp_alerts: [] }
      - alertname: OutlayStoreUnreachable
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a cannot reach its store." }

  - name: only Outlay's processes are missed
    interval: 1m
    input_series:
      - series: outlay_ready{job="pods", instance="a"}
        values: 1x9 stale
      - series: up{job="pods", instance="a"}
        values: 1x9 0x20
      - series: up{job="pods", instance="other"}
        values: 0x30
    alert_rule_test:
      - { alertname: OutlayProcessDown, eval_time: 9m, exp_alerts: [] }
      - { alertname: OutlayMetricsAbsent, eval_time: 9m, exp_alerts: [] }
      - alertname: OutlayProcessDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, job: pods, instance: a }
            exp_annotations: { summary: "a does not answer." }
      - alertname: OutlayMetricsAbsent
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No Outlay process is being scraped." }

  - name: a tenth of decisions turn slow
    interval: 1m
    input_series:
      - series: outlay_call_seconds_bucket{method="RequestSpend", le="0.5"}
        values: 0+100x20 2090+90x20
      - series: outlay_call_seconds_bucket{method="RequestSpend", le="10"}
        values: 0+100x41
      - series: outlay_call_seconds_bucket{method="RequestSpend", le="+Inf"}
        values: 0+100x41
    alert_rule_test:
      - { alertname: OutlayDecisionsSlow, eval_time: 20m, exp_alerts: [] }
      - alertname: OutlayDecisionsSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Over 1% of decisions take more than 500 ms." }

  - name: a tenth of commits turn slow
    interval: 1m
    input_series:
      - series: outlay_commit_seconds_bucket{le="0.1"}
        values: 0+100x20 2090+90x20
      - series: outlay_commit_seconds_bucket{le="10"}
        values: 0+100x41
      - series: outlay_commit_seconds_bucket{le="+Inf"}
        values: 0+100x41
    alert_rule_test:
      - { alertname: OutlayCommitsSlow, eval_time: 20m, exp_alerts: [] }
      - alertname: OutlayCommitsSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Over 1% of commits take more than 100 ms." }

  - name: one burst of corrections is a recovery
    interval: 1m
    input_series:
      - series: outlay_counter_corrections_total
        values: 0 5000x19 5100+100x30
    alert_rule_test:
      - { alertname: OutlayCountersDrifting, eval_time: 4m, exp_alerts: [] }
      - { alertname: OutlayCountersDrifting, eval_time: 18m, exp_alerts: [] }
      - alertname: OutlayCountersDrifting
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Redis keeps disagreeing with the ledger." }

  - name: the first failed delivery counts, and so does the next
    interval: 1m
    input_series:
      - series: outlay_delivery_attempts_total{status="WAITING"}
        values: 0+1x80
      - series: outlay_delivery_attempts_total{status="FAILED"}
        values: _x10 1x49 2x20
    alert_rule_test:
      - { alertname: OutlayWebhooksFailing, eval_time: 9m, exp_alerts: [] }
      - alertname: OutlayWebhooksFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: info }
            exp_annotations: { summary: "A webhook's delivery was given up." }
      - { alertname: OutlayWebhooksFailing, eval_time: 55m, exp_alerts: [] }
      - alertname: OutlayWebhooksFailing
        eval_time: 62m
        exp_alerts:
          - exp_labels: { severity: info }
            exp_annotations: { summary: "A webhook's delivery was given up." }
