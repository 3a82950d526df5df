# For "promtool test rules". Each alert is asked about when it must be silent, and when it must fire.
rule_files: [../../../../packaging/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="j",instance="a"}', values: '1 0x30'}
      - {series: 'godwit_info{job="j",instance="a"}', values: '1'}
      - {series: 'up{job="other",instance="b"}', values: '0x30'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitDown",alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitDown",alertstate="firing"})'
        eval_time: 20m
        exp_samples: [{labels: '{job="j",instance="a",severity="critical"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_master{job="j",instance="a"}', values: '1x4 0x20'}
      - {series: 'godwit_master{job="j",instance="b"}', values: '0x25'}
      - {series: 'godwit_info{job="j",instance="a",broker="x"}', values: '1x25'}
      - {series: 'godwit_info{job="j",instance="b",broker="x"}', values: '1x25'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitNoMaster",alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitNoMaster",alertstate="firing"})'
        eval_time: 10m
        exp_samples: [{labels: '{job="j",broker="x",severity="critical"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_master{job="j",instance="a"}', values: '0x30'}
      - {series: 'godwit_info{job="j",instance="a",broker="x"}', values: '1x30'}
      - {series: 'godwit_mirror_connected{job="j",instance="a",role="mirror"}', values: '1x10 0x20'}
      - {series: 'godwit_mirror_lag_seconds{job="j",instance="a"}', values: '0.1x10 60+60x20'}
      - {series: 'godwit_mirror_connected{job="j",instance="copying",role="mirror"}', values: '_x10 1x20'}
      - {series: 'godwit_mirror_connected{job="j",instance="b",role="source"}', values: '1x10 0x20'}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: 'sum by (alertname, instance) (ALERTS{alertstate="firing"})'
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="GodwitNoMaster"}', value: 1}
          - {labels: '{alertname="GodwitMirrorBehind",instance="a"}', value: 1}
          - {labels: '{alertname="GodwitMirrorBehind",instance="copying"}', value: 1}
          - {labels: '{alertname="GodwitMirrorBehind",instance="b"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'godwit_member_reachable{job="j",instance="a",member="m"}', values: '0x10'}
      - {series: 'godwit_member_reachable{job="j",instance="a",member="n"}', values: '1x10'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitMemberUnreachable",alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitMemberUnreachable",alertstate="firing"})'
        eval_time: 6m
        exp_samples: [{labels: '{job="j",instance="a",member="m",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_bridge_up{job="j",instance="a",connector="c"}', values: '0x10'}
      - {series: 'godwit_bridge_up{job="j",instance="a",connector="d"}', values: '1x10'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitBridgeDown",alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitBridgeDown",alertstate="firing"})'
        eval_time: 6m
        exp_samples: [{labels: '{job="j",instance="a",connector="c",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_usage_bytes{job="j",instance="a",resource="store"}', values: '89x9 91x10'}
      - {series: 'godwit_limit_bytes{job="j",instance="a",resource="store"}', values: '100x20'}
      - {series: 'godwit_usage_bytes{job="j",instance="a",resource="temp"}', values: '99x20'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitLimitNearlyReached",alertstate="firing"}', eval_time: 9m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitLimitNearlyReached",alertstate="firing"})'
        eval_time: 16m
        exp_samples: [{labels: '{job="j",instance="a",resource="store",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_account_bytes{job="j",instance="a",account="objects"}', values: '89x9 91x10'}
      - {series: 'godwit_account_limit_bytes{job="j",instance="a",account="objects"}', values: '100x20'}
      - {series: 'godwit_account_bytes{job="j",instance="a",account="cache"}', values: '100x20'}
      - {series: 'godwit_account_limit_bytes{job="j",instance="a",account="cache"}', values: '100x20'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitObjectsNearlyFull",alertstate="firing"}', eval_time: 9m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitObjectsNearlyFull",alertstate="firing"})'
        eval_time: 16m
        exp_samples: [{labels: '{job="j",instance="a",account="objects",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_share_used{job="j",instance="a",owner="o"}', values: '89x19 91x20'}
      - {series: 'godwit_share_limit{job="j",instance="a",owner="o"}', values: '100x40'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitShareNearlyUsed",alertstate="firing"}', eval_time: 19m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitShareNearlyUsed",alertstate="firing"})'
        eval_time: 36m
        exp_samples: [{labels: '{job="j",instance="a",owner="o",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_blocked_producers{job="j",instance="a"}', values: '0x9 1x10'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitProducersBlocked",alertstate="firing"}', eval_time: 9m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitProducersBlocked",alertstate="firing"})'
        eval_time: 16m
        exp_samples: [{labels: '{job="j",instance="a",severity="critical"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_sync_duration_seconds_bucket{job="j",instance="a",le="0.5"}', values: '0+100x15 1550+50x20'}
      - {series: 'godwit_sync_duration_seconds_bucket{job="j",instance="a",le="1"}', values: '0+100x36'}
      - {series: 'godwit_sync_duration_seconds_bucket{job="j",instance="a",le="+Inf"}', values: '0+100x36'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitSlowSyncs",alertstate="firing"}', eval_time: 15m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitSlowSyncs",alertstate="firing"})'
        eval_time: 30m
        exp_samples: [{labels: '{job="j",instance="a",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_damaged_messages{job="j",instance="a"}', values: '0 1'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitDamagedMessages",alertstate="firing"}', eval_time: 0m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitDamagedMessages",alertstate="firing"})'
        eval_time: 1m
        exp_samples: [{labels: '{job="j",instance="a",severity="critical"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_recovered_panics_total{job="j",instance="a"}', values: '3 3 4'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitPanics",alertstate="firing"}', eval_time: 1m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitPanics",alertstate="firing"})'
        eval_time: 2m
        exp_samples: [{labels: '{job="j",instance="a",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_stuck{job="j",instance="a",destination="q"}', values: '1x20'}
      - {series: 'godwit_stuck{job="j",instance="a",destination="fine"}', values: '0x20'}
      - {series: 'godwit_stuck{job="j",instance="a",destination="DLQ"}', values: '1x20'}
      - {series: 'godwit_dead_letters{job="j",instance="a",destination="DLQ"}', values: '1x20'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitStuck",alertstate="firing"}', eval_time: 14m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitStuck",alertstate="firing"})'
        eval_time: 16m
        exp_samples: [{labels: '{job="j",instance="a",destination="q",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_oldest_message_age_seconds{job="j",instance="a",destination="q"}', values: '3000+60x20'}
      - {series: 'godwit_oldest_message_age_seconds{job="j",instance="a",destination="DLQ"}', values: '9000x20'}
      - {series: 'godwit_dead_letters{job="j",instance="a",destination="DLQ"}', values: '1x20'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitOldMessages",alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitOldMessages",alertstate="firing"})'
        eval_time: 17m
        exp_samples: [{labels: '{job="j",instance="a",destination="q",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_dead_letters{job="j",instance="a",destination="DLQ"}', values: '5x29 6'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitNewDeadLetters",alertstate="firing"}', eval_time: 29m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitNewDeadLetters",alertstate="firing"})'
        eval_time: 30m
        exp_samples: [{labels: '{job="j",instance="a",destination="DLQ",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_dead_letters{job="j",instance="a",destination="DLQ"}', values: '_x20 1x30'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitNewDeadLetters",alertstate="firing"}', eval_time: 40m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitNewDeadLetters",alertstate="firing"})'
        eval_time: 21m
        exp_samples: [{labels: '{job="j",instance="a",destination="DLQ",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_redeliveries_total{job="j",instance="a",destination="q"}', values: '0+120x20'}
      - {series: 'godwit_redeliveries_total{job="j",instance="a",destination="few"}', values: '0+30x20'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitRedeliveries",alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitRedeliveries",alertstate="firing"})'
        eval_time: 20m
        exp_samples: [{labels: '{job="j",instance="a",destination="q",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_refused_logins_total{job="j",instance="a"}', values: '0+1x10 50'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitRefusedLogins",alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitRefusedLogins",alertstate="firing"})'
        eval_time: 11m
        exp_samples: [{labels: '{job="j",instance="a",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_refused_rights_total{job="j",instance="a"}', values: '0+1x10 50'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitRefusedRights",alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitRefusedRights",alertstate="firing"})'
        eval_time: 11m
        exp_samples: [{labels: '{job="j",instance="a",severity="warning"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'godwit_certificate_expiry_time_seconds{job="j",instance="a",subject="CN=b"}', values: '1209900x10'}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="GodwitCertificateExpires",alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: 'sum without (alertname, alertstate) (ALERTS{alertname="GodwitCertificateExpires",alertstate="firing"})'
        eval_time: 6m
        exp_samples: [{labels: '{job="j",instance="a",subject="CN=b",severity="warning"}', value: 1}]
