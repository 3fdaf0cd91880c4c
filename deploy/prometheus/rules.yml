# Figures from Redis come from every API process alike, hence max() and not sum().
groups:
  - name: dustcast-service
    rules:
      - alert: DustcastDown
        expr: up{job="dustcast"} == 0 or absent(up{job="dustcast"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: dustcast does not answer, so no alert does not mean clean air.
          runbook: docs/operators/monitoring.md#dustcastdown

      - alert: DustcastRedisDown
        expr: dustcast_redis_up == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "dustcast cannot reach Redis: it stores no readings and raises no alerts."
          runbook: docs/operators/monitoring.md#dustcastredisdown

      - alert: DustcastNoWorker
        expr: max(dustcast_workers) == 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: "No worker is running: nothing is forecast, decided or delivered."
          runbook: docs/operators/monitoring.md#dustcastnoworker

      - alert: DustcastTaskFailing
        expr: max by (task) (max_over_time(dustcast_task_failing[2m])) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "A task keeps failing: {{ $labels.task }}."
          runbook: docs/operators/monitoring.md#dustcasttaskfailing

      - alert: DustcastCycleOverdue
        expr: time() - max(dustcast_cycle_last_success_timestamp_seconds) > 30 * 60
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No cycle has succeeded for over half an hour.
          runbook: docs/operators/monitoring.md#dustcastcycleoverdue

      - alert: DustcastMetricsIncomplete
        expr: dustcast_metrics_failed_parts > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Some metrics cannot be read, so the rules that use them are blind.
          runbook: docs/operators/monitoring.md#dustcastmetricsincomplete

      - alert: DustcastSettingsRefused
        expr: dustcast_settings_ok == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: An edit of the configuration was refused, and would stop the next start.
          runbook: docs/operators/monitoring.md#dustcastsettingsrefused

  - name: dustcast-readings
    rules:
      - alert: DustcastNoReadings
        expr: max(dustcast_sites{kind="air", status="ok"}) == 0
        for: 15m
        labels: {severity: page}
        annotations:
          summary: No site is reporting on its air.
          runbook: docs/operators/monitoring.md#dustcastnoreadings

      - alert: DustcastMqttUnsubscribed
        expr: max(dustcast_mqtt_connected) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No process is subscribed to all of the MQTT topics.
          runbook: docs/operators/monitoring.md#dustcastmqttunsubscribed

      - alert: DustcastSitesStale
        expr: >-
          max by (kind) (dustcast_sites{status="stale"})
          / sum by (kind) (max by (kind, status) (dustcast_sites)) > 0.2
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Over a fifth of the {{ $labels.kind }} sites are silent.
          runbook: docs/operators/monitoring.md#dustcastsitesstale

      - alert: DustcastReadingsRejected
        expr: >-
          sum by (kind, cause) (rate(dustcast_readings_rejected_total[30m]))
          > on (kind) group_left 0.1 * sum by (kind) (rate(dustcast_readings_accepted_total[30m]))
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Many {{ $labels.kind }} readings or values are rejected as {{ $labels.cause }}.
          runbook: docs/operators/monitoring.md#dustcastreadingsrejected

      - alert: DustcastIngestSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(dustcast_ingest_seconds_bucket[10m]))) > 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: One request in a hundred takes over a second to store.
          runbook: docs/operators/monitoring.md#dustcastingestslow

      - alert: DustcastMonitorsRefused
        expr: >-
          sum by (outcome) (rate(dustcast_hj212_packets_total{outcome=~"refused|unknown_device|wrong_.*"}[15m])) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: HJ 212 packets keep being turned away ({{ $labels.outcome }}).
          runbook: docs/operators/monitoring.md#dustcastmonitorsrefused

      - alert: DustcastMonitorPacketsDamaged
        expr: >-
          sum(rate(dustcast_hj212_packets_total{outcome=~"bad_crc|malformed"}[15m]))
          / sum(rate(dustcast_hj212_packets_total[15m])) > 0.05
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Over one HJ 212 packet in twenty is damaged.
          runbook: docs/operators/monitoring.md#dustcastmonitorpacketsdamaged

      - alert: DustcastMonitorConnectionsFull
        expr: >-
          dustcast_hj212_connections > 0.9 * (dustcast_hj212_connection_limit > 0)
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: The HJ 212 listener is near its limit on connections.
          runbook: docs/operators/monitoring.md#dustcastmonitorconnectionsfull

      - alert: DustcastMonitorConnectionsFailing
        expr: >-
          sum(rate(dustcast_hj212_closed_total{reason="error"}[15m])) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: HJ 212 connections end in an unexpected error, so readings may be lost.
          runbook: docs/operators/monitoring.md#dustcastmonitorconnectionsfailing

  - name: dustcast-storage
    rules:
      - alert: DustcastBacklogFilling
        expr: max(dustcast_backlog_ratio) > 0.6
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Readings are not being archived, and ingest will soon refuse more.
          runbook: docs/operators/monitoring.md#dustcastbacklogfilling

      - alert: DustcastRedisFilling
        expr: max(dustcast_redis_memory_ratio) > 0.9
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Redis is nearly at its memory limit.
          runbook: docs/operators/monitoring.md#dustcastredisfilling

      - alert: DustcastRedisUnsafe
        expr: max by (hazard) (dustcast_redis_unsafe) == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Redis could lose acknowledged readings: {{ $labels.hazard }}."
          runbook: docs/operators/monitoring.md#dustcastredisunsafe

      - alert: DustcastDiskFilling
        expr: dustcast_disk_free_bytes / dustcast_disk_size_bytes < 0.1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: The data folder's disk is over 90% full.
          runbook: docs/operators/monitoring.md#dustcastdiskfilling

      - alert: DustcastStorageDown
        expr: dustcast_storage_up == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The stored files cannot be reached, so no cycle can run.
          runbook: docs/operators/monitoring.md#dustcaststoragedown

      - alert: DustcastFilesDamaged
        expr: max(dustcast_damaged_files) > 0
        labels: {severity: ticket}
        annotations:
          summary: Stored files were found damaged; run dustcast check.
          runbook: docs/operators/monitoring.md#dustcastfilesdamaged

      - alert: DustcastRecordsDamaged
        expr: max(increase(dustcast_damaged_records_total[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: Damaged records were dropped from Redis.
          runbook: docs/operators/monitoring.md#dustcastrecordsdamaged

      - alert: DustcastClockLeapt
        expr: max(dustcast_retention_held) > 0
        labels: {severity: ticket}
        annotations:
          summary: The clock has leapt forward by days, so nothing expires for a week.
          runbook: docs/operators/monitoring.md#dustcastclockleapt

  - name: dustcast-forecasts
    rules:
      - alert: DustcastNoForecasts
        expr: >-
          max(dustcast_sites{kind="air", status="ok"}) > 0
          unless sum(increase(dustcast_forecasts_total[1h])) > 0
        for: 90m
        labels: {severity: page}
        annotations:
          summary: Sites are reporting, but none is being forecast.
          runbook: docs/operators/monitoring.md#dustcastnoforecasts

      - alert: DustcastSiteFailing
        expr: max by (stage) (increase(dustcast_site_failures_total[18m])) > 0
        for: 20m
        labels: {severity: page}
        annotations:
          summary: A site keeps failing at the {{ $labels.stage }} stage, and gets no alerts.
          runbook: docs/operators/monitoring.md#dustcastsitefailing

      - alert: DustcastModelFallback
        expr: max(increase(dustcast_model_fallbacks_total[18m])) > 0
        for: 20m
        labels: {severity: ticket}
        annotations:
          summary: The model keeps failing, and a simpler one is standing in.
          runbook: docs/operators/monitoring.md#dustcastmodelfallback

      - alert: DustcastTrainingFailed
        expr: max by (step_minutes) (dustcast_training_failed) == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Training for {{ $labels.step_minutes }}-minute sites failed.
          runbook: docs/operators/monitoring.md#dustcasttrainingfailed

      - alert: DustcastReportFailed
        expr: max(increase(dustcast_reports_total{outcome="failed"}[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: A report or replay that was asked for on the console broke off.
          runbook: docs/operators/monitoring.md#dustcastreportfailed

      - alert: DustcastSkillLow
        expr: max by (target, step_minutes) (dustcast_live_skill and dustcast_live_cases > 500) < -0.05
        for: 2h
        labels: {severity: ticket}
        annotations:
          summary: Forecasts of {{ $labels.target }} are worse than persistence at every lead.
          runbook: docs/operators/monitoring.md#dustcastskilllow

      - alert: DustcastWeatherProviderDown
        expr: max(dustcast_weather_provider_up) == 0
        for: 2h
        labels: {severity: ticket}
        annotations:
          summary: No weather forecast has been fetched for two hours.
          runbook: docs/operators/monitoring.md#dustcastweatherproviderdown

      - alert: DustcastWeatherMissing
        expr: max(dustcast_weather_sites{status="lapsed"}) > 0 or max(increase(dustcast_weather_read_failures_total[18m])) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Sites that had a weather forecast are going without one.
          runbook: docs/operators/monitoring.md#dustcastweathermissing

  - name: dustcast-delivery
    rules:
      - alert: DustcastDeliveryStuck
        expr: max by (webhook) (dustcast_outbox_oldest_seconds) > 15 * 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: An alert has waited 15 minutes for {{ or $labels.webhook "a worker" }}.
          runbook: docs/operators/monitoring.md#dustcastdeliverystuck

      - alert: DustcastWebhookGone
        expr: max by (webhook) (dustcast_webhook_gone) == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.webhook }} answered 410, and is sent nothing."
          runbook: docs/operators/monitoring.md#dustcastwebhookgone

      - alert: DustcastRoutesFailing
        expr: max(dustcast_routes_failed) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The routes cannot be planned, so new passes get no truck.
          runbook: docs/operators/monitoring.md#dustcastroutesfailing

      - alert: DustcastPassesWithoutTruck
        expr: max(dustcast_passes{state="no_truck"}) > 0
        for: 2h
        labels: {severity: ticket}
        annotations:
          summary: Passes have been going without a truck for two hours.
          runbook: docs/operators/monitoring.md#dustcastpasseswithouttruck

      - alert: DustcastTruckLate
        expr: max(dustcast_passes{state="late"}) > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: A truck has been running late for half an hour.
          runbook: docs/operators/monitoring.md#dustcasttrucklate

      - alert: DustcastPassesUnconfirmed
        expr: >-
          max(dustcast_passes{state="unconfirmed"}) > 3 + max(dustcast_passes{state="done"})
          and max(dustcast_passes{state="done"}) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: Most of the last day's passes have no evidence.
          runbook: docs/operators/monitoring.md#dustcastpassesunconfirmed

      - alert: DustcastRoadTimesEstimated
        expr: max(dustcast_osrm_failing) == 1
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: The OSRM server is failing, so driving times are estimated.
          runbook: docs/operators/monitoring.md#dustcastroadtimesestimated

      - alert: DustcastDeliveriesFailed
        expr: max by (webhook) (increase(dustcast_deliveries_total{outcome="failed"}[1h])) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Messages for {{ $labels.webhook }} were given up.
          runbook: docs/operators/monitoring.md#dustcastdeliveriesfailed
