# Alert rules for Prometheus: name this file in rule_files. Their thresholds are starting points.
groups:
  - name: godwit-broker
    rules:
      - alert: GodwitDown
        expr: up == 0 and on (job, instance) last_over_time(godwit_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
      - alert: GodwitNoMaster
        # A mirror that hears its source is meant to stand by.
        expr: |
          max by (job, broker) (godwit_master * on (job, instance) group_left (broker) godwit_info) == 0
          unless max by (job, broker) (godwit_mirror_connected{role="mirror"} * on (job, instance) group_left (broker) godwit_info) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "All members of {{ $labels.broker }} stand by"
          description: Run godwit status on each. Replicas need a majority.
      - alert: GodwitMemberUnreachable
        expr: godwit_member_reachable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not hear from the replica {{ $labels.member }}"
      - alert: GodwitMirrorBehind
        # The lag is absent until a mirror has caught up, and only the source can tell of a mirror that is down.
        expr: |
          (godwit_mirror_connected{role="mirror"} unless on (job, instance) godwit_mirror_lag_seconds < 60)
          or godwit_mirror_connected{role="source"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The second site is behind, as {{ $labels.instance }} sees it"
          description: Run godwit mirror at both sites.
      - alert: GodwitBridgeDown
        expr: godwit_bridge_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The bridge {{ $labels.connector }} from {{ $labels.instance }} to {{ $labels.address }} is down"
      - alert: GodwitLimitNearlyReached
        expr: godwit_usage_bytes / godwit_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its {{ $labels.resource }} limit"
          description: Producers are held or refused at the limit. godwit disk shows what holds the store.
      - alert: GodwitObjectsNearlyFull
        expr: godwit_account_bytes{account="objects"} / godwit_account_limit_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon refuse new destinations and consumers"
      - alert: GodwitShareNearlyUsed
        expr: godwit_share_used / (godwit_share_limit > 0) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.owner }} uses {{ $value | humanizePercentage }} of its {{ $labels.limit }}"
      - alert: GodwitProducersBlocked
        expr: godwit_blocked_producers > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A limit holds up {{ $value }} connections to {{ $labels.instance }}"
      - alert: GodwitSlowSyncs
        expr: histogram_quantile(0.99, rate(godwit_sync_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The store of {{ $labels.instance }} takes {{ $value | humanizeDuration }} for its slowest syncs"
      - alert: GodwitDamagedMessages
        expr: godwit_damaged_messages > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read {{ $value }} stored messages"
      - alert: GodwitPanics
        expr: increase(godwit_recovered_panics_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A fault in {{ $labels.instance }} has cost a message or a connection"
          description: The broker's log has the stack.

  - name: godwit-messages
    rules:
      # A dead-letter queue usually has no consumer, so the first two rules leave it to the third.
      - alert: GodwitStuck
        expr: godwit_stuck == 1 unless on (job, instance, destination) godwit_dead_letters
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Messages are not moving in {{ $labels.kind }}://{{ $labels.destination }}"
          description: godwit why gives the reason and its remedy.
      - alert: GodwitOldMessages
        expr: godwit_oldest_message_age_seconds > 3600 unless on (job, instance, destination) godwit_dead_letters
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message has been in {{ $labels.destination }} for {{ $value | humanizeDuration }}"
      # The second half is for a queue that its first dead letter has made.
      - alert: GodwitNewDeadLetters
        expr: >-
          godwit_dead_letters > min_over_time(godwit_dead_letters[15m])
          or godwit_dead_letters > 0 unless last_over_time(godwit_dead_letters[1h] offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} has new dead letters"
      - alert: GodwitRedeliveries
        expr: rate(godwit_redeliveries_total[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Consumers keep failing on messages of {{ $labels.kind }}://{{ $labels.destination }}"

  - name: godwit-security
    rules:
      - alert: GodwitRefusedLogins
        expr: increase(godwit_refused_logins_total[10m]) > 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses many logins"
          description: The audit log has their users and addresses.
      - alert: GodwitRefusedRights
        expr: increase(godwit_refused_rights_total[10m]) > 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses many requests for lack of a right"
          description: The audit log has their users and destinations.
      - alert: GodwitCertificateExpires
        expr: godwit_certificate_expiry_time_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate {{ $labels.subject }} of {{ $labels.instance }} has less than two weeks left"
