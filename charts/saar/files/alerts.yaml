# Prometheus rules. The chart narrows each namespace matcher to its own release.
groups:
  - name: saar
    rules:
      - alert: SaarRoutersDown
        expr: absent(saar_workers{namespace=~".*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No router answers Prometheus.
          description: Check the router pods, and that the network policy admits Prometheus.

      - alert: SaarPoolDown
        expr: max by (namespace, pool) (saar_replica_healthy{namespace=~".*"}) == 0
        # A new pool takes minutes to load its model.
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Every replica of pool {{ $labels.pool }} is down.
          description: Free turns go to other pools, which may cost more. Locked turns get 503.

      - alert: SaarPoolShort
        expr: |
          max by (namespace, pool) (saar_pool_wanted_replicas{namespace=~".*"})
          > max by (namespace, pool) (saar_pool_healthy_replicas{namespace=~".*"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The sessions of pool {{ $labels.pool }} need {{ $value }} replicas, and it has fewer.
          description: Its status names any fault. Otherwise raise replicas or maxReplicas.

      - alert: SaarTurnsWaiting
        expr: sum by (namespace, pool) (saar_pool_waiting_turns{namespace=~".*"}) > 0
        # A pool that wakes from zero holds its turns for minutes.
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The queue of pool {{ $labels.pool }} does not empty.
          description: The dashboard's Fleet view says what its turns wait for.

      - alert: SaarQueueRefusing
        expr: |
          sum by (namespace, pool, outcome) (rate(saar_queue_outcomes_total{namespace=~".*", outcome=~"queue_full|queue_timeout"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The queue of pool {{ $labels.pool }} refuses turns with {{ $labels.outcome }}.
          description: Add replicas, or let its decisions overflow to another pool.

      - alert: SaarPoolRefusing
        expr: max by (namespace, pool, cause) (saar_pool_resting_replicas{namespace=~".*", cause=~"key|quota|model"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} refuses calls because of its {{ $labels.cause }}.
          description: Free turns go to other pools, which may cost more. saar check says what to change.

      - alert: SaarTurnsFailing
        expr: |
          sum by (namespace, pool) (rate(saar_errors_total{namespace=~".*", status=~"200|429|5..", code!="insufficient_quota"}[5m]))
          / sum by (namespace, pool) (rate(saar_requests_total{namespace=~".*"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the turns for {{ or $labels.pool "no pool" }} fail.'
          description: Retries did not help. saar_errors_total has the codes.

      - alert: SaarLocksRefused
        expr: |
          sum by (namespace, pool, code) (rate(saar_locks_refused_total{namespace=~".*", code=~".+_unavailable"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Locked turns are refused with {{ $labels.code }}.
          description: Their agents cannot go on until the owning pool, or Redis, is back.

      - alert: SaarMemoryErrors
        expr: sum by (namespace) (rate(saar_memory_errors_total{namespace=~".*"}[2m])) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: The routers cannot read or write Redis.
          description: Each router now knows only the sessions and locks that it has seen itself.

      - alert: SaarDatabaseErrors
        expr: sum by (namespace) (rate(saar_database_errors_total{namespace=~".*"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The routers cannot read or write the database.
          description: Their log names the cause. A router that stops now loses what it has not written.

      - alert: SaarRecordIncomplete
        expr: |
          sum by (namespace, record) (increase(saar_database_lost_entries_total{namespace=~".*"}[15m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The record of {{ $labels.record }} has lost entries.
          description: A router's backlog was full, or the database refused a row. Its log says which.

      - alert: SaarBudgetLow
        expr: |
          max by (namespace, caller) (saar_budget_spent{namespace=~".*"})
          / max by (namespace, caller) (saar_budget_amount{namespace=~".*"} > 0) >= 0.8
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Caller {{ $labels.caller }} has spent {{ $value | humanizePercentage }} of its budget.
          description: At 100% its sessions move down or are refused. saar spend --by user says who spent it.

      - alert: SaarBudgetSpent
        expr: |
          max by (namespace, caller) (saar_budget_spent{namespace=~".*"})
          >= max by (namespace, caller) (saar_budget_amount{namespace=~".*"} > 0)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Caller {{ $labels.caller }} has spent its budget.
          description: Until the reset, its sessions move down or are refused.

      - alert: SaarCallerLimited
        expr: sum by (namespace, caller, limit) (rate(saar_rate_limited_total{namespace=~".*"}[5m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Caller {{ $labels.caller }} keeps meeting its limit on {{ $labels.limit }}.
          description: Look for an agent in a loop. Otherwise raise the limit.

      - alert: SaarLimitsDegraded
        expr: max by (namespace) (saar_limits_degraded{namespace=~".*"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Without Redis, each router enforces its own share of the budgets and limits.
          description: A caller may be refused early where its traffic is uneven.

      - alert: SaarRoutersFull
        expr: |
          sum by (namespace) (rate(saar_rejected_requests_total{namespace=~".*", code="too_many_in_flight"}[2m])) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: Routers refuse requests at their limit of requests or bytes in flight.
          description: Look for a pool that has stalled. Otherwise add routers.

      - alert: SaarReloadFailing
        expr: max by (namespace, source) (saar_reload_failing{namespace=~".*"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Routers cannot load the latest change to {{ $labels.source }} in full.
          description: What they serve is not what was written. Their log names the fault.

      - alert: SaarRoutingSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, le) (rate(saar_overhead_seconds_bucket{namespace=~".*"}[5m]))) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One turn in a hundred waits {{ $value | humanizeDuration }} for its route.
          description: Redis is slow, or the routers are short of CPU.

      - alert: SaarSessionIdsMissing
        expr: |
          sum by (namespace) (rate(saar_requests_without_session_total{namespace=~".*"}[30m]))
          / sum by (namespace) (rate(saar_requests_total{namespace=~".*"}[30m])) > 0.5
        for: 1h
        labels: {severity: info}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the requests have no session id.'
          description: Each of their user turns is routed as new. Have clients send x-session-id.
