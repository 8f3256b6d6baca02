# Prometheus rules for the values of idgen.lua.
groups:
  - name: idgen
    rules:
      - alert: IdgenProblem
        expr: redis_script_values{key="idgen_health_problem"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Calls are refused, or will be once the reserves are used. IDGEN.DOCTOR says why, and what to do.
      - alert: IdgenMissing
        expr: redis_script_values{key="idgen_loaded"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The server runs without the module, so INCR on served keys can repeat. Put its loadmodule line back.
      - alert: IdgenUnmonitored
        expr: >-
          redis_up == 1
          and on (instance) last_over_time(redis_script_values{key="idgen_loaded"}[7d])
          unless on (instance) redis_script_values{key="idgen_loaded"}
          or absent(redis_script_values{key="idgen_loaded"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No values come from idgen.lua, so no other alert of idgen can fire. Check the exporter's log, and its user's right to EVAL and INFO.
      # There is one alert for each warning. To silence one, match its label `key`.
      - alert: IdgenWarning
        expr: redis_script_values{key=~"idgen_warning_.*"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A crash, a failover or time can cause trouble. IDGEN.DOCTOR says what to fix.
      - alert: IdgenAsksToRetry
        expr: increase(redis_script_values{key=~"idgen_refused_ledger|idgen_refused_replicas|idgen_refused_doubt|idgen_refused_slot_moved|idgen_refused_counter_moved"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Clients keep getting TRYAGAIN.
      - alert: IdgenRefuses
        expr: increase(redis_script_values{key=~"idgen_refused_exhausted|idgen_refused_clock|idgen_refused_internal"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Calls are refused for a cause that needs an operator. The log names an exhausted generator.
