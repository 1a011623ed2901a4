# A plain Prometheus rule file. The chart wraps it in a PrometheusRule, and docs/sre.md has a
# section for each alert. `by (cluster, job)` joins the replicas.
groups:
  - name: andreas
    rules:
      - alert: AndreasDown
        expr: absent(andreas_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of andreas is scraped, so new GPU jobs may not start.

      - alert: AndreasNoLeader
        expr: max by (cluster, job) (andreas_leader) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No replica of andreas plans, so waiting jobs do not start.

      - alert: AndreasPlanStale
        expr: andreas_plan_age_seconds > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The leader's last plan is {{ $value | humanizeDuration }} old.

      - alert: AndreasWatchStale
        expr: max without (resource) (andreas_watch_staleness_seconds) > 60
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: The view that {{ $labels.instance }} has of the cluster is not current.

      - alert: AndreasApiErrors
        expr: >-
          sum by (cluster, job)
          (rate(andreas_api_requests_total{code=~"error|401|403|429|5.."}[10m]))
          / sum by (cluster, job) (rate(andreas_api_requests_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of andreas's calls to the API server fail."

      - alert: AndreasRestarting
        expr: changes(process_start_time_seconds[30m]) >= 3 and on (job, instance) andreas_build_info
        labels: {severity: warning}
        annotations:
          summary: andreas on {{ $labels.instance }} has restarted {{ $value }} times in 30 minutes.

      - alert: AndreasStartsTimingOut
        expr: sum by (cluster, job) (increase(andreas_start_timeouts_total[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Jobs are released, but their pods are not bound in time.

      - alert: AndreasPodsStuck
        expr: max by (cluster, job) (andreas_stuck_pods) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pods that hold GPUs past their grace period: {{ $value }}."

      - alert: AndreasDeadlinesAtRisk
        expr: max by (cluster, job) (andreas_jobs_at_risk) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Jobs that are expected to miss their deadline: {{ $value }}."

      - alert: AndreasDeadlinesMissed
        expr: >-
          sum by (cluster, job) (increase(andreas_deadlines_total{result="missed"}[6h]))
          / sum by (cluster, job) (increase(andreas_deadlines_total[6h])) > 0.2
          and sum by (cluster, job) (increase(andreas_deadlines_total[6h])) >= 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last six hours' deadlines were missed."

      - alert: AndreasNodesQuarantined
        expr: max by (cluster, job) (andreas_nodes{health="quarantined"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "GPU nodes that andreas keeps jobs off: {{ $value }}."

      - alert: AndreasGpusOfferedTwice
        expr: max by (cluster, job) (andreas_nodes_offered_twice) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A device plugin and a DRA driver both offer some nodes' GPUs, so two pods may get the same one.

      - alert: AndreasTelemetryDown
        expr: max by (cluster, job) (andreas_telemetry_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: andreas cannot read GPU metrics, so it sees no new faults in them.

      - alert: AndreasConfigRefused
        expr: min by (cluster, job) (andreas_config_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The new configuration of andreas is refused, and a pod that restarts will not come up.

      - alert: AndreasTariffRunningOut
        expr: min by (cluster, job) (andreas_tariff_remaining_seconds) < 6 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The prices that andreas plans with end within six hours, or have ended.

      - alert: AndreasCertificateExpiring
        expr: >-
          min by (cluster, job) (andreas_webhook_certificate_expiry_timestamp_seconds)
          - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook's certificate expires within a week; then no pod of andreas is admitted.

      - alert: AndreasTeamBelowGuarantee
        expr: max by (cluster, job, team, gpu_type) (andreas_team_owed_gpus) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Team {{ $labels.team }} has jobs waiting, and lacks {{ $value }} of its guaranteed {{ $labels.gpu_type }} GPUs."

      - alert: AndreasGuaranteesShrunk
        expr: max by (cluster, job) (andreas_guarantees_shrunk) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Teams are guaranteed more GPUs than the cluster has, so each gets less.
