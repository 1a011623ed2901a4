# promtool test rules tests/alerts/cases.yaml. Each alert is quiet at first, and then fires.
rule_files: [../../charts/andreas/files/alerts.yaml]
tests:
  - name: one replica is enough
    interval: 1m
    input_series:
      - series: andreas_build_info{job="andreas", instance="a"}
        values: 1x5
      - series: andreas_build_info{job="andreas", instance="b"}
        values: 1x20
    alert_rule_test:
      - {alertname: AndreasDown, eval_time: 25m}
      - alertname: AndreasDown
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No replica of andreas is scraped, so new GPU jobs may not start."

  - name: a fail-over is quiet
    interval: 1m
    input_series:
      - series: andreas_leader{job="andreas", instance="a"}
        values: 1x4 0x20
      - series: andreas_leader{job="andreas", instance="b"}
        values: 0x5 1x4 0x14
    alert_rule_test:
      - {alertname: AndreasNoLeader, eval_time: 10m}
      - alertname: AndreasNoLeader
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: andreas}
            exp_annotations:
              summary: "No replica of andreas plans, so waiting jobs do not start."

  - name: a follower's zero is quiet
    interval: 1m
    input_series:
      - series: andreas_plan_age_seconds{job="andreas", instance="a"}
        values: 0+60x20
      - series: andreas_plan_age_seconds{job="andreas", instance="b"}
        values: 0x20
    alert_rule_test:
      - {alertname: AndreasPlanStale, eval_time: 10m}
      - alertname: AndreasPlanStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: andreas, instance: a}
            exp_annotations:
              summary: "The leader's last plan is 20m 0s old."

  - name: a short break is quiet
    interval: 1m
    input_series:
      - series: andreas_watch_staleness_seconds{job="andreas", instance="a", resource="pods"}
        values: 0 90 0x5 70+60x9
      - series: andreas_watch_staleness_seconds{job="andreas", instance="a", resource="nodes"}
        values: 0x20
    alert_rule_test:
      - {alertname: AndreasWatchStale, eval_time: 5m}
      - alertname: AndreasWatchStale
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas, instance: a}
            exp_annotations:
              summary: "The view that a has of the cluster is not current."

  - name: conflicts are no errors
    interval: 1m
    input_series:
      - series: andreas_api_requests_total{job="andreas", instance="a", method="PATCH", code="200"}
        values: 0+30x60
      - series: andreas_api_requests_total{job="andreas", instance="a", method="PATCH", code="409"}
        values: 0+30x60
      - series: andreas_api_requests_total{job="andreas", instance="a", method="GET", code="error"}
        values: 0x25 20+20x34
    alert_rule_test:
      - {alertname: AndreasApiErrors, eval_time: 25m}
      - alertname: AndreasApiErrors
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "25% of andreas's calls to the API server fail."

  - name: other programs are not watched
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="andreas", instance="a"}
        values: 1x5 2x5 3x5 4x5
      - series: andreas_build_info{job="andreas", instance="a"}
        values: 1x25
      - series: process_start_time_seconds{job="other", instance="c"}
        values: 1+1x25
    alert_rule_test:
      - {alertname: AndreasRestarting, eval_time: 15m}
      - alertname: AndreasRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas, instance: a}
            exp_annotations:
              summary: "andreas on a has restarted 3 times in 30 minutes."

  - name: one is quiet
    interval: 1m
    input_series:
      - series: andreas_start_timeouts_total{job="andreas", instance="a"}
        values: 0x30 1x10 5x10
    alert_rule_test:
      - {alertname: AndreasStartsTimingOut, eval_time: 40m}
      - alertname: AndreasStartsTimingOut
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "Jobs are released, but their pods are not bound in time."

  - name: a slow exit is quiet
    interval: 1m
    input_series:
      - series: andreas_stuck_pods{job="andreas", instance="a"}
        values: 1x5 0 2x15
      - series: andreas_stuck_pods{job="andreas", instance="b"}
        values: 0x25
    alert_rule_test:
      - {alertname: AndreasPodsStuck, eval_time: 12m}
      - alertname: AndreasPodsStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "Pods that hold GPUs past their grace period: 2."

  - name: it lasts through a fail-over
    interval: 1m
    input_series:
      - series: andreas_jobs_at_risk{job="andreas", instance="a"}
        values: 3x20 0x20
      - series: andreas_jobs_at_risk{job="andreas", instance="b"}
        values: 0x20 3x20
    alert_rule_test:
      - {alertname: AndreasDeadlinesAtRisk, eval_time: 25m}
      - alertname: AndreasDeadlinesAtRisk
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: info, job: andreas}
            exp_annotations:
              summary: "Jobs that are expected to miss their deadline: 3."

  - name: one of two is too few to judge
    interval: 1m
    input_series:
      - series: andreas_deadlines_total{job="andreas", instance="a", result="missed"}
        values: 0x360 1x20 5x20
      - series: andreas_deadlines_total{job="andreas", instance="a", result="met"}
        values: 0x360 1x20 5x20
    alert_rule_test:
      - {alertname: AndreasDeadlinesMissed, eval_time: 375m}
      - alertname: AndreasDeadlinesMissed
        eval_time: 395m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "50% of the last six hours' deadlines were missed."

  - name: replicas are not summed
    interval: 1m
    input_series:
      - series: andreas_nodes{job="andreas", instance="a", health="quarantined"}
        values: 0x20 2x20
      - series: andreas_nodes{job="andreas", instance="b", health="quarantined"}
        values: 0x20 2x20
      - series: andreas_nodes{job="andreas", instance="a", health="healthy"}
        values: 9x40
    alert_rule_test:
      - {alertname: AndreasNodesQuarantined, eval_time: 20m}
      - alertname: AndreasNodesQuarantined
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "GPU nodes that andreas keeps jobs off: 2."

  - name: a node that changes over to DRA may offer its GPUs twice for a while
    interval: 1m
    input_series:
      - series: andreas_nodes_offered_twice{job="andreas", instance="a"}
        values: 1x10 0x9 1x20
    alert_rule_test:
      - {alertname: AndreasGpusOfferedTwice, eval_time: 30m}
      - alertname: AndreasGpusOfferedTwice
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "A device plugin and a DRA driver both offer some nodes' GPUs, so two pods may get the same one."

  - name: one replica is enough
    interval: 1m
    input_series:
      - series: andreas_telemetry_up{job="andreas", instance="a"}
        values: 0x40
      - series: andreas_telemetry_up{job="andreas", instance="b"}
        values: 1x20 0x20
    alert_rule_test:
      - {alertname: AndreasTelemetryDown, eval_time: 20m}
      - alertname: AndreasTelemetryDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "andreas cannot read GPU metrics, so it sees no new faults in them."

  - name: either replica counts
    interval: 1m
    input_series:
      - series: andreas_config_valid{job="andreas", instance="a"}
        values: 1x20
      - series: andreas_config_valid{job="andreas", instance="b"}
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: AndreasConfigRefused, eval_time: 10m}
      - alertname: AndreasConfigRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "The new configuration of andreas is refused, and a pod that restarts will not come up."

  - name: a tariff without an end is quiet
    interval: 1m
    input_series:
      - series: andreas_tariff_remaining_seconds{job="andreas", instance="a"}
        values: Inf Inf 23400-60x60
    alert_rule_test:
      - {alertname: AndreasTariffRunningOut, eval_time: 30m}
      - alertname: AndreasTariffRunningOut
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "The prices that andreas plans with end within six hours, or have ended."

  - name: eight days are enough
    interval: 1m
    input_series:
      - series: andreas_webhook_certificate_expiry_timestamp_seconds{job="andreas", instance="a"}
        values: 691200x20 86400x20
    alert_rule_test:
      - {alertname: AndreasCertificateExpiring, eval_time: 20m}
      - alertname: AndreasCertificateExpiring
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "The webhook's certificate expires within a week; then no pod of andreas is admitted."

  - name: a team that gets its guarantee back in time is quiet
    interval: 1m
    input_series:
      - series: andreas_team_owed_gpus{job="andreas", instance="a", team="nlp", parent="", gpu_type="A100"}
        values: 8x20 0x9 4x40
    alert_rule_test:
      - {alertname: AndreasTeamBelowGuarantee, eval_time: 45m}
      - alertname: AndreasTeamBelowGuarantee
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas, team: nlp, gpu_type: A100}
            exp_annotations:
              summary: "Team nlp has jobs waiting, and lacks 4 of its guaranteed A100 GPUs."

  - name: a node that reboots shrinks no guarantee for long
    interval: 1m
    input_series:
      - series: andreas_guarantees_shrunk{job="andreas", instance="a"}
        values: 1x10 0x19 1x40
    alert_rule_test:
      - {alertname: AndreasGuaranteesShrunk, eval_time: 45m}
      - alertname: AndreasGuaranteesShrunk
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, job: andreas}
            exp_annotations:
              summary: "Teams are guaranteed more GPUs than the cluster has, so each gets less."
