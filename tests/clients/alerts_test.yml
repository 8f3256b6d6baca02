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
              summary: Calls are refused, or will be once the reserves are used. IDGEN.DOCTOR says why, and what to do.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_loaded"}', values: 1x9 0x30}]
    alert_rule_test:
      - {alertname: IdgenMissing, eval_time: 9m}
      - alertname: IdgenMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, key: idgen_loaded}
            exp_annotations:
              summary: The server runs without the module, so INCR on served keys can repeat. Put its loadmodule line back.
  - interval: 1m
    input_series: [{series: 'redis_script_values{key="idgen_warning_no_database"}', values: 0x9 1x30}]
    alert_rule_test:
      - {alertname: IdgenWarning, eval_time: 9m}
      - alertname: IdgenWarning
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, key: idgen_warning_no_database}
            exp_annotations:
              summary: A crash, a failover or time can cause trouble. IDGEN.DOCTOR says what to fix.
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
    input_series: [{series: 'redis_script_values{key="idgen_refused_exhausted"}', values: 0x9 1x30}]
    alert_rule_test:
      - {alertname: IdgenRefuses, eval_time: 9m}
      - alertname: IdgenRefuses
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, key: idgen_refused_exhausted}
            exp_annotations:
              summary: Calls are refused for a cause that needs an operator. The log names an exhausted generator.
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
              summary: No values come from idgen.lua, so no other alert of idgen can fire. Check the exporter's log, and its user's right to EVAL and INFO.
  # The script has never worked.
  - interval: 1m
    input_series: [{series: 'redis_up{instance="a"}', values: 1x40}]
    alert_rule_test:
      - alertname: IdgenUnmonitored
        eval_time: 20m
        exp_alerts: [{exp_labels: {severity: warning, key: idgen_loaded}, exp_annotations: *unmonitored}]
