# Prometheus rules. They do not depend on the name of the job.
groups:
  - name: outlay
    rules:
      - alert: OutlayLedgerLostEntries
        expr: sum(increase(outlay_rewinds_total[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: The database lost committed entries, and a workspace is frozen.

      - alert: OutlayCallsFailing
        expr: >-
          sum(rate(outlay_refusals_total{reason=~"UNAVAILABLE|INTERNAL"}[5m]))
          / sum(rate(outlay_call_seconds_count[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of calls get no decision.

      - alert: OutlayMetricsAbsent
        expr: absent(outlay_ready)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Outlay process is being scraped.

      - alert: OutlayStoreUnreachable
        expr: outlay_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store."

      - alert: OutlayProcessDown
        expr: up == 0 and on (job, instance) last_over_time(outlay_ready[1d])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      # One agent over its rate can cause this, so it wakes no one.
      - alert: OutlayCallsShed
        expr: >-
          sum(rate(outlay_refusals_total{reason="BUSY"}[5m]))
          / sum(rate(outlay_call_seconds_count[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of calls are refused as busy.

      - alert: OutlayDecisionsSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (le) (rate(outlay_call_seconds_bucket{method="RequestSpend"}[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of decisions take more than 500 ms.

      - alert: OutlayCommitsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(outlay_commit_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of commits take more than 100 ms.

      - alert: OutlayCountersDrifting
        expr: sum(rate(outlay_counter_corrections_total[5m])) > 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Redis keeps disagreeing with the ledger.

      # A series begins at its first count, which `increase` alone would miss.
      - alert: OutlayWebhooksFailing
        expr: >-
          count(increase(outlay_delivery_attempts_total{status="FAILED"}[30m]) > 0
          or (outlay_delivery_attempts_total{status="FAILED"} > 0
          unless outlay_delivery_attempts_total{status="FAILED"} offset 30m))
        labels: { severity: info }
        annotations:
          summary: A webhook's delivery was given up.
