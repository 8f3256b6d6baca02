# For promtool. Each series is healthy for ten minutes, and then shows its fault.
rule_files: [../../packaging/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_health_problem"}', values: 0x9 1x30}]
    alert_rule_test:
      - {alertname: IdgenProblem, eval_time: 9m}
      - alertname: IdgenProblem
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, key: idgen_health_problem}
            exp_annotations:
              summary: idgen is refusing calls, or will when the reserved IDs are used up. Run IDGEN.DOCTOR on this server to see why, and what to do.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_loaded"}', values: 1x9 0x30}]
    alert_rule_test:
      - {alertname: IdgenMissing, eval_time: 9m}
      - alertname: IdgenMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, key: idgen_loaded}
            exp_annotations:
              summary: This server is running without idgen, so INCR on listed keys can repeat numbers. Put the loadmodule line back into redis.conf, and follow docs/moving-in.md.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_warning_no_database"}', values: 0x9 1x30}]
    alert_rule_test:
      - {alertname: IdgenWarning, eval_time: 9m}
      - alertname: IdgenWarning
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, key: idgen_warning_no_database}
            exp_annotations:
              summary: idgen has a warning, which the label key names. Run IDGEN.DOCTOR on this server to see what to fix.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_refused_ledger"}', values: 0x9 0+5x30}]
    alert_rule_test:
      - {alertname: IdgenAsksToRetry, eval_time: 9m}
      - alertname: IdgenAsksToRetry
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, key: idgen_refused_ledger}
            exp_annotations:
              summary: Clients keep getting TRYAGAIN, or MISCONF on listed keys. Run IDGEN.DOCTOR on this server, and see docs/errors.md.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_refused_exhausted"}', values: 0x9 1x30}]
    alert_rule_test:
      - {alertname: IdgenRefuses, eval_time: 9m}
      - alertname: IdgenRefuses
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, key: idgen_refused_exhausted}
            exp_annotations:
              summary: idgen is refusing calls because a generator has no IDs left, the clock is before a generator's epoch, or idgen has a fault. The label key says which. Read the server's log, and see docs/errors.md.
  # The script fails on one of two servers. A third server has never run the script, and must cause no alert.
  - interval: 1m
    input_series:
      - {series: 'redis_up{instance="a"}', values: 1x40}
      - {series: 'redis_up{instance="b"}', values: 1x40}
      - {series: 'redis_up{instance="cache"}', values: 1x40}
      - {series: 'redis_script_values{instance="a", key="idgen_loaded"}', values: 1x9 stale}
      - {series: 'redis_script_values{instance="b", key="idgen_loaded"}', values: 1x40}
    alert_rule_test:
      - {alertname: IdgenUnmonitored, eval_time: 9m}
      - alertname: IdgenUnmonitored
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: &unmonitored
              summary: redis_exporter gets no values from idgen.lua, so no other idgen alert can fire. Read the exporter's log, and check that its Redis user may run EVAL and INFO.
  # The script has never worked.
  - interval: 1m
    input_series: [{series: 'redis_up{instance="a"}', values: 1x40}]
    alert_rule_test:
      - alertname: IdgenUnmonitored
        eval_time: 20m
        exp_alerts: [{exp_labels: {severity: warning, key: idgen_loaded}, exp_annotations: *unmonitored}]
