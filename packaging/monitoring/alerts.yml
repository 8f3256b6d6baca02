# Prometheus rules for the values of idgen.lua.
groups:
  - name: idgen
    rules:
      - alert: IdgenLedgerDown
        expr: redis_script_values{key="idgen_ledger_status_ok"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The ledger is not ok, so calls fail once the reserves are used. INFO idgen has the cause.
      - alert: IdgenLedgerFileDown
        expr: redis_script_values{key="idgen_ledger_file_status_ok"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The ledger file is not ok. With a URL calls go on, but the server cannot change its ledger, nor note a new table.
      - alert: IdgenInDoubt
        expr: redis_script_values{key="idgen_in_doubt"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The server cannot show its ledger, and issues no IDs. Its log says why, and what to do.
      - alert: IdgenFailoverNotCovered
        expr: redis_script_values{key=~"idgen_failover_uncovered|idgen_failover_catching_up"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Only FAILOVER hands over, and a replica that is promoted in any other way will issue no IDs. Set ledger-url.
      - alert: IdgenLedgerMismatch
        expr: redis_script_values{key="idgen_failover_mismatch"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: This replica has another ledger than its primary, so it would issue no IDs after a failover. Check ledger-url.
      - alert: IdgenAsksToRetry
        expr: increase(redis_script_values{key=~"idgen_refused_ledger|idgen_refused_replicas|idgen_refused_doubt"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Clients keep getting TRYAGAIN.
      - alert: IdgenRefuses
        expr: increase(redis_script_values{key=~"idgen_refused_exhausted|idgen_refused_conflict|idgen_refused_clock|idgen_refused_internal"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Calls are refused for a cause that needs an operator. The log names an exhausted generator, and IDGEN.SCAN 0 STATE conflict lists those with two definitions.
      - alert: IdgenAheadOfTheClock
        expr: redis_script_values{key="idgen_max_clock_lead_ms"} > 60000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A generator is over a minute ahead of the clock. IDGEN.SCAN 0 STATE ahead lists which.
      - alert: IdgenNearItsEnd
        expr: redis_script_values{key="idgen_generators_near_end"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A generator has under a tenth of its IDs or under a year left. IDGEN.SCAN 0 STATE near-end lists which, and IDGEN.ALTER can widen it.
      - alert: IdgenCounterLowered
        expr: increase(redis_script_values{key="idgen_counters_lowered"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A served counter was lowered or removed, and did not go back. If it is a rate limiter, do not serve it. The log names the key.
