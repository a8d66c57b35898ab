---
# Prometheus rules for the report's metrics (through node_exporter) and the gateway's (the job userquota-gateway).
groups:
  - name: userquota-report
    rules:
      - alert: QuotaFinding
        expr: userquota_findings_by_code{severity!="info"} > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.source }} has {{ $value }} of the finding {{ $labels.code }}"
          description: The report's page has each one with its fix. Accepted findings are not counted.
      - alert: QuotaUsageUnknown
        expr: count by (source) ({__name__=~"userquota_(user|project)_usage_known"} == 0)
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "The usage of {{ $value }} of the accounts on {{ $labels.source }} cannot be read, so they cannot grow"
      - alert: QuotaNearlyFull
        # What is over its limit is a finding. One guest of the largest size, or a granted device, uses nothing up.
        expr: '{__name__=~"userquota_(user|project|group)_used_ratio", scope!~".*per-guest", dimension!~"pci.*"} > 0.9 <= 1'
        for: 1h
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.user }}{{ $labels.project }}{{ $labels.group }} uses {{ $value | humanizePercentage }} of
            {{ $labels.dimension }}
      - alert: QuotaNodeNearlyFull
        expr: userquota_node_used_ratio > 0.9 and on (source, node) userquota_node_capacity_check == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Node {{ $labels.node }} has given out {{ $value | humanizePercentage }} of its {{ $labels.dimension }}"
      - alert: QuotaReportStale
        # A run that cannot read the cluster leaves the old file.
        expr: time() - node_textfile_mtime_seconds{file=~".*userquota-.*"} > 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.file }} has not been written for over an hour"
  - name: userquota-gateway
    rules:
      - alert: QuotaGatewayDown
        expr: up{job="userquota-gateway"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The gateway {{ $labels.instance }} does not answer"
      - alert: QuotaGatewayCannotDecide
        expr: increase(userquota_gateway_decisions_total{verdict="error"}[10m]) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "The gateway {{ $labels.instance }} cannot read usage, so it cannot admit writes"
      - alert: QuotaGatewayUpstreamFailing
        expr: increase(userquota_gateway_upstream_failures_total[10m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The gateway {{ $labels.instance }} gets no answer from Proxmox at {{ $labels.upstream }}"
      - alert: QuotaGatewayOnlyObserves
        expr: userquota_gateway_info{mode="observe"}
        for: 14d
        labels:
          severity: info
        annotations:
          summary: "The gateway {{ $labels.instance }} has enforced nothing for two weeks"
