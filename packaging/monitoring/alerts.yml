# Prometheus rules for the values of idgen.lua.
groups:
  - name: idgen
    rules:
      - alert: IdgenProblem
        expr: redis_script_values{key="idgen_health_problem"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: idgen is refusing calls, or will when the reserved IDs are used up. Run IDGEN.DOCTOR on this server to see why, and what to do.
      - alert: IdgenMissing
        expr: redis_script_values{key="idgen_loaded"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: This server is running without idgen, so INCR on listed keys can repeat numbers. Put the loadmodule line back into redis.conf, and follow docs/moving-in.md.
      - alert: IdgenUnmonitored
        expr: >-
          redis_up == 1
          and on (instance) last_over_time(redis_script_values{key="idgen_loaded"}[7d])
          unless on (instance) redis_script_values{key="idgen_loaded"}
          or absent(redis_script_values{key="idgen_loaded"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: redis_exporter gets no values from idgen.lua, so no other idgen alert can fire. Read the exporter's log, and check that its Redis user may run EVAL and INFO.
      # There is one alert for each warning. To silence one, match its label `key`.
      - alert: IdgenWarning
        expr: redis_script_values{key=~"idgen_warning_.*"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: idgen has a warning, which the label key names. Run IDGEN.DOCTOR on this server to see what to fix.
      - alert: IdgenAsksToRetry
        expr: increase(redis_script_values{key=~"idgen_refused_ledger|idgen_refused_replicas|idgen_refused_doubt|idgen_refused_slot_moved|idgen_refused_counter_moved"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Clients keep getting TRYAGAIN, or MISCONF on listed keys. Run IDGEN.DOCTOR on this server, and see docs/errors.md.
      - alert: IdgenRefuses
        expr: increase(redis_script_values{key=~"idgen_refused_exhausted|idgen_refused_clock|idgen_refused_internal"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: idgen is refusing calls because a generator has no IDs left, the clock is before a generator's epoch, or idgen has a fault. The label key says which. Read the server's log, and see docs/errors.md.
