# For promtool. Each series is healthy for ten minutes, and then not.
rule_files: [../../packaging/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_ledger_status_ok"}', values: 1x9 0x30}]
    alert_rule_test:
      - {alertname: IdgenLedgerDown, eval_time: 9m}
      - alertname: IdgenLedgerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, key: idgen_ledger_status_ok}
            exp_annotations:
              summary: The ledger is not ok, so calls fail once the reserves are used. INFO idgen has the cause.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_in_doubt"}', values: 0x9 1x30}]
    alert_rule_test:
      - {alertname: IdgenInDoubt, eval_time: 9m}
      - alertname: IdgenInDoubt
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, key: idgen_in_doubt}
            exp_annotations:
              summary: The server cannot show its ledger, and issues no IDs. Its log says why, and what to do.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_failover_uncovered"}', values: 0x9 1x30}]
    alert_rule_test:
      - {alertname: IdgenFailoverNotCovered, eval_time: 9m}
      - alertname: IdgenFailoverNotCovered
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, key: idgen_failover_uncovered}
            exp_annotations:
              summary: Only FAILOVER hands over, and a replica that is promoted in any other way will issue no IDs. Set ledger-url.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_failover_mismatch"}', values: 0x9 1x30}]
    alert_rule_test:
      - {alertname: IdgenLedgerMismatch, eval_time: 9m}
      - alertname: IdgenLedgerMismatch
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, key: idgen_failover_mismatch}
            exp_annotations:
              summary: This replica has another ledger than its primary, so it would issue no IDs after a failover. Check ledger-url.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_refused_ledger"}', values: 0x9 0+5x30}]
    alert_rule_test:
      - {alertname: IdgenAsksToRetry, eval_time: 9m}
      - alertname: IdgenAsksToRetry
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, key: idgen_refused_ledger}
            exp_annotations:
              summary: Clients keep getting TRYAGAIN.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_refused_conflict"}', values: 0x9 1x30}]
    alert_rule_test:
      - {alertname: IdgenRefuses, eval_time: 9m}
      - alertname: IdgenRefuses
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, key: idgen_refused_conflict}
            exp_annotations:
              summary: Calls are refused for a cause that needs an operator. The log names an exhausted generator, and IDGEN.SCAN 0 STATE conflict lists those with two definitions.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_max_clock_lead_ms"}', values: 6000x9 90000x30}]
    alert_rule_test:
      - {alertname: IdgenAheadOfTheClock, eval_time: 9m}
      - alertname: IdgenAheadOfTheClock
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, key: idgen_max_clock_lead_ms}
            exp_annotations:
              summary: A generator is over a minute ahead of the clock. IDGEN.SCAN 0 STATE ahead lists which.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_generators_near_end"}', values: 0x9 2x30}]
    alert_rule_test:
      - {alertname: IdgenNearItsEnd, eval_time: 9m}
      - alertname: IdgenNearItsEnd
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, key: idgen_generators_near_end}
            exp_annotations:
              summary: A generator has under a tenth of its IDs or under a year left. IDGEN.SCAN 0 STATE near-end lists which, and IDGEN.ALTER can widen it.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_ledger_file_status_ok"}', values: 1x9 0x30}]
    alert_rule_test:
      - {alertname: IdgenLedgerFileDown, eval_time: 9m}
      - alertname: IdgenLedgerFileDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, key: idgen_ledger_file_status_ok}
            exp_annotations:
              summary: The ledger file is not ok. With a URL calls go on, but the server cannot change its ledger, nor note a new table.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_counters_lowered"}', values: 0x9 1x30}]
    alert_rule_test:
      - {alertname: IdgenCounterLowered, eval_time: 9m}
      - alertname: IdgenCounterLowered
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, key: idgen_counters_lowered}
            exp_annotations:
              summary: A served counter was lowered or removed, and did not go back. If it is a rate limiter, do not serve it. The log names the key.
